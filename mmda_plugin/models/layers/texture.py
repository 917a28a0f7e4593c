"""Adding the fine texture that CLIP's class token drops."""

import torch
from torch import Tensor, nn

from .standardise import Standardiser

_GAIN = 0.3  # slows these many weights to the pace of the head


class TextureFusion(Standardiser):
    """Maps ``[embedding, texture]`` (B, M, D + T) to ``embedding + W_m standardised(texture)``, (B, M, D).

    W starts at zero.
    """

    def __init__(self, modalities: int, embedding: int, texture: int) -> None:
        super().__init__(modalities, texture)
        self.widths = [embedding, texture]
        self.weight = nn.Parameter(torch.zeros(modalities, texture, embedding))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """A modality that is not ``present`` (B, M) adds nothing."""
        embedding, texture = x.split(self.widths, dim=-1)
        return embedding + (self.standardise(texture, present, _GAIN).transpose(0, 1) @ self.weight).transpose(0, 1)
