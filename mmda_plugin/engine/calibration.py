"""A stored MD2A map and a threshold for each subset of modalities, from one pass of the backbone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..decision.subsets import subset_ids, subset_masks
from ..evaluation.rates import eer_threshold
from ..models import MMDAClassifier

CHUNK = 256


class Embedded(NamedTuple):
    tokens: Tensor  # (N, M, D), on the model's device
    present: Tensor  # (N, M); this and the rest are on the CPU
    labels: Tensor  # (N,)
    domains: Tensor  # (N,)

    def select(self, rows: Tensor | slice) -> 'Embedded':
        return Embedded(*[column[rows] for column in self])

    def chunks(self) -> Iterator['Embedded']:
        return (self.select(slice(start, start + CHUNK)) for start in range(0, len(self.tokens), CHUNK))


def by_subset(model: MMDAClassifier, data: Embedded) -> Iterator[tuple[int, Tensor, Embedded]]:
    """For each subset: its number, the rows (N,) that have it, and those rows without their other modalities."""
    for subset, mask in enumerate(torch.tensor(subset_masks(len(model.modalities)))):
        rows = (data.present >= mask).all(dim=1) if model.embeds_separately else subset_ids(data.present) == subset
        if rows.any():
            part = data.select(rows)
            present = mask.expand_as(part.present)
            yield subset, rows, part._replace(tokens=model.embed(part.tokens, present), present=present)


def score_all(model: MMDAClassifier, data: Embedded) -> np.ndarray:
    device = data.tokens.device
    scores = [model.score(part.tokens, part.present, part.domains.to(device)) for part in data.chunks()]
    return torch.cat(scores).cpu().numpy()


def store_threshold(model: MMDAClassifier, subset: int, threshold: float) -> None:
    """Rounded up to fp32, which changes no verdict on an fp32 score."""
    stored = np.float32(threshold)
    model.thresholds[subset] = float(
        stored if float(stored) >= threshold else np.nextafter(stored, np.float32(math.inf))
    )


@torch.no_grad()
def calibrate(model: MMDAClassifier, data: Embedded) -> None:
    """Estimate every subset's map, then put its threshold at the equal error rate."""
    model.blank_embeddings()
    model.thresholds.fill_(torch.nan)
    for subset, _, part in by_subset(model, data):
        model.estimate_map(part.tokens, part.present, subset)
        if len(part.labels.unique()) == 2:
            store_threshold(model, subset, eer_threshold(part.labels.numpy(), score_all(model, part)))
