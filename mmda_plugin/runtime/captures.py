"""A capture as a caller gives it, to the pixels that a scorer takes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import MMDAError
from .images import read_capture


class Pixels(NamedTuple):
    images: np.ndarray  # uint8 (M, 3, S, S), or a batch of them
    present: np.ndarray  # bool (M,), or a batch of them


def read_pixels(
    capture: Any, modalities: Sequence[str], size: int, require: Sequence[str] = (), bgr: bool = False
) -> Pixels:
    """Read a mapping of modalities and an optional ``box``; a lone image is RGB. ``bgr`` is for a colour array."""
    capture = dict(capture) if isinstance(capture, Mapping) else {'rgb': capture}
    if unknown := [name for name, value in capture.items() if value is not None and name not in (*modalities, 'box')]:
        raise MMDAError(f'This model takes {", ".join(modalities)} and box, not {unknown[0]!r}.')
    # None is what a failed sensor or detector gives. Taken as a choice, it would pick a weaker model or the whole room.
    if 'box' in capture and capture['box'] is None:
        raise MMDAError('The box is None, so no face was found. For an image that is a face already, leave box out.')
    for name in modalities:
        if name in require and capture.get(name) is None:
            raise MMDAError(f'The capture has no {name} image, which is required.')
        if name in capture and capture[name] is None:
            raise MMDAError(f'The {name} image is missing. Check the sensor, or leave {name} out on purpose.')
    if bgr and isinstance(colour := capture.get('rgb'), np.ndarray) and colour.ndim == 3 and colour.shape[2] in (3, 4):
        capture['rgb'] = colour[..., 2::-1]
    sources = [capture.get(name) for name in modalities]
    present = np.array([source is not None for source in sources])
    if not present.any():
        raise MMDAError(f'A capture needs at least one of {", ".join(modalities)}.')
    images = read_capture(sources, modalities, size, capture.get('box'))
    for name, source, image in zip(modalities, sources, images, strict=True):
        # Black is how the model is told that a modality is missing, so a covered sensor would switch it off.
        if source is not None and (image == image[:, :1, :1]).all():
            where = f' ({source})' if isinstance(source, str | Path) else ''
            raise MMDAError(f'The {name} image is blank{where}. Check the sensor, or leave {name} out on purpose.')
    return Pixels(images, present)


def stack(batch: Sequence[Pixels]) -> Pixels:
    return Pixels(*map(np.stack, zip(*batch, strict=True)))
