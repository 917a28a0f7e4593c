"""timm's ImageNet vision transformer, the tower of the ViT, MMDG and DADM baselines."""

from typing import Any

import torch
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor

from ...errors import MMDAError
from .class_token import resample_positions

_BASE = dict(image_size=224, patch_size=16, width=768, head_width=64, layers=12)


@MODELS.register_module()
class ImageNetViT(BaseModule):
    """Maps normalised images (N, 3, S, S) to a tuple of their tokens (N, 1 + grid², W), before the last norm.

    Nothing is downloaded until ``init_weights``, so a checkpoint alone can restore it.

    Args:
        pretrained: timm's name for the weights, or None for random ones.
        embed_dim, vision_cfg: Changes to ViT-B/16, in ``OpenCLIPBackbone``'s words, so that one recipe fits both.
    """

    def __init__(
        self,
        pretrained: str | None = 'vit_base_patch16_224.augreg2_in21k_ft_in1k',
        embed_dim: int | None = None,
        vision_cfg: dict[str, int] | None = None,
    ) -> None:
        from timm.models import VisionTransformer

        super().__init__()
        shape = _BASE | (vision_cfg or {})
        if shape.keys() != _BASE.keys() or embed_dim not in (None, shape['width']):
            raise MMDAError(f'ImageNetViT takes {", ".join(_BASE)} in vision_cfg, and an embed_dim equal to its width.')
        self.pretrained = pretrained
        self.image_size, self.patch_size, self.width = shape['image_size'], shape['patch_size'], shape['width']
        self.vit: Any = VisionTransformer(
            img_size=self.image_size,
            patch_size=self.patch_size,
            embed_dim=self.width,
            depth=shape['layers'],
            num_heads=self.width // shape['head_width'],
            num_classes=0,
        )

    def init_weights(self) -> None:
        if self.pretrained:
            import timm

            with torch.random.fork_rng(devices=[]):
                published = timm.create_model(self.pretrained, pretrained=True, num_classes=0)
            self.vit.load_state_dict(published.state_dict())
        self.is_init = True

    def patches(self, images: Tensor) -> Tensor:
        """(N, 3, S, S) to (N, grid², W), in fp32: rounded pixels would be most of the tower's error."""
        with torch.autocast(images.device.type, enabled=False):
            return self.vit.patch_embed.proj(images).flatten(2).mT

    def forward(self, images: Tensor) -> tuple[Tensor]:
        x = torch.cat([self.vit.cls_token.expand(len(images), -1, -1), self.patches(images)], dim=1)
        return (self.vit.blocks(x + resample_positions(self.vit.pos_embed[0], images.shape[-1] // self.patch_size)),)
