"""Correcting a model's scores for one camera, and checking the correction on captures that it has not seen."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from ..evaluation.scores import factorize

_PENALTY = 2.0  # on the features' weights, which keeps the result near the source model
_SLOPE = 0.8  # what one deviation of the source model's log odds explains of a label of ±1
_SHARPNESS = 2.0  # from a label of ±1 to log odds
_TOLERATED = 0.5  # deviations by which live faces may shift before the threshold follows
_FOLDS, _FEWEST_GROUPS, _RESAMPLES = 10, 3, 500


def fit_correction(odds: np.ndarray, features: np.ndarray, is_live: np.ndarray) -> np.ndarray:
    """From the source model's log odds (N,) and its features (N, F), to the slope, bias and weights (2 + F,).

    The bias removes the camera's shift, and ridge regression learns what the source model leaves unexplained.
    """
    slope = _SLOPE / max(float(odds.std()), 1e-6)
    centred = features - features.mean(axis=0)
    # Rounding gives a constant feature, such as a missing modality's, a tiny deviation that must not be magnified.
    deviations = centred.std(axis=0)
    varies = deviations > 1e-4 * np.abs(features).mean(axis=0) + 1e-12
    scales = np.where(varies, 1 / np.maximum(deviations, 1e-12), 0) / np.sqrt(max(varies.sum(), 1))
    balance = np.where(is_live, 0.5 / is_live.mean(), 0.5 / (1 - is_live.mean()))
    ridge = Ridge(_PENALTY, solver='lsqr', tol=1e-6).fit(centred * scales, 2 * is_live - 1 - slope * odds, balance)
    weights = ridge.coef_ * scales
    return _SHARPNESS * np.concatenate([[slope, ridge.intercept_ - weights @ features.mean(axis=0)], weights])


def corrected(correction: np.ndarray, odds: np.ndarray, features: np.ndarray) -> np.ndarray:
    return correction[0] * odds + correction[1] + features @ correction[2:]


def choose_groups(is_live: np.ndarray, subjects: np.ndarray, videos: np.ndarray) -> tuple[str, np.ndarray]:
    """The largest unit that each class has a few of, and each capture's (N,). Those of one unit are near copies."""
    for unit, names in (('subjects', subjects), ('videos', videos)):
        if all(names) and min(len(set(names[rows])) for rows in (is_live, ~is_live)) >= _FEWEST_GROUPS:
            return unit, factorize(names)[1]
    stretches = np.empty(len(is_live), int)
    for number, rows in enumerate((is_live, ~is_live)):
        stretches[rows] = _FEWEST_GROUPS * number + np.arange(rows.sum()) * _FEWEST_GROUPS // rows.sum()
    return 'stretches of the same few videos, which flatters it', stretches


def held_out_odds(odds: np.ndarray, features: np.ndarray, is_live: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each capture's log odds, by a correction that was fitted without its group."""
    # Dealing the groups out in the order of their classes leaves both in the rest of any fold.
    order = np.argsort(np.bincount(groups, is_live) / np.bincount(groups), kind='stable')
    folds, found = np.argsort(order)[groups] % _FOLDS, np.empty(len(odds))
    for fold in np.unique(folds):
        out = folds == fold
        rest = ~out if len(set(is_live[~out])) == 2 else groups != groups[out][0]
        found[out] = corrected(fit_correction(odds[rest], features[rest], is_live[rest]), odds[out], features[out])
    return found


class Comparison(NamedTuple):
    """HTERs in percent, and the 95% interval of the change."""

    before: float
    after: float
    low: float
    high: float


def compare(before: np.ndarray, after: np.ndarray, is_live: np.ndarray, groups: np.ndarray) -> Comparison:
    """Of two sets of verdicts (N,) on the same captures, resampling whole groups."""
    count = groups.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    draws = np.vstack([np.ones(count), draws])  # the first is the sample itself

    def hter(accepted: np.ndarray) -> np.ndarray:
        rates = []
        for rows in (is_live, ~is_live):
            errors, totals = (draws @ np.bincount(groups, part, count) for part in (rows & (accepted != is_live), rows))
            rates.append(errors / np.where(totals > 0, totals, np.nan))
        return 100 * np.mean(rates, axis=0)

    old, new = hter(before), hter(after)
    return Comparison(old[0], new[0], *np.nanpercentile((new - old)[1:], [2.5, 97.5]))


def excess_shift(margin: float, source: np.ndarray) -> float:
    """How far to move a threshold, in log odds, when live faces lie ``margin`` above it and the source's did not.

    A small shift is left alone: live faces cannot show whether attacks have moved with them.
    """
    mean, deviation = source.tolist()
    return float(np.sign(margin - mean) * max(abs(margin - mean) - _TOLERATED * deviation, 0))
