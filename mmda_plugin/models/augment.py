"""The authors' augmentation, on whole batches."""

from collections.abc import Sequence

import torch
from mmpretrain.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class PhotometricAugment(nn.Module):
    """Flips a capture's modalities together, and gives each its own noise, brightness, colour and gamma.

    Each argument is the bound of a uniform draw; ``noise`` is a deviation, and levels are out of 255.
    """

    def __init__(
        self,
        flip: float = 0.5,
        noise: float = 51,
        brightness: float = 30,
        channel_offset: float = 40,
        gamma: tuple[float, float] = (0.5, 1.5),
    ) -> None:
        super().__init__()
        self.flip, self.noise, self.gamma = flip, noise, gamma
        self.brightness, self.channel_offset = brightness, channel_offset

    def forward(self, images: Tensor, modalities: Sequence[str] = ()) -> Tensor:
        """Levels in 0..255 (B, M, 3, S, S), of any type, to fp32 of the same shape and range."""
        count, slots = images.shape[:2]

        def draw(low: float, high: float, channels: int = 1) -> Tensor:
            return torch.empty(count, slots, channels, 1, 1, device=images.device).uniform_(low, high)

        flipped = torch.rand(count, 1, 1, 1, 1, device=images.device) < self.flip
        x = torch.where(flipped, images.flip(-1), images).float()
        # One noise plane for the three channels, as depth and IR have only one.
        noise = torch.randn_like(x[:, :, :1]).mul_(draw(0, self.noise))
        offset = draw(-self.brightness, self.brightness) + draw(-self.channel_offset, self.channel_offset, 3)
        return x.add_(noise).add_(offset).div_(255).clamp_(0, 1).pow_(draw(*self.gamma)).mul_(255)


@MODELS.register_module()
class CutoutAugment(nn.Module):
    """Greys out one square, the same in a capture's modalities, whose side is up to ``side`` of the image's."""

    def __init__(self, side: float = 29 / 224) -> None:
        super().__init__()
        self.side = side

    def forward(self, images: Tensor, modalities: Sequence[str] = ()) -> Tensor:
        """Levels in 0..255 (B, M, 3, S, S) to the same."""
        row, column, side = torch.rand(3, len(images), 1, 1, 1, 1, device=images.device)
        places, reach = torch.linspace(0, 1, images.shape[-1], device=images.device), side * self.side / 2
        return images.masked_fill(((places[:, None] - row).abs() < reach) & ((places - column).abs() < reach), 128)
