"""The ViT baseline with cross-attention between channels (Flex-Modal FAS, CVPRW 2023)."""

from typing import Any

import torch
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...hardware import to_device
from ..layers.grids import as_map
from .imagenet import ImageNetClassifier


def attend_across_channels(patches: Tensor) -> Tensor:
    """``R + Σ softmax(X Rᵀ) R`` over the other modalities X, where each is a matrix of channels by patches.

    Maps (B, M, L, W), with R first, to (B, L, W).
    """
    first, others = patches[:, :1].mT, patches[:, 1:].mT
    return (first[:, 0] + ((others @ first.mT).softmax(dim=-1) @ first).sum(dim=1)).mT


@MODELS.register_module()
class FlexViTClassifier(ImageNetClassifier):
    """One tower encodes each modality; their patches are fused, convolved and averaged into (B, W)."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        width = self.backbone.width
        self.backbone.vit.norm.requires_grad_(False)  # the tokens are read before it
        self.fusion = nn.Sequential(
            nn.Dropout2d(0.3), nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()
        )
        self.classifier = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, 2))

    def _patches(self, images: Tensor) -> Tensor:
        with self.autocast():
            return self.backbone(self.resized(images))[-1][:, 1:].float().unflatten(0, images.shape[:2])

    def _fuse(self, patches: Tensor) -> Tensor:
        fused = attend_across_channels(patches)  # in fp32, as its logits are not scaled
        with self.autocast():
            return self.fusion(as_map(fused)).float().mean(dim=(2, 3))

    def embed(self, images: Tensor, present: Tensor) -> Tensor:
        return self._fuse(self._patches(images))

    def embed_subsets(self, images: Tensor, present: Tensor) -> Tensor:
        """The modalities meet only after the tower, so one pass of it serves every subset."""
        patches = self._patches(images)
        black = self._patches(self.data_preprocessor.normalize(torch.zeros_like(images[:1, :1])))
        marks = [to_device(shown, images.device)[..., None, None] for shown in self.shown_subsets(present)]
        return torch.stack([self._fuse(patches.where(shown, black)) for shown in marks], dim=1)

    def classify(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        return self.classifier(embedded)
