"""Error rates and thresholds, by bob's conventions for ISO/IEC 30107-3. Live means score >= threshold."""

import math
from bisect import bisect_left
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
        live, attacks = int(self.false_rejects[0]), int(self.false_accepts[-1])
        accepted = np.diff(self.false_accepts)
        outscored = int(accepted @ self.false_rejects[1:]) + int(accepted @ self.false_rejects[:-1])  # ties count half
        return 1 - outscored / (2 * live * attacks)

    def equal_error(self) -> tuple[float, float]:
        """The EER and its threshold: the midpoint of neighbouring scores with the least |FAR - FRR|."""
        if len(self.thresholds) == 2:  # a single distinct score has no neighbour
            return 0.5, float(self.thresholds[1])
        live, attacks = int(self.false_rejects[0]), int(self.false_accepts[-1])

        def gap(place: int) -> int:
            """It only rises. Whole numbers keep ties exact, and the first of them is the highest threshold."""
            return int(self.false_accepts[place]) * live - int(self.false_rejects[place]) * attacks

        places = range(1, len(self.thresholds) - 1)
        crossing = bisect_left(places, 0, key=gap)
        best = min(places[max(crossing - 1, 0) : crossing + 1], key=lambda place: abs(gap(place)))
        rate = (self.false_accepts[best] / attacks + self.false_rejects[best] / live) / 2
        return float(rate), midpoint(*self.thresholds[[best + 1, best]])


class Ranking:
    """Scores (N,) with truth ``live`` (N,), sorted once for any number of curves."""

    def __init__(self, live: np.ndarray, scores: np.ndarray) -> None:
        require_finite(scores)
        live, scores = np.asarray(live, bool), np.asarray(scores, np.float64)
        if live.all() or not live.any():
            raise MMDAError('Both live faces and attacks are needed, but the scores are of one class.')
        self.thresholds = np.concatenate([[np.inf], np.unique(scores)[::-1]])
        order = np.argsort(-scores)
        self._rows = order[~live[order]], order[live[order]]
        self._accepted = [np.searchsorted(-scores[rows], -self.thresholds, side='right') for rows in self._rows]

    def curve(self, times: np.ndarray | None = None) -> Curve:
        """With each sample counted ``times`` (N,) times."""
        attacks, live = self._accepted
        if times is not None:
            attacks, live = (
                np.concatenate([[0], times.take(rows).cumsum()]).take(accepted)
                for rows, accepted in zip(self._rows, self._accepted, strict=True)
            )
        return Curve(self.thresholds, attacks, live[-1] - live)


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
    return Ranking(live, scores).curve()


def eer_threshold(live: np.ndarray, scores: np.ndarray) -> float:
    return error_curve(live, scores).equal_error()[1]


def allowed_errors(rate: float, count: int) -> int:
    return math.floor(rate * count + 1e-9)


def apcer_threshold(attack_types: Sequence[np.ndarray], rate: float) -> float:
    """The lowest threshold that accepts at most ``rate`` of the scores of every attack type."""
    rejected = [np.sort(scores)[::-1][allowed_errors(rate, len(scores))] for scores in attack_types]
    return math.nextafter(float(max(rejected)), math.inf)
