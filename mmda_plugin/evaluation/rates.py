"""Error rates and thresholds, by bob's conventions for ISO/IEC 30107-3. Live means score >= threshold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import MMDAError


class Curve(NamedTuple):
    """Error counts at infinity, then at each distinct score from the highest down."""

    thresholds: np.ndarray
    false_accepts: np.ndarray
    false_rejects: np.ndarray

    @property
    def far(self) -> np.ndarray:
        return self.false_accepts / self.false_accepts[-1]

    @property
    def frr(self) -> np.ndarray:
        return self.false_rejects / self.false_rejects[0]

    @property
    def auc(self) -> float:
        return float(np.diff(self.far) @ (1 - (self.frr[1:] + self.frr[:-1]) / 2))

    def equal_error(self) -> tuple[float, float]:
        """The EER and its threshold: the midpoint of neighbouring scores with the least |FAR - FRR|."""
        if len(self.thresholds) == 2:  # a single distinct score has no neighbour
            return 0.5, float(self.thresholds[1])
        # Whole numbers keep ties exact; the first of them is the highest threshold.
        gaps = np.abs(self.false_accepts * self.false_rejects[0] - self.false_rejects * self.false_accepts[-1])
        best = 1 + int(gaps[1:-1].argmin())
        return float(self.far[best] + self.frr[best]) / 2, midpoint(*self.thresholds[[best + 1, best]])


def midpoint(rejected: float, accepted: float) -> float:
    """A threshold between two scores, which still separates them when they are adjacent floats."""
    return max(float(rejected + accepted) / 2, math.nextafter(rejected, math.inf))


def require_finite(scores: np.ndarray) -> None:
    if not len(scores):
        raise MMDAError('There are no scores.')
    if count := np.count_nonzero(~np.isfinite(scores)):
        raise MMDAError(f'{count} of {len(scores)} scores are NaN or infinite.')


def error_curve(live: np.ndarray, scores: np.ndarray) -> Curve:
    """The curve of scores (N,) with truth ``live`` (N,)."""
    from sklearn.metrics import roc_curve  # slow to import, and scoring a capture does not need it

    require_finite(scores)
    live = np.asarray(live, bool)
    genuine, attacks = int(live.sum()), int((~live).sum())
    if not genuine or not attacks:
        raise MMDAError('Both live faces and attacks are needed, but the scores are of one class.')
    far, tpr, thresholds = roc_curve(live, scores.astype(np.float64), drop_intermediate=False)
    return Curve(thresholds, np.rint(far * attacks).astype(np.int64), np.rint((1 - tpr) * genuine).astype(np.int64))


def eer_threshold(live: np.ndarray, scores: np.ndarray) -> float:
    return error_curve(live, scores).equal_error()[1]


def allowed_errors(rate: float, count: int) -> int:
    return math.floor(rate * count + 1e-9)


def apcer_threshold(attack_types: Sequence[np.ndarray], rate: float) -> float:
    """The lowest threshold that accepts at most ``rate`` of the scores of every attack type."""
    rejected = [np.sort(scores)[::-1][allowed_errors(rate, len(scores))] for scores in attack_types]
    return math.nextafter(float(max(rejected)), math.inf)
