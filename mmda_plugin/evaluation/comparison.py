"""The paired difference between two methods' scores of the same captures."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..errors import MMDAError
from .resampling import RESAMPLES, Headline, draw_videos, interval
from .scores import Scores

COMPARED = ('hter', 'eer', 'auc')


class Pair(NamedTuple):
    """One test set, as each seed of the two methods scored it. Their rows are in one order."""

    first: list[Scores]
    second: list[Scores]


def _keys(scores: Scores, with_domain: bool) -> list[tuple]:
    """A row that repeats in a list is told apart by its turn."""
    turns: Counter = Counter()
    keys = []
    for key in zip(scores.domain if with_domain else [''] * len(scores), scores.path, strict=True):
        turns[key] += 1
        keys.append((*key, turns[key]))
    return keys


def align_with(reference: Scores, scores: Scores) -> Scores:
    """``scores`` in the order of ``reference``. Rows without names can only be taken in their own order."""
    if len(scores) != len(reference):
        raise MMDAError(f'one has {len(reference)} captures and the other {len(scores)}')
    if (reference.path != '').all() and (scores.path != '').all():
        with_domain = all(len(set(one.domain)) > 1 for one in (reference, scores))
        rows, wanted = {key: row for row, key in enumerate(_keys(scores, with_domain))}, _keys(reference, with_domain)
        if absent := [key for key in wanted if key not in rows]:
            raise MMDAError(f'only one has {absent[0][1]}')
        scores = scores[np.array([rows[key] for key in wanted])]
    if (differs := np.flatnonzero(scores.live != reference.live)).size:
        raise MMDAError(f'they label {reference.path[differs[0]] or f"row {differs[0] + 1}"} differently')
    return scores


def welch_interval(first: np.ndarray, second: np.ndarray) -> list[float] | None:
    """95% interval of ``mean(second) - mean(first)``. The same seed means nothing across two methods."""
    if min(len(first), len(second)) < 2:
        return None
    variances = [values.var(ddof=1) / len(values) for values in (first, second)]
    reach = 0.0
    if total := sum(variances):
        freedom = total**2 / (variances[0] ** 2 / (len(first) - 1) + variances[1] ** 2 / (len(second) - 1))
        reach = stdtrit(freedom, 0.975) * np.sqrt(total)
    return [float(second.mean() - first.mean() + side * reach) for side in (-1, 1)]


def _table(headlines: list[Headline], times: np.ndarray) -> np.ndarray:
    """(seeds, figures), with NaN for a figure that these scores do not give."""
    found = [headline(times) for headline in headlines]
    return np.array([[figures.get(name, np.nan) for name in COMPARED] for figures in found])


def compare(pairs: list[Pair], resamples: int = RESAMPLES, seed: int = 0) -> dict[str, dict[str, Any]]:
    """Each figure's mean over the test sets and seeds, and the second method's less the first's, with intervals."""
    rng = np.random.default_rng(seed)
    firsts, seconds, draws = [], [], []
    for pair in pairs:
        first, second = ([Headline(scores) for scores in side] for side in pair)
        once = np.ones(len(pair.first[0]), np.int64)
        firsts.append(_table(first, once))
        seconds.append(_table(second, once))
        # Both methods and all seeds meet the same draw. A file without names would take frames for videos.
        grouped = min(pair.first[0], pair.second[0], key=lambda scores: scores.video_ids().max())
        draws.append(
            [
                _table(second, times).mean(axis=0) - _table(first, times).mean(axis=0)
                for times in draw_videos(grouped, resamples, rng)
            ]
        )
    columns = (np.mean(values, axis=0).T for values in (firsts, seconds, draws))
    return {
        name: {
            'first': float(a.mean()),
            'second': float(b.mean()),
            'difference': float(b.mean() - a.mean()),
            'over_videos': interval(differences),
            'over_seeds': welch_interval(a, b),
        }
        for name, a, b, differences in zip(COMPARED, *columns, strict=True)
        if np.isfinite(differences).all()
    }
