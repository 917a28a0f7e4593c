"""How far figures would move with another draw of the videos."""

from collections.abc import Iterator

import numpy as np

from ..errors import MMDAError
from .rates import Ranking
from .scores import Scores, factorize
from .summary import HEADLINE, groups_of, threshold_figures

RESAMPLES = 1000
_MOST_RESAMPLES = 100_000


def draw_videos(scores: Scores, resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each resample, how many times (N,) each row is drawn.

    Frames of a video are near copies, so whole videos are drawn, as many of each attack type as there are.
    """
    if resamples > _MOST_RESAMPLES:
        raise MMDAError(f'The limit is {_MOST_RESAMPLES:,} resamples.')
    videos = factorize(list(zip(scores.video_ids().tolist(), scores.attack_type, strict=True)))[1]
    strata = list(groups_of(scores.attack_type[np.unique(videos, return_index=True)[1]]).values())
    places = np.argsort(np.concatenate(strata))[videos]  # of each row's video, with the strata laid end to end
    for _ in range(resamples):
        drawn = [
            np.bincount(rng.integers(len(members), size=len(members)), minlength=len(members)) for members in strata
        ]
        yield np.concatenate(drawn).take(places)


class Headline:
    """The headline figures of scores whose rows are counted any number of times."""

    def __init__(self, scores: Scores) -> None:
        has_both = scores.live.any() and not scores.live.all()
        self._ranking = Ranking(scores.live, scores.score) if has_both else None
        self._has_threshold = not np.isnan(scores.threshold).any()
        self._kinds, kinds = factorize(scores.attack_type)
        outcomes = 2 * kinds + (scores.live != (scores.score >= scores.threshold))
        self._order = np.argsort(outcomes, kind='stable')
        self._outcomes, self._starts = np.unique(outcomes[self._order], return_index=True)

    def __call__(self, times: np.ndarray) -> dict[str, float]:
        figures: dict[str, float] = {}
        if self._ranking is not None:
            curve = self._ranking.curve(times)
            figures.update(eer=100 * curve.equal_error()[0], auc=100 * curve.auc)
        if self._has_threshold:
            counts = np.zeros(2 * len(self._kinds), np.int64)
            counts[self._outcomes] = np.add.reduceat(times.take(self._order), self._starts)
            rates = {
                kind: (100 * wrong / (right + wrong), right + wrong)
                for kind, (right, wrong) in zip(self._kinds, counts.reshape(-1, 2).tolist(), strict=True)
                if right + wrong
            }
            bpcer = rates.pop('')[0] if '' in rates else None
            figures.update(
                threshold_figures(bpcer, [rate for rate, _ in rates.values()], [n for _, n in rates.values()])
            )
        return figures


def interval(values: np.ndarray | list[float]) -> list[float]:
    return np.percentile(values, [2.5, 97.5]).tolist()


def bootstrap(scores: Scores, resamples: int = RESAMPLES, seed: int = 0) -> dict[str, list[float]]:
    """95% intervals of the headline figures."""
    draws = list(map(Headline(scores), draw_videos(scores, resamples, np.random.default_rng(seed))))
    return {name: interval([draw[name] for draw in draws]) for name in HEADLINE if name in draws[0]}
