"""A linear head that is kept from leaning on any few features."""

import torch
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from .base import Head

_SHARPNESS = 4.0  # from a label of ±1 to log odds


@MODELS.register_module()
class RidgeHead(Head):
    """Ridge regression of ±1 on standardised features (B, D): the loss is ``mean((w·x + b - y)²) + penalty |w|²``.

    Unlike cross-entropy, it does not chase the last few training captures, which tell most about their own cameras.
    """

    takes_soft_labels = True

    def __init__(self, in_channels: int, penalty: float = 5.0) -> None:
        super().__init__()
        self.penalty = penalty
        self.scale = in_channels**-0.5  # so that one rate suits any number of features
        self.weight = nn.Parameter(torch.zeros(in_channels))
        self.bias = nn.Parameter(torch.zeros(()))

    def init_weights(self) -> None:
        """It starts from zeros, which MMEngine's would log weight by weight in ``mmda distill``."""

    def _regress(self, feats: tuple[Tensor, ...]) -> Tensor:
        return self.scale * (feats[-1] * self.weight).sum(dim=1) + self.bias

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        odds = _SHARPNESS * self._regress(feats)
        return torch.stack([torch.zeros_like(odds), odds], dim=1)

    def loss_by_labels(self, feats: tuple[Tensor, ...], labels: Tensor) -> dict[str, Tensor]:
        return {
            'loss_cls': (self._regress(feats) - (2 * labels - 1)).square().mean(),
            'loss_penalty': self.penalty * (self.scale * self.weight).square().sum(),
        }
