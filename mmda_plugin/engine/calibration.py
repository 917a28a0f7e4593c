"""Learning a calibration for every subset of modalities, from captures that were embedded once."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..decision.calibration import Calibration, live_statistics, up_to_fp32
from ..decision.subsets import subset_masks
from ..evaluation.rates import eer_threshold
from ..models import FASModel

CHUNK = 256


class Embedded(NamedTuple):
    tokens: Tensor  # (N, ...), on the model's device
    present: Tensor  # (N, M); this and the rest are on the CPU
    labels: Tensor  # (N,)
    domains: Tensor  # (N,)

    def select(self, rows: Tensor | np.ndarray | slice) -> Embedded:
        return Embedded(*[column[rows] for column in self])

    def chunks(self) -> Iterator[Embedded]:
        return (self.select(slice(start, start + CHUNK)) for start in range(0, len(self.tokens), CHUNK))


def by_subset(model: FASModel, data: Embedded) -> Iterator[tuple[int, Tensor, Embedded]]:
    """For each subset: its number, the rows (N,) that have it, and those rows without their other modalities.

    The tokens of ``data`` are from ``embed_subsets``.
    """
    for subset, mask in enumerate(torch.tensor(subset_masks(len(model.modalities)))):
        rows = (data.present >= mask).all(dim=1)
        if rows.any():
            part = data.select(rows)
            present = mask.expand_as(part.present)
            yield subset, rows, part._replace(tokens=model.pick_subset(part.tokens, present), present=present)


def score_all(model: FASModel, data: Embedded) -> np.ndarray:
    scores = [model.score(part.tokens, part.present, part.domains.to(model.device)) for part in data.chunks()]
    return torch.cat(scores).cpu().numpy()


@torch.no_grad()
def calibrate(model: FASModel, data: Embedded, depth_forms: Collection[str] = ()) -> Calibration:
    """Estimate every subset's statistics, then put its threshold at the equal error rate."""
    thresholds = np.full(2 ** len(model.modalities) - 1, np.nan)
    live = np.zeros((len(thresholds), 2), np.float32)
    for subset, _, part in by_subset(model, data):
        model.estimate_statistics(part.tokens, part.present, subset)
        if len(part.labels.unique()) == 2:
            scores, labels = score_all(model, part), part.labels.numpy()
            thresholds[subset] = up_to_fp32(eer_threshold(labels, scores))
            live[subset] = live_statistics(scores[labels == 1], thresholds[subset])
    origin = {'source': 'validation', 'goal': 'The EER', 'captures': len(data.labels)}
    if depth_forms:
        origin['depth'] = sorted(depth_forms)
    return Calibration(
        model.modalities, thresholds, model.statistics() | {'live': live}, model.tower_precision(), origin
    )
