"""A new calibration from one camera's embedded captures, for each subset of modalities that they have."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit

from ..decision.calibration import Calibration, live_statistics, log_odds, up_to_fp32
from ..decision.subsets import subset_names
from ..decision.verdicts import is_live
from ..engine.calibration import Embedded, by_subset, score_all
from ..errors import MMDAError
from ..models import FASModel
from .correction import choose_groups, compare, excess_shift, fit_correction, held_out_odds
from .goals import Goal


class Names(NamedTuple):
    """Of each capture (N,)."""

    attack_types: np.ndarray
    videos: np.ndarray
    subjects: np.ndarray

    def select(self, rows: np.ndarray) -> Names:
        return Names(*[column[rows] for column in self])


class _Adaptation:
    """Each method changes one subset's rows, and returns what to tell the user."""

    def __init__(self, model: FASModel, old: Calibration) -> None:
        self.model, self.thresholds = model, old.thresholds.copy()
        self.statistics = {name: values.copy() for name, values in old.statistics.items()}
        self.live = self.statistics.setdefault('live', np.zeros((len(self.thresholds), 2), np.float32))

    def map(self, subset: int, part: Embedded) -> str:
        self.model.estimate_statistics(part.tokens, part.present, subset)
        self.statistics['maps'] = self.model.statistics()['maps']
        return f'map from {len(part.labels)} captures; the threshold stays {self.thresholds[subset]:.4f}'

    def _move(self, subset: int, threshold: float, count: int) -> str:
        before, self.thresholds[subset] = self.thresholds[subset], up_to_fp32(threshold)
        return f'threshold {before:.4f} -> {threshold:.4f}, from {count} captures'

    def rate(self, subset: int, part: Embedded, names: Names, goal: Goal) -> str:
        scores, labels = score_all(self.model, part), part.labels.numpy()
        line = self._move(subset, goal.threshold(scores, labels, names.attack_types), len(labels))
        if self.live[subset, 1]:  # so that a later shift keeps the chosen rate
            self.live[subset] = live_statistics(scores[labels == 1], self.thresholds[subset])
        return line

    def shift(self, subset: int, part: Embedded) -> str:
        if not self.live[subset, 1]:
            return 'unchanged, as validation had no live faces with these modalities'
        threshold = self.thresholds[subset]
        margin, _ = live_statistics(score_all(self.model, part), threshold)
        if shift := excess_shift(margin, self.live[subset]):
            return self._move(subset, expit(log_odds(threshold) + shift), len(part.labels))
        return f'unchanged, as {len(part.labels)} live captures score much as they did in validation'

    def refit(self, subset: int, part: Embedded, names: Names) -> str:
        truth, features = part.labels.numpy() == 1, part.tokens.flatten(1).cpu().numpy().astype(float)
        logits = torch.cat([self.model.classify(chunk.tokens, chunk.present) for chunk in part.chunks()])
        odds = (logits[:, 1] - logits[:, 0]).cpu().numpy().astype(float)
        unit, groups = choose_groups(truth, names.subjects, names.videos)
        held_out = held_out_odds(odds, features, truth, groups)
        change = compare(is_live(score_all(self.model, part), self.thresholds[subset]), held_out >= 0, truth, groups)
        line = (
            f'HTER {change.before:.1f} -> {change.after:.1f} (95% interval of the change {change.low:+.1f} to '
            f'{change.high:+.1f}), from {len(truth)} captures, on held-out {unit}'
        )
        if change.after >= change.before and not math.isnan(self.thresholds[subset]):
            return f'kept as it was, as a refit is no better: {line}'
        if 'correction' not in self.statistics:
            self.statistics['correction'] = np.zeros((len(self.thresholds), 2 + features.shape[1]), np.float32)
            self.statistics['correction'][:, 0] = 1
        self.statistics['correction'][subset] = fit_correction(odds, features, truth)
        self.thresholds[subset] = 0.5
        self.live[subset] = live_statistics(expit(held_out[truth]), 0.5)
        return f'refitted: {line}'


@torch.no_grad()
def adapt(model: FASModel, old: Calibration, data: Embedded, names: Names, goal: Goal) -> tuple[Calibration, list[str]]:
    """A calibration in place of ``old``, which ``model`` is scoring with, and a line for each subset."""
    work, lines = _Adaptation(model, old), {}
    for subset, rows, part in by_subset(model, data):
        own = names.select(rows.numpy())
        if goal.shortfall(part.labels.numpy(), own.attack_types, own.videos):
            continue
        if goal.name == 'map':
            lines[subset] = work.map(subset, part)
        elif goal.name == 'shift':
            lines[subset] = work.shift(subset, part)
        elif goal.name == 'refit':
            lines[subset] = work.refit(subset, part, own)
        else:
            lines[subset] = work.rate(subset, part, own, goal)
    if not lines:
        raise MMDAError('Too few of the captures have the same modalities.')
    new = replace(
        old,
        thresholds=work.thresholds,
        statistics=work.statistics,
        precision=old.precision if goal.name == 'map' else model.tower_precision(),
        origin={'source': 'calibrate', 'goal': str(goal), 'captures': len(data.labels), 'depth': old.depth_forms},
    )
    unchanged = 'unchanged, as too few captures have these modalities'
    return new, [f'{name}: {lines.get(row, unchanged)}' for row, name in enumerate(subset_names(model.modalities))]
