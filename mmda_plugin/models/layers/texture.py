"""Adding the fine texture that CLIP's class token drops."""

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

_GAIN = 0.3  # slows these many weights to the pace of the head
_MEMORY = 2000  # samples over which the running statistics are averaged


class TextureFusion(nn.Module):
    """Maps ``[embedding, texture]`` (B, M, D + T) to ``embedding + W_m standardised(texture)``, (B, M, D).

    W starts at zero. Standardising uses running statistics in training too, so batch mates never count.
    """

    moments: Tensor
    seen: Tensor

    def __init__(self, modalities: int, embedding: int, texture: int) -> None:
        super().__init__()
        self.widths = [embedding, texture]
        self.weight = nn.Parameter(torch.zeros(modalities, texture, embedding))
        self.register_buffer('moments', torch.zeros(2, modalities, texture))  # the means of x and x²
        self.register_buffer('seen', torch.zeros(modalities, 1))

    @torch.no_grad()
    def _observe(self, texture: Tensor, present: Tensor) -> None:
        count = present.sum(dim=0).float()
        sums = (torch.stack([texture, texture.square()]) * present).sum(dim=1)
        all_reduce(count)
        all_reduce(sums)
        self.seen.add_(count).clamp_(max=_MEMORY)
        self.moments.lerp_(sums / count.clamp(min=1), (count / self.seen.clamp(min=1)).clamp(max=1))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """A modality that is not ``present`` (B, M) adds nothing."""
        embedding, texture = x.split(self.widths, dim=-1)
        present = present[..., None]
        if self.training:
            self._observe(texture, present)
        mean, square = self.moments.unbind()
        deviation = (square - mean.square()).clamp(min=0).sqrt() + 1e-3 * mean.abs() + 1e-6
        standardised = _GAIN * (texture - mean) / deviation * present
        return embedding + (standardised.transpose(0, 1) @ self.weight).transpose(0, 1)
