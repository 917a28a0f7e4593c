"""What validation, or ``mmda calibrate``, learns about one set of weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .subsets import subset_ids, subset_names

RAW, EIGHT_BIT = 'raw', '8-bit'


@dataclass(frozen=True, eq=False)
class Calibration:
    """It is saved beside the weights, and holds for those weights alone.

    Attributes:
        thresholds: (S,), one for each subset of the modalities; NaN where there is none.
        statistics: What the network needs to score as it did then, such as MD2A's ``maps`` (S, H, T, T) or a
            camera's ``correction``; and ``live`` (S, 2), from ``live_statistics``.
        precision: That of the scores which set the thresholds. None in a file that did not record it.
        origin: The ``source`` of those scores, with the ``goal``, the number of ``captures``, and the forms
            of their ``depth``.
    """

    modalities: tuple[str, ...]
    thresholds: np.ndarray
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict)
    precision: str | None = None
    origin: Mapping[str, Any] = field(default_factory=dict)

    def threshold_for(self, present: np.ndarray) -> np.ndarray:
        """The thresholds (...,) of captures that have the modalities marked in ``present`` (..., M)."""
        return self.thresholds[subset_ids(present)]

    @property
    def depth_forms(self) -> list[str]:
        """Those that set the thresholds. Where a file does not say, its own camera's form is trusted."""
        return list(
            self.origin.get('depth', [EIGHT_BIT, RAW] if self.origin.get('source') == 'calibrate' else [EIGHT_BIT])
        )

    def without_doubted(self, present: np.ndarray, depth_form: str) -> np.ndarray | None:
        """If depth comes in a form that the thresholds never met, the other modalities (M,), which must pass too.

        Such depth looks different, and may lift an attack's score. It is left able only to reject.
        """
        if not depth_form or depth_form in self.depth_forms:
            return None
        return present & (np.array(self.modalities) != 'depth')

    def to_plain(self) -> dict[str, Any]:
        """In built-in types, with the thresholds by names such as ``rgb+ir``."""
        named = zip(subset_names(self.modalities), self.thresholds.tolist(), strict=True)
        return {
            'modalities': list(self.modalities),
            'thresholds': {name: value for name, value in named if math.isfinite(value)},
            'statistics': {name: values.tolist() for name, values in self.statistics.items()},
            'precision': self.precision,
            'origin': dict(self.origin),
        }

    @classmethod
    def from_plain(cls, stored: Mapping[str, Any]) -> Calibration:
        modalities = tuple(stored['modalities'])
        return cls(
            modalities,
            np.array([stored['thresholds'].get(name, math.nan) for name in subset_names(modalities)], float),
            {name: np.array(values, np.float32) for name, values in stored.get('statistics', {}).items()},
            stored.get('precision'),
            stored.get('origin', {}),
        )


def up_to_fp32(threshold: float) -> float:
    """The same verdicts on fp32 scores, even for a caller that compares them in fp32."""
    rounded = np.float32(threshold)
    return float(rounded if float(rounded) >= threshold else np.nextafter(rounded, np.float32(math.inf)))


def log_odds(scores: Any) -> Any:
    scores = np.clip(np.asarray(scores, float), 1e-7, 1 - 1e-7)  # fp32 holds nothing nearer to 1
    return np.log(scores / (1 - scores))


def live_statistics(scores: np.ndarray, threshold: float) -> tuple[float, float]:
    """How far above the threshold live faces lie, in log odds: their mean and deviation."""
    margins = log_odds(scores) - log_odds(threshold)
    return float(margins.mean()), float(margins.std())
