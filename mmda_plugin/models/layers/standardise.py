"""Standardising by running statistics, in training too, so that batch mates never count."""

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

_MEMORY = 2000  # samples over which the running statistics are averaged


class Standardiser(nn.Module):
    """Keeps the mean and deviation of each of ``width`` features, for each modality."""

    moments: Tensor
    seen: Tensor

    def __init__(self, modalities: int, width: int) -> None:
        super().__init__()
        self.register_buffer('moments', torch.zeros(2, modalities, width))  # the means of x and x²
        self.register_buffer('seen', torch.zeros(modalities, 1))

    @torch.no_grad()
    def _observe(self, x: Tensor, present: Tensor) -> None:
        count = present.sum(dim=0).float()
        sums = (torch.stack([x, x.square()]) * present).sum(dim=1)
        all_reduce(count)
        all_reduce(sums)
        self.seen.add_(count).clamp_(max=_MEMORY)
        self.moments.lerp_(sums / count.clamp(min=1), (count / self.seen.clamp(min=1)).clamp(max=1))

    def standardise(self, x: Tensor, present: Tensor, gain: float = 1, floor: float = 0) -> Tensor:
        """(B, M, width) to a deviation of ``gain``. A modality that is not ``present`` (B, M) becomes zero.

        ``floor`` times the modality's mean deviation is added to each feature's.
        """
        present = present[..., None]
        if self.training:
            self._observe(x, present)
        mean, square = self.moments.unbind()
        deviation = (square - mean.square()).clamp(min=0).sqrt() + 1e-3 * mean.abs() + 1e-6
        return gain * (x - mean) / (deviation + floor * deviation.mean(dim=1, keepdim=True)) * present
