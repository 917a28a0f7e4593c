"""The single-side prototype loss of MMDG and DADM."""

import torch
import torch.nn.functional as F
from mmengine.dist import all_reduce
from mmpretrain.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class PrototypeLoss(nn.Module):
    """Cross-entropy whose logits are minus the distances from a feature to each class's running mean.

    Args:
        shape: (M, K, D), for M modalities and K classes. A class that was never seen takes no part.
        rate: The share of a batch's mean in the running one.
    """

    prototypes: Tensor
    seen: Tensor

    def __init__(self, shape: tuple[int, int, int], rate: float = 0.8) -> None:
        super().__init__()
        self.rate = rate
        self.register_buffer('prototypes', torch.zeros(shape))
        self.register_buffer('seen', torch.zeros(shape[1], dtype=torch.bool))

    @torch.no_grad()
    def _observe(self, features: Tensor, members: Tensor) -> None:
        counts, sums = members.sum(dim=0), members.T @ features.transpose(0, 1)
        all_reduce(counts)
        all_reduce(sums)
        share = torch.ones_like(counts).masked_fill(self.seen, self.rate) * (counts > 0)
        self.prototypes.lerp_(sums / counts.clamp(min=1)[:, None], share[:, None])
        self.seen.logical_or_(counts > 0)

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        """Features (B, M, D) of the ``classes`` (B,), to each modality's loss (M,)."""
        members = F.one_hot(classes, len(self.seen)).to(features.dtype)
        if self.training:
            self._observe(features, members)
        # A class's first lone sample is its prototype, where a root has no slope.
        distances = ((features[:, :, None] - self.prototypes).square().sum(dim=-1) + 1e-12).sqrt()  # (B, M, K)
        logits = (-distances).masked_fill(~self.seen, -torch.inf)
        return F.cross_entropy(logits.mT, classes[:, None].expand(features.shape[:2]), reduction='none').mean(dim=0)
