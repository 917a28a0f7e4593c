"""The one place where a score becomes a verdict. In any doubt, it is not live."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from ..errors import EXCUSED_REASONS, MMDAError
from .calibration import Calibration

type Result = dict[str, Any]

OTHER_DEPTH = 'other_depth'
# What happens before any working camera, unlike a fault in the equipment or the program.
EVERYDAY_REASONS = (*EXCUSED_REASONS, 'several_faces', 'not_a_face', 'covered', 'saturated')


def is_live(score: Any, threshold: Any) -> Any:
    """Of numbers, or of arrays. NaN on either side is not live."""
    return score >= threshold


def failure(cause: object, reason: str = 'bad_input') -> Result:
    """No verdict. A ``Refusal`` brings its own reason."""
    reason = getattr(cause, 'reason', reason)
    return dict(score=None, is_live=False, threshold=None, modalities=[], error=str(cause), reason=reason)


def _verdict(score: float, threshold: float, modalities: list[str]) -> Result:
    live = is_live(score, threshold)
    return dict(
        score=score,
        is_live=live,
        threshold=threshold,
        modalities=modalities,
        pred_label=int(live),
        pred_class='live' if live else 'spoof',
    )


def judge(score: float, present: np.ndarray, calibration: Calibration) -> Result:
    """The result of a capture that has the modalities marked in ``present`` (M,)."""
    used = list(compress(calibration.modalities, present))
    threshold = float(calibration.threshold_for(present))
    if not math.isfinite(threshold):
        return failure(f'The model has no threshold for {"+".join(used)}; `mmda calibrate` can set one.')
    return _verdict(score, threshold, used) if math.isfinite(score) else failure('The score is not finite.')


def pool(results: Sequence[Result]) -> Result:
    """One verdict for the frames of one attempt: their mean score against their mean threshold.

    Up to half may show nobody, or an unclear face. Any other bad frame fails the attempt, or covering a sensor
    would choose which frames count.
    """
    if not results:
        raise MMDAError('An attempt needs at least one frame.')
    attended = [result for result in results if result.get('reason') not in EXCUSED_REASONS]
    counted = attended if 2 * len(attended) >= len(results) else results
    if failed := [result for result in counted if 'error' in result]:
        return failure(failed[0]['error'], failed[0].get('reason', 'bad_input')) | {'frames': len(results)}
    score, threshold = (float(np.mean([result[key] for result in counted])) for key in ('score', 'threshold'))
    used = list(dict.fromkeys(name for result in counted for name in result['modalities']))
    return _verdict(score, threshold, used) | {'frames': len(counted)}
