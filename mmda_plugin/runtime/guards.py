"""Refusing what is not a face. A model has seen only faces, so its score of anything else is arbitrary."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image

from ..errors import UNCLEAR_FACE, Refusal
from .face_check import CAREFUL, QUICK, SIZE, face_logits
from .images import Cuts, middle

_LEAST_LOGIT = -0.75  # a little in favour of a face
_CLEAR_LOGIT = 1.5  # between the two lie glaring replays, and the odd photograph of something else
_SURE_LOGIT = 5  # of the quick network, which gave as much to none of 3,800 crops of other things
_LEAST_CONTRAST = 4  # deviation in grey levels, once noise is averaged out
_LEAST_COARSE = 0.15  # share of the variance that is left between 8 x 8 blocks; noise and fine texture have none
_BLOCK_MEANS = np.repeat(np.eye(8), SIZE // 8, axis=1) / (SIZE // 8)
_WHITE, _MOST_WHITE = 250, 0.85  # a level, and the share of an image that may reach it
_VIVID, _MOST_VIVID = 16, 0.1  # a gap between channels, and the share of a depth map that may have it


def _variance(levels: np.ndarray) -> float:
    """A third of the time that ``var`` takes on so few."""
    flat = levels.ravel().astype(float)
    return float(flat @ flat / flat.size - (flat.sum() / flat.size) ** 2)


def _second_opinion(grey: np.ndarray) -> np.ndarray:
    """The mean of two looks. What happens to look like a face seldom does so in a mirror, from further off."""
    padded = Image.fromarray(np.pad(grey[:, ::-1], SIZE // 12, mode='edge'))
    further = np.asarray(padded.resize(grey.shape, Image.Resampling.BILINEAR))
    return (face_logits(grey, CAREFUL) + face_logits(further, CAREFUL)) / 2


def _face_logit(grey: np.ndarray, modality: str) -> float:
    """Photographs seldom pass for depth, so a depth map is a face or is not. A modality of your own may be either."""
    may_be = np.array([modality != 'depth', modality not in ('rgb', 'ir')])  # a picture, a depth map
    logits = face_logits(grey, QUICK)
    if logits[may_be].max() < _SURE_LOGIT:
        logits = _second_opinion(grey)
    as_picture, as_depth = np.where(may_be, logits, -math.inf)
    return math.inf if as_depth >= _LEAST_LOGIT else as_picture


def _inspect(cut: Image.Image, modality: str, margin: float, is_guarded: bool) -> Refusal | None:
    small = cut.resize((SIZE, SIZE), Image.Resampling.BILINEAR, middle(cut.size, margin), reducing_gap=2)
    levels = np.asarray(small)
    grey = levels if levels.ndim == 2 else np.asarray(small.convert('L'))
    name = f'The {modality} image'
    # Black is how the model is told that a modality is missing, so a dead sensor would switch it off.
    if cut.getcolors(1):
        return Refusal(f'{name} is blank. Check the sensor, or leave {modality} out on purpose.', 'dead_sensor')
    if not is_guarded:
        return None
    if modality == 'depth' and levels.ndim == 3 and (np.ptp(levels, axis=2) > _VIVID).mean() > _MOST_VIVID:
        return Refusal(f'{name} is in false colours. Give raw depth, such as a 16-bit PNG.', 'false_colours')
    if np.count_nonzero(grey >= _WHITE) > _MOST_WHITE * grey.size:
        return Refusal(f'{name} is nearly all white: the sensor is saturated.', 'saturated')
    if (variance := _variance(grey)) < _LEAST_CONTRAST**2:
        return Refusal(f'{name} shows almost nothing: the sensor is covered, or it is too dark.', 'covered')
    is_coarse = _variance(_BLOCK_MEANS @ grey @ _BLOCK_MEANS.T) >= _LEAST_COARSE * variance
    if not is_coarse or (logit := _face_logit(grey, modality)) < _LEAST_LOGIT:
        return Refusal(f'{name} is not a close view of a face. A whole frame needs a box, or detection.', 'not_a_face')
    if logit < _CLEAR_LOGIT:
        return Refusal(f'{name} is not clearly a face. Face the camera, in even light.', UNCLEAR_FACE)
    return None


def find_refusal(cuts: Cuts, modalities: Sequence[str], margin: float, guarded: Collection[str]) -> Refusal | None:
    """Why a capture cannot be live, if it cannot. A modality that is not ``guarded`` need only not be blank.

    An ``UNCLEAR_FACE`` may still be scored, and found to be a spoof. Any other reason rules out a verdict.
    """
    doubt = None
    for cut, modality in zip(cuts, modalities, strict=True):
        if cut is not None and (refusal := _inspect(cut, modality, margin, modality in guarded)):
            if refusal.reason != UNCLEAR_FACE:
                return refusal
            doubt = doubt or refusal
    return doubt
