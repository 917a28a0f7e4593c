"""RS2: soft alignment of image vectors with the prompts of their class."""

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import require_choice


def smoothed_targets(labels: Tensor, classes: int, smoothing: float) -> Tensor:
    """(N, K) rows of ``1 - ε`` for the true class and ``ε / (K - 1)`` for each other."""
    return torch.where(F.one_hot(labels, classes).bool(), 1 - smoothing, smoothing / (classes - 1))


def best_cosines(vectors: Tensor, prompts: Tensor, membership: Tensor) -> Tensor:
    """Each class's highest cosine (..., B, K), for vectors (..., B, D), prompts (..., P, D) and a mask (K, P)."""
    cosines = F.normalize(vectors, dim=-1) @ F.normalize(prompts, dim=-1).transpose(-1, -2)
    return cosines[..., None, :].masked_fill(~membership, -2).amax(dim=-1)


@MODELS.register_module()
class RS2Loss(nn.Module):
    """``L_cls + Σ L_align``, in fp32, with ``L_align = -(1 - ε) log(1 - d) - ε log d``.

    d is half the cosine distance from a vector to the nearest prompt of its class.

    Args:
        smoothing: ε.
        form: ``distance`` as above; ``all_classes``, the mean of that term over every class's d, with ε in
            place of 1 - ε for a wrong class; or ``released``, the authors' code: cross-entropy over each
            class's best cosine times ``logit_scale``.
    """

    def __init__(self, smoothing: float = 0.2, form: str = 'distance', logit_scale: float = 100.0) -> None:
        super().__init__()
        if not 0 <= smoothing < 1:
            raise ValueError(f'smoothing must be in [0, 1), not {smoothing}.')
        self.smoothing, self.logit_scale = smoothing, logit_scale
        self.form = require_choice('form', form, ('distance', 'all_classes', 'released'))

    def classify(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Mean smoothed cross-entropy of logits (N, K)."""
        return F.cross_entropy(logits.float(), smoothed_targets(labels, logits.shape[-1], self.smoothing))

    def forward(self, vectors: Tensor, prompts: Tensor, labels: Tensor, membership: Tensor) -> Tensor:
        """``Σ L_align`` over V layers, for vectors (V, B, D), prompts (V, P, D), labels (B,) and a mask (K, P)."""
        layers = len(vectors)
        with torch.autocast(vectors.device.type, enabled=False):
            cosines = best_cosines(vectors.float(), prompts.float(), membership).flatten(0, 1)
        labels = labels.repeat(layers)
        if self.form == 'released':
            return layers * self.classify(self.logit_scale * cosines, labels)
        distances = ((1 - cosines) / 2).clamp(1e-4, 1 - 1e-4)
        targets = smoothed_targets(labels, cosines.shape[-1], self.smoothing)
        terms = -(targets * torch.log1p(-distances) + (1 - targets) * distances.log())  # (V B, K)
        return layers * (terms.gather(1, labels[:, None]) if self.form == 'distance' else terms).mean()
