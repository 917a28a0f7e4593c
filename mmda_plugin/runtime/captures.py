"""A capture as a caller gives it, to the pixels that a scorer takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..errors import UNCLEAR_FACE, MMDAError, Refusal
from .detection import Detector, find_face
from .guards import find_refusal
from .images import Box, cut_capture, depth_form, read_image, to_pixels


class Pixels(NamedTuple):
    images: np.ndarray  # uint8 (M, 3, S, S), or a batch of them
    present: np.ndarray  # bool (M,), or a batch of them


@dataclass
class Reading:
    """What was made of a capture, as far as it got. Only one without a ``fault`` may be scored."""

    pixels: Pixels | None = None
    box: Box | None = None
    frame: Image.Image | None = None  # the whole image that the box is in
    depth_form: str = ''
    fault: MMDAError | None = None
    doubt: Refusal | None = None  # lets a score reject the capture, but not accept it


@dataclass(frozen=True)
class Reader:
    """Reads a mapping of modalities and an optional ``box`` as one model needs it. A lone image is RGB.

    Attributes:
        size, margin, guarded: The model's ``image_size``, ``crop_margin`` and ``guarded``.
        bgr: Colour arrays are in OpenCV's order.
        detector: Finds the box of a capture that has none.
    """

    modalities: Sequence[str]
    size: int
    margin: float
    guarded: Sequence[str]
    require: Sequence[str] = ()
    bgr: bool = False
    detector: Detector | None = None
    keeps_frames: bool = False

    def __call__(self, capture: Any) -> Reading:
        reading = Reading()
        try:
            self._fill(reading, self._checked(capture))
        except MMDAError as error:
            reading.fault = error.with_traceback(None)  # which would keep the frames alive
        return reading

    def _checked(self, capture: Any) -> dict[str, Any]:
        capture = dict(capture) if isinstance(capture, Mapping) else {'rgb': capture}
        known = ', '.join(self.modalities)
        for name, value in capture.items():
            if value is not None and name not in (*self.modalities, 'box'):
                raise MMDAError(f'This model takes {known} and box, not {name!r}.')
        # None is what a failed sensor or detector gives. As a choice, it would pick a weaker model or the whole room.
        if 'box' in capture and capture['box'] is None:
            raise MMDAError('The box is None, so no face was found. For an image that is a face already, leave it out.')
        for name in self.modalities:
            if name in self.require and capture.get(name) is None:
                raise Refusal(f'The capture has no {name} image, which is required.', 'missing')
            if name in capture and capture[name] is None:
                advice = f'Check the sensor, or leave {name} out on purpose.'
                raise Refusal(f'The {name} image is missing. {advice}', 'missing')
        if not any(name in capture for name in self.modalities):
            raise MMDAError(f'A capture needs at least one of {known}.')
        colour = capture.get('rgb')
        if self.bgr and isinstance(colour, np.ndarray) and colour.shape[2:] in ((3,), (4,)):
            capture['rgb'] = colour[..., 2::-1]
        return capture

    def _fill(self, reading: Reading, capture: dict[str, Any]) -> None:
        box = capture.get('box')
        first = next(name for name in self.modalities if name in capture)
        if self.keeps_frames and box is not None:
            reading.frame = read_image(capture[first], first)
        if self.detector is not None and box is None:
            seen = next((name for name in self.modalities if name in capture and name != 'depth'), None)
            if seen is None:
                raise MMDAError('A face cannot be detected in depth alone. Give a box, or another modality too.')
            frame = read_image(capture[seen], seen)
            if seen == 'rgb':  # decoded once; wider readings must be scaled by the face
                capture[seen] = frame
            if seen != first:  # a box is in the pixels of the first image
                frame = frame.resize(read_image(capture[first], first).size)
            reading.frame = frame if self.keeps_frames else None
            box = find_face(self.detector, frame)
        sources = [capture.get(name) for name in self.modalities]
        cuts = cut_capture(sources, self.modalities, box, self.margin)
        reading.box = None if box is None else tuple(np.asarray(box, float).tolist())
        reading.pixels = Pixels(to_pixels(cuts, self.size), np.array([cut is not None for cut in cuts]))
        reading.depth_form = depth_form(cuts, self.modalities)
        refusal = find_refusal(cuts, self.modalities, self.margin, self.guarded)
        if refusal and refusal.reason == UNCLEAR_FACE:
            reading.doubt = refusal
        else:
            reading.fault = refusal


def stack(batch: Sequence[Pixels]) -> Pixels:
    return Pixels(*map(np.stack, zip(*batch, strict=True)))
