"""The one image reader, for training, testing and inference."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..decision.calibration import EIGHT_BIT, RAW
from ..errors import MMDAError
from .decoding import Decoded, Source, check_size, decode, naming

type Box = tuple[float, float, float, float]
type Cuts = list[Image.Image | None]  # a capture's 8-bit images at their own sizes; None for a missing modality

MAX_MARGIN = 5
_DEVIATIONS = {'depth': 6}  # half the range kept, in MADs; 3 for IR and any other sensor
_OUT_OF_RANGE = 65535  # what some depth sensors write in place of 0
_STRIP = 2**16  # pixels scaled at once, which then stay in the cache
_VIEW_TOLERANCE = 0.02  # of the aspect ratio; 848 x 480 is the same view as 1280 x 720


def to_8_bits(readings: np.ndarray, deviations: float, face: np.ndarray | None = None) -> np.ndarray:
    """WMCA's rule: map median ± ``deviations`` MADs of the valid readings to 0..255. Zero is no reading.

    Where ``readings`` also show the surroundings, those of the ``face`` set the scale.
    """
    face = readings if face is None else face
    valid = face[face != 0]
    if not valid.size:
        return np.zeros(readings.shape, np.uint8)
    valid = valid.astype(np.float32 if valid.dtype == np.uint16 else np.float64)  # fp32 holds 16 bits and their halves
    median = float(np.median(valid, overwrite_input=True))
    valid -= median
    # A flat surface has no deviation and takes the rule's limit: mid-grey at the median.
    spread = max(float(np.median(np.abs(valid, out=valid), overwrite_input=True)), 1e-12) * deviations
    scaled, rows = np.empty(readings.shape, np.uint8), max(1, _STRIP // readings[:1].size)
    for top in range(0, len(readings), rows):
        strip = readings[top : top + rows]
        levels = 255 * (strip.astype(np.float64) - median + spread) / (2 * spread)
        scaled[top : top + rows] = np.clip(levels, 0, 255).round() * (strip != 0)
    return scaled


def middle(size: tuple[int, int], margin: float) -> tuple[int, int, int, int]:
    """Where the face is, in an image that was cut with ``margin``."""
    left, top = (int(side * (1 - 1 / margin) / 2) for side in size)
    return left, top, size[0] - left, size[1] - top


def _size(image: Decoded) -> tuple[int, int]:
    return image.size if isinstance(image, Image.Image) else (image.shape[1], image.shape[0])


def _place(box: Box, size: tuple[int, int], frame: tuple[int, int]) -> list[int]:
    """A box in the pixels of ``frame``, in those of another image of the same view."""
    try:
        edges = np.asarray(box, float)
    except TypeError, ValueError:
        edges = np.empty(0)
    if edges.shape != (4,) or not np.isfinite(edges).all():
        raise MMDAError(f'the box must be four numbers, left, top, right and bottom, not {box}')
    width, height = size
    if abs(width * frame[1] / (height * frame[0]) - 1) > _VIEW_TOLERANCE:
        raise MMDAError(
            f'at {width} x {height} it cannot show the same view as the first image, {frame[0]} x {frame[1]}, so one '
            'box does not fit both. Align it to that image, or crop each yourself'
        )
    if 0 < np.abs(edges).max() < 2:
        raise MMDAError(f'the box {tuple(edges.tolist())} looks like shares of the image. Give it in pixels')
    limits = np.tile(size, 2)
    left, top, right, bottom = np.clip(edges * limits / np.tile(frame, 2), 0, limits).round().astype(int).tolist()
    if right <= left or bottom <= top:
        raise MMDAError(f'the box {tuple(edges.tolist())} (left, top, right, bottom, in pixels) covers none of it')
    return [left, top, right, bottom]


def _crop(image: Decoded, box: Box, frame: tuple[int, int], margin: float) -> Decoded:
    """The box, ``margin`` times as wide and high. What lies beyond the image is black, so the face stays central."""
    width, height = _size(image)
    left, top, right, bottom = _place(box, (width, height), frame)
    across, down = (round(side * (margin - 1) / 2) for side in (right - left, bottom - top))
    left, top, right, bottom = left - across, top - down, right + across, bottom + down
    check_size(right - left, bottom - top)
    if isinstance(image, Image.Image):
        return image.crop((left, top, right, bottom))
    beyond = np.maximum([(-top, bottom - height), (-left, right - width), (0, 0)], 0)
    return np.pad(image[max(top, 0) : bottom, max(left, 0) : right], beyond[: image.ndim])


def _narrow(image: Decoded, modality: str, margin: float = 1) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    if modality != 'rgb':
        has_reading = np.isfinite(image)
        if modality == 'depth':
            has_reading &= image != _OUT_OF_RANGE
        image = np.where(has_reading, image, 0)
        readings = image if image.ndim == 2 else image.mean(axis=2)
        left, top, right, bottom = middle(_size(readings), margin)
        scaled = Image.fromarray(to_8_bits(readings, _DEVIATIONS.get(modality, 3), readings[top:bottom, left:right]))
        scaled.info[RAW] = True
        return scaled
    if image.dtype.kind != 'u' or image.dtype.itemsize != 2:
        raise MMDAError(f'RGB must be uint8 or uint16, as the range of {image.dtype} is unknown')
    return Image.fromarray((image >> 8).astype(np.uint8))


def read_image(source: Source, modality: str) -> Image.Image:
    """One modality as an upright 8-bit image, grey or RGB, at its own size."""
    with naming(source, modality):
        return _narrow(decode(source), modality)


def cut_capture(
    sources: Sequence[Source | None], modalities: Sequence[str], box: Box | None = None, margin: float = 1
) -> Cuts:
    """``box`` is in the pixels of the first image given; the others are taken to show the same view.

    Without a box, the images are taken to be cut with ``margin`` already.
    """
    cuts: Cuts = []
    frame = None
    for source, modality in zip(sources, modalities, strict=True):
        if source is None:
            cuts.append(None)
            continue
        with naming(source, modality):
            image = decode(source)
            frame = frame or _size(image)
            # Cropping comes first, so that 16-bit readings are scaled by the face and not by the room.
            cuts.append(_narrow(image if box is None else _crop(image, box, frame, margin), modality, margin))
    return cuts


def depth_form(cuts: Cuts, modalities: Sequence[str]) -> str:
    """``RAW`` for depth that we scaled, ``EIGHT_BIT`` for depth on a scale of its own, and '' for none."""
    depth = dict(zip(modalities, cuts, strict=True)).get('depth')
    return '' if depth is None else RAW if depth.info.get(RAW) else EIGHT_BIT


def to_pixels(cuts: Cuts, size: int) -> np.ndarray:
    """As uint8 (M, 3, size, size). A missing modality is black."""
    pixels = np.zeros((len(cuts), 3, size, size), np.uint8)
    for slot, cut in zip(pixels, cuts, strict=True):
        if cut is not None:
            resized = np.asarray(cut.resize((size, size), Image.Resampling.BILINEAR))
            slot[:] = resized if resized.ndim == 2 else resized.transpose(2, 0, 1)
    return pixels


def read_capture(
    sources: Sequence[Source | None], modalities: Sequence[str], size: int, box: Box | None = None, margin: float = 1
) -> np.ndarray:
    return to_pixels(cut_capture(sources, modalities, box, margin), size)
