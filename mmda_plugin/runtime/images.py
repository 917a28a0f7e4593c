"""The one image reader, for training, testing and inference."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import MMDAError
from ..files import PathLike

Source = PathLike | bytes | np.ndarray | Image.Image
Box = tuple[float, float, float, float]

MAX_PIXELS = 64_000_000
_DEVIATIONS = {'depth': 6}  # half the range kept, in MADs; 3 for IR and any other sensor
_OUT_OF_RANGE = 65535  # what some depth sensors write in place of 0
_VIEW_TOLERANCE = 0.02  # of the aspect ratio; 848 x 480 is the same view as 1280 x 720
_WIDE_MODES = ('I', 'F', 'I;16', 'I;16L', 'I;16B', 'I;16N')


def to_8_bits(readings: np.ndarray, deviations: float) -> np.ndarray:
    """WMCA's rule: map median ± ``deviations`` MADs of the valid readings to 0..255. Zero is no reading."""
    valid = readings != 0
    if not valid.any():
        return np.zeros(readings.shape, np.uint8)
    offsets = readings.astype(np.float64) - np.median(readings[valid])
    # A flat surface has no deviation and takes the rule's limit: mid-grey at the median.
    spread = max(float(np.median(np.abs(offsets[valid]))), 1e-12) * deviations
    return (np.clip(255 * (offsets + spread) / (2 * spread), 0, 255).round() * valid).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise MMDAError(f'{width} x {height} is empty or past the limit of {MAX_PIXELS:,} pixels')


@contextmanager
def _naming(source: Source, modality: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        name = source if isinstance(source, str | os.PathLike) else f'The {modality} image'
        cause = 'no such file' if isinstance(error, FileNotFoundError) else error
        raise MMDAError(f'{name}: {cause}.') from None


def _from_array(pixels: np.ndarray) -> Image.Image | np.ndarray:
    if pixels.dtype.kind not in 'uif' or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise MMDAError(f'expected numbers shaped (H, W) or (H, W, channels), not {pixels.dtype} {pixels.shape}')
    _check_size(*pixels.shape[1::-1])
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    return Image.fromarray(pixels) if pixels.dtype == np.uint8 else pixels


def _from_pillow(image: Image.Image) -> Image.Image | np.ndarray:
    _check_size(*image.size)
    if image.mode in ('RGB', 'RGBA') and any(';16' in str(tile[3]) for tile in getattr(image, 'tile', ())):
        try:
            import cv2  # Pillow would keep only the high byte of 16-bit colour
        except ImportError:
            raise MMDAError('16-bit colour files need OpenCV: pip install opencv-python-headless') from None

        path = getattr(image, 'filename', '')
        pixels = cv2.imread(path, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR) if path else None
        if pixels is None:
            raise MMDAError('cannot decode this 16-bit colour image; give it as a whole file or an array')
        return pixels[..., ::-1]
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode in _WIDE_MODES:
        return _from_array(np.asarray(image))
    image.load()
    return image if image.mode in ('L', 'RGB') else image.convert('RGB')


def _decode(source: Source) -> Image.Image | np.ndarray:
    """An upright 8-bit image, or an array where the values are wider."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        return _from_pillow(source)
    if isinstance(source, bytes | bytearray | memoryview):
        try:
            return _from_pillow(Image.open(io.BytesIO(source)))
        except UnidentifiedImageError:
            raise MMDAError('these bytes are not an image file') from None
    if not isinstance(source, str | os.PathLike):
        raise MMDAError(f'expected a path, the bytes of a file, an array or a PIL image, not {type(source).__name__}')
    if os.fspath(source).lower().endswith('.npy'):
        return _from_array(np.load(source, mmap_mode='r'))
    with open(source, 'rb') as file:
        image = Image.open(file)
        image.filename = os.fspath(source)
        return _from_pillow(image)


def _size(image: Image.Image | np.ndarray) -> tuple[int, int]:
    return image.size if isinstance(image, Image.Image) else (image.shape[1], image.shape[0])


def _crop(image: Image.Image | np.ndarray, box: Box, frame: tuple[int, int]) -> Image.Image | np.ndarray:
    if np.shape(box) != (4,) or not np.isfinite(box).all():
        raise MMDAError(f'the box must be four numbers, left, top, right and bottom, not {box}')
    width, height = _size(image)
    if abs(width * frame[1] / (height * frame[0]) - 1) > _VIEW_TOLERANCE:
        raise MMDAError(
            f'at {width} x {height} it cannot show the same view as the first image, {frame[0]} x {frame[1]}, so one '
            'box does not fit both. Align it to that image, or crop each yourself'
        )
    size = np.tile((width, height), 2)
    left, top, right, bottom = np.clip(np.asarray(box) * size / np.tile(frame, 2), 0, size).round().astype(int)
    if right <= left or bottom <= top:
        raise MMDAError(f'the box {tuple(box)} (left, top, right, bottom) covers none of it')
    return image.crop((left, top, right, bottom)) if isinstance(image, Image.Image) else image[top:bottom, left:right]


def _narrow(image: Image.Image | np.ndarray, modality: str) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    if modality != 'rgb':
        has_reading = np.isfinite(image)
        if modality == 'depth':
            has_reading &= image != _OUT_OF_RANGE
        image = np.where(has_reading, image, 0)
        readings = image if image.ndim == 2 else image.mean(axis=2)
        return Image.fromarray(to_8_bits(readings, _DEVIATIONS.get(modality, 3)))
    if image.dtype.kind != 'u' or image.dtype.itemsize != 2:
        raise MMDAError(f'RGB must be uint8 or uint16, as the range of {image.dtype} is unknown')
    return Image.fromarray((image >> 8).astype(np.uint8))


def read_image(source: Source, modality: str) -> Image.Image:
    """One modality as an upright 8-bit image, grey or RGB, at its own size."""
    with _naming(source, modality):
        return _narrow(_decode(source), modality)


def read_capture(
    sources: Sequence[Source | None], modalities: Sequence[str], size: int, box: Box | None = None
) -> np.ndarray:
    """A capture as uint8 (M, 3, size, size). A modality whose source is None is black.

    ``box`` is in the pixels of the first image given; the others are taken to show the same view.
    """
    pixels = np.zeros((len(modalities), 3, size, size), np.uint8)
    frame = None
    for slot, source, modality in zip(pixels, sources, modalities, strict=True):
        if source is None:
            continue
        with _naming(source, modality):
            image = _decode(source)
            frame = frame or _size(image)
            # Cropping comes first, so that 16-bit readings are scaled by the face and not by the room.
            face = _narrow(image if box is None else _crop(image, box, frame), modality)
        resized = np.asarray(face.resize((size, size), Image.Resampling.BILINEAR))
        slot[:] = resized if resized.ndim == 2 else resized.transpose(2, 0, 1)
    return pixels
