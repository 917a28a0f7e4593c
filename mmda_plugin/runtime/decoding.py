"""Files, bytes and arrays to upright pixels, with their full range."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import MMDAError
from ..files import PathLike

type Source = PathLike | bytes | np.ndarray | Image.Image
type Decoded = Image.Image | np.ndarray  # 8-bit grey or RGB, or an array where the values are wider

MAX_PIXELS = 64_000_000
_FORMATS = ('JPEG', 'PNG', 'BMP', 'TIFF', 'WEBP', 'PPM', 'GIF')  # Pillow hands some others to outside programs
_WIDE_MODES = ('I', 'F', 'I;16', 'I;16L', 'I;16B', 'I;16N')
_CAUSES = {
    FileNotFoundError: 'no such file',
    UnidentifiedImageError: 'not an image file that we read',
    Image.DecompressionBombError: f'larger than the limit of {MAX_PIXELS:,} pixels',
}


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise MMDAError(f'{width} x {height} is empty or past the limit of {MAX_PIXELS:,} pixels')


@contextmanager
def naming(source: Source, modality: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        name = source if isinstance(source, str | os.PathLike) else f'The {modality} image'
        cause = _CAUSES.get(type(error), error)
        raise MMDAError(f'{name}: {cause}.') from None


def _from_array(pixels: np.ndarray) -> Decoded:
    if pixels.dtype.kind not in 'uif' or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise MMDAError(f'expected numbers shaped (H, W) or (H, W, channels), not {pixels.dtype} {pixels.shape}')
    check_size(*pixels.shape[1::-1])
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    return Image.fromarray(pixels) if pixels.dtype == np.uint8 else pixels


def _full_scale(image: Image.Image) -> int:
    """The highest level of a colour file that is not loaded yet. Pillow would keep only 8 bits of it."""
    if image.mode in ('RGB', 'RGBA'):
        for codec, _, _, arguments in getattr(image, 'tile', ()):
            if codec.startswith('ppm'):
                return arguments[-1]
            if re.search(r';16[BLN]', str(arguments)):
                return 65535
    return 255


def _wide_colour(data: bytes, full_scale: int) -> np.ndarray:
    try:
        import cv2
    except ImportError:
        raise MMDAError('16-bit colour files need OpenCV: pip install opencv-python-headless') from None
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if pixels is None:
        raise MMDAError('this 16-bit colour image is truncated or damaged')
    return (pixels[..., ::-1] * np.uint32(65535) // full_scale).astype(np.uint16)


def _upright(image: Image.Image) -> Decoded:
    check_size(*image.size)
    image.load()
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode in _WIDE_MODES:
        return _from_array(np.asarray(image))
    return image if image.mode in ('L', 'RGB') else image.convert('RGB')


def _from_stream(file: IO[bytes]) -> Decoded:
    """Never by its name, as Pillow would then map the file, and scramble a turned TIFF."""
    image = Image.open(file, formats=_FORMATS)
    check_size(*image.size)
    if (full_scale := _full_scale(image)) > 255:
        file.seek(0)
        return _wide_colour(file.read(), full_scale)
    return _upright(image)


def _from_pillow(image: Any) -> Decoded:
    """A caller's image. Its file is read anew where Pillow would lose something, or has."""
    is_loaded = not getattr(image, 'tile', None)
    if not is_loaded and image.tell() == 0 and (image.format == 'TIFF' or _full_scale(image) > 255):
        return _from_stream(image.fp)
    if is_loaded and image.format in ('PNG', 'PPM', 'TIFF') and os.path.isfile(image.filename):
        with Image.open(image.filename) as original:
            is_lossy = original.format == 'TIFF' or _full_scale(original) > 255
            if is_lossy and original.tobytes() == image.tobytes() and original.size == image.size:
                return decode(image.filename)
    return _upright(image)


def decode(source: Source) -> Decoded:
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        return _from_pillow(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return _from_stream(io.BytesIO(source))
    if not isinstance(source, str | os.PathLike):
        raise MMDAError(f'expected a path, the bytes of a file, an array or a PIL image, not {type(source).__name__}')
    if os.fspath(source).lower().endswith('.npy'):
        return _from_array(np.load(source, mmap_mode='r'))
    with open(source, 'rb') as file:
        return _from_stream(file)
