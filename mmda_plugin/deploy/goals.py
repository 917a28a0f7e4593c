"""What a camera's captures can be used for, and how many that takes."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..errors import MMDAError
from ..evaluation.rates import allowed_errors
from ..labels import UNLABELLED

FEWEST_FOR_MAP = FEWEST_FOR_SHIFT = 10
FEWEST_FOR_REFIT = 5


@dataclass(frozen=True)
class Goal:
    """One of ``map``, ``shift``, ``refit``, ``bpcer`` or ``apcer``, and the rate in percent."""

    name: str
    percent: float = 0.0

    @classmethod
    def choose(cls, labels: np.ndarray, bpcer: float | None, apcer: float | None) -> Goal:
        classes = set(labels.tolist())
        rates = [rate for rate in (bpcer, apcer) if rate is not None]
        if len(rates) > 1 or not all(0 < rate < 100 for rate in rates):
            raise MMDAError('Choose one of BPCER and APCER, as a percentage between 0 and 100.')
        if classes == {UNLABELLED} and not rates:
            return cls('map')
        if UNLABELLED in classes:
            raise MMDAError('A threshold needs a label on every capture. If all are live, say so with --live.')
        if 1 not in classes or (apcer and 0 not in classes):
            raise MMDAError(f'There are no {"attacks" if 1 in classes else "live faces"} among the captures.')
        if apcer:
            return cls('apcer', apcer)
        if bpcer:
            return cls('bpcer', bpcer)
        return cls('refit' if 0 in classes else 'shift')

    def shortfall(self, labels: np.ndarray, attack_types: np.ndarray, videos: np.ndarray) -> str:
        """Why these captures are too few, or '' if they are enough."""
        live, attacks = int((labels == 1).sum()), int((labels == 0).sum())
        if self.name == 'map':
            needed, counts = FEWEST_FOR_MAP, {'captures': len(labels)}
        elif self.name == 'shift':
            needed, counts = FEWEST_FOR_SHIFT, {'live captures': live}
        elif self.name == 'refit':
            needed, counts = FEWEST_FOR_REFIT, {'live captures': live, 'attacks': attacks}
        else:
            # Below this, one error is already more than the rate.
            needed, counts = math.ceil(100 / self.percent - 1e-9), {'live captures': live}
            if self.name == 'apcer':
                # Frames of one video pass or fail together, so they are no new evidence against an attack.
                kinds = Counter(dict(zip(videos[labels == 0], attack_types[labels == 0], strict=True)).values())
                counts = {f'videos or lone captures of {kind}': size for kind, size in kinds.items()} or {'attacks': 0}
        what, count = min(counts.items(), key=lambda item: item[1])
        return f'{self} needs {needed} {what} or more, but there are {count}' if count < needed else ''

    def threshold(self, scores: np.ndarray, labels: np.ndarray, attack_types: np.ndarray) -> float:
        """For a rate."""

        def limit(ordered: np.ndarray) -> float:
            # A new capture falls beyond the k-th of n with probability k / (n + 1).
            return float(ordered[allowed_errors(self.percent / 100, len(ordered) + 1) - 1])

        if self.name == 'bpcer':
            return limit(np.sort(scores[labels == 1]))
        groups = [scores[(labels == 0) & (attack_types == kind)] for kind in set(attack_types[labels == 0])]
        return math.nextafter(max(limit(np.sort(group)[::-1]) for group in groups), math.inf)

    def __str__(self) -> str:
        return {'map': "MD2A's map", 'shift': "The camera's shift", 'refit': 'A refit'}.get(
            self.name, f'{self.name.upper()} {self.percent:g}%'
        )
