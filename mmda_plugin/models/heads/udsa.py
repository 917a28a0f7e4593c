"""U-DSA: U-shaped dual space adaptation."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ..layers.experts import MixtureOfExperts
from .base import PromptHead

_START_LENGTH = 0.5  # of each class's row in the classifier


@MODELS.register_module()
class UDSAHead(PromptHead):
    """Adapts images and prompts together on the way down, and chains the images' corrections back up.

    down: ``v_i = v_{i-1} + f_i(v_{i-1})``;  up: ``v'_L = v_L``, ``v'_i = v_i + Remap_i(v'_{i+1})``.
    One linear classifier reads ``v'_0`` and the prompts, and starts from those prompts.

    Args:
        in_channels: The features' width. A linear layer maps any other to the prompts' width.
        num_experts, hidden_channels: The experts of each adapter, and their hidden units in all.
        loss: ``RS2Loss``, or any of MMPretrain's, which scores the classifier and aligns nothing.
        **prompting: See ``PromptHead``.
    """

    def __init__(
        self,
        in_channels: int = 512,
        depth: int = 7,
        num_experts: int = 4,
        hidden_channels: int = 256,
        loss: dict[str, Any] | None = None,
        **prompting: Any,
    ) -> None:
        super().__init__(**prompting)
        self.enter = nn.Identity() if in_channels == self.width else nn.Linear(in_channels, self.width)
        self.adapt = nn.ModuleList(MixtureOfExperts(self.width, hidden_channels, num_experts) for _ in range(depth))
        self.remap = nn.ModuleList(MixtureOfExperts(self.width, hidden_channels, num_experts) for _ in range(depth))
        self.classifier = nn.Linear(self.width, self.num_classes)
        self.loss_module = MODELS.build(loss or dict(type='mmpretrain.RS2Loss'))
        self._start_classifier()

    def init_weights(self) -> None:
        if not self.is_init:
            super().init_weights()
            self._start_classifier()

    @torch.no_grad()
    def _start_classifier(self) -> None:
        """Point each row at what sets its class's prompts apart. From zero it barely moves at the paper's rate."""
        membership = self.membership.float()
        means = membership @ self.prompt_embeddings / membership.sum(dim=1, keepdim=True)  # (K, D)
        self.classifier.weight.copy_(_START_LENGTH * F.normalize(means - means.mean(dim=0), dim=-1))
        self.classifier.bias.zero_()

    def _down(self, x: Tensor) -> list[Tensor]:
        # Images and prompts enter at one length, so an adapter's step turns both equally far.
        path = [F.normalize(x, dim=-1) * math.sqrt(self.width)]
        for adapt in self.adapt:
            path.append(path[-1] + adapt(path[-1]))
        return path

    def _up(self, down: list[Tensor]) -> list[Tensor]:
        """``v'_{L-1}`` to ``v'_0``, after the way down."""
        path = list(down)
        for remap, skip in zip(reversed(self.remap), reversed(down[:-1]), strict=True):
            path.append(skip + remap(path[-1]))
        return path

    def vectors(self, feats: tuple[Tensor, ...]) -> list[Tensor]:
        """The 2L + 1 vectors (B, D): ``v_0`` to ``v_L``, then ``v'_{L-1}`` to ``v'_0``."""
        return self._up(self._down(self.enter(feats[-1])))

    def classify(self, vectors: Tensor) -> Tensor:
        """Logits (..., K) of any layer's vectors (..., D)."""
        return self.classifier(F.normalize(vectors, dim=-1) * math.sqrt(self.width))

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        return self.classify(self.vectors(feats)[-1])

    def paths(self, feats: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """All image vectors (2L + 1, B, D), and the prompts (2L + 1, P, D) at the depth of each."""
        count = len(feats[-1])
        down = self._down(torch.cat([self.enter(feats[-1]), self.prompt_embeddings]))
        prompts = [both[count:] for both in down]
        return torch.stack(self._up([both[:count] for both in down])), torch.stack(prompts + prompts[-2::-1])

    def loss_by_labels(self, feats: tuple[Tensor, ...], labels: Tensor) -> dict[str, Tensor]:
        vectors, prompts = self.paths(feats)
        if not hasattr(self.loss_module, 'classify'):
            return {
                'loss_cls': self.loss_module(self.classify(vectors[-1]), labels),
                'loss_prompts': self.loss_module(self.classify(prompts[0]), self.prompt_labels),
            }
        return {
            'loss_cls': self.loss_module.classify(self.classify(vectors[-1]), labels),
            'loss_prompts': self.loss_module.classify(self.classify(prompts[0]), self.prompt_labels),
            'loss_align': self.loss_module(vectors, prompts, labels, self.membership),
        }
