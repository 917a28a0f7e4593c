"""Heads of the CLIP baselines."""

from typing import Any

import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from .base import Head, PromptHead

_CLIP_SCALE = 100.0


def class_mean_logits(images: Tensor, prompts: Tensor, membership: Tensor) -> Tensor:
    """CLIP's scale times the cosine between images (B, D) and each class's mean prompt, (B, K)."""
    means = membership.float() @ F.normalize(prompts, dim=-1)
    return _CLIP_SCALE * F.normalize(images, dim=-1) @ F.normalize(means, dim=-1).T


@MODELS.register_module()
class ZeroShotHead(PromptHead):
    """Compares the mean direction of a sample's embeddings (B, M, D) with the prompts. It has no parameters."""

    takes_tokens = True

    def __init__(self, in_channels: int, **prompting: Any) -> None:
        super().__init__(**prompting)
        if in_channels % self.width:
            raise ValueError(f'Zero-shot needs embeddings as wide as the prompts, {self.width}.')

    def prompt_vectors(self) -> Tensor:
        return self.prompt_embeddings

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        return class_mean_logits(F.normalize(feats[-1], dim=-1).mean(dim=1), self.prompt_vectors(), self.membership)


@MODELS.register_module()
class LinearProbeHead(Head):
    """One linear layer on a sample's embeddings (B, M, D), side by side."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(in_channels, 2)
        nn.init.zeros_(self.classifier.weight)
        nn.init.zeros_(self.classifier.bias)

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        return self.classifier(feats[-1].flatten(1))
