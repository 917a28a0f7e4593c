"""The neck of the edge models and students."""

from mmpretrain.registry import MODELS
from torch import Tensor

from ..layers.standardise import Standardiser

# A feature that barely varied in training may do so on another camera, and must not then decide alone.
_FLOOR, _FURTHEST = 0.02, 4


@MODELS.register_module()
class StandardiseNeck(Standardiser):
    """Gives each feature of the tokens (B, M, D) a mean of 0 and a deviation of 1. A missing modality is all 0."""

    def __init__(self, in_channels: int, num_tokens: int) -> None:
        super().__init__(num_tokens, in_channels)

    def forward(self, inputs: tuple[Tensor, ...], present: Tensor) -> tuple[Tensor]:
        return (self.standardise(inputs[-1], present, floor=_FLOOR).clamp(-_FURTHEST, _FURTHEST),)
