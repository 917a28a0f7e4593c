"""What the baselines on ImageNet's ViT share: the tower, and one size for every modality."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...datasets.layout import MODALITIES
from ...errors import MMDAError
from .base import FASModel

_LEVELS = dict(mean=(127.5 / 255,) * 3, std=(128 / 255,) * 3)


class ImageNetClassifier(FASModel):
    """``FASModel`` has the other arguments.

    Args:
        backbone: An ``ImageNetViT``.
        image_sizes: What the tower sees, if not its own size. It is the same for every modality.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        modalities: Sequence[str] = MODALITIES,
        image_sizes: dict[str, int] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(modalities, data_preprocessor=_LEVELS | (data_preprocessor or {}), **settings)
        self.backbone: Any = MODELS.build(backbone)
        self.image_sizes = [(image_sizes or {}).get(name, self.backbone.image_size) for name in self.modalities]
        if len(set(self.image_sizes)) > 1 or self.image_sizes[0] % self.backbone.patch_size:
            raise MMDAError(f'{type(self).__name__} pairs patches, so its image_sizes must be one multiple of a patch.')

    def resized(self, images: Tensor) -> Tensor:
        """(B, M, 3, S, S) to (B M, 3, size, size)."""
        images, size = images.flatten(0, 1), self.image_sizes[0]
        return images if images.shape[-1] == size else F.interpolate(images, size, mode='bilinear', antialias=True)

    def spatial_layers(self) -> list[nn.Module]:
        return [self.backbone.vit.blocks[-1].norm1]
