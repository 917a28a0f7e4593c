"""Simulated cameras, so that training sees more than the few it was given."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from scipy.fft import dct
from torch import Tensor, nn


def _draw(like: Tensor, low: float, high: float) -> Tensor:
    """One uniform number for each sample, shaped to broadcast over ``like``."""
    return like.new_empty(len(like), *[1] * (like.ndim - 1)).uniform_(low, high)


def _depth(x: Tensor) -> Tensor:
    """Another range and polarity, noise, and holes with no reading."""
    polarity = torch.where(_draw(x, 0, 1) < 0.5, -1, 1)
    x = 0.5 + (x - 0.5) * polarity * _draw(x, 0.6, 1.4) + _draw(x, -0.15, 0.15)
    x = x + torch.randn_like(x[:, :1]) * _draw(x, 0, 0.03)
    blobs = F.interpolate(torch.randn(len(x), 1, 40, 40, device=x.device), x.shape[-2:], mode='bilinear')
    return x * (blobs < _draw(x, 1.3, 3))


def _colour(x: Tensor) -> Tensor:
    """Another white balance and gamma."""
    return (x * (1 + 0.08 * torch.randn_like(x[..., :1, :1]))).clamp(0, 1) ** _draw(x, 0.8, 1.25)


def _intensity(x: Tensor) -> Tensor:
    """Another gain and gamma, for IR and the like."""
    return (x * _draw(x, 0.7, 1.4)).clamp(0, 1) ** _draw(x, 0.7, 1.4)


def _cut_background(x: Tensor) -> Tensor:
    places = torch.linspace(-1, 1, x.shape[-1], device=x.device)
    outside = (places / _draw(x, 0.7, 0.95)) ** 2 + (places[:, None] / _draw(x, 0.9, 1.15)) ** 2 > 1
    return x * ~(outside & (_draw(x, 0, 1) < 0.4))


def _compress(x: Tensor) -> Tensor:
    """JPEG's loss, for a whole batch: each 8 x 8 block's frequencies are rounded, the high ones more coarsely."""
    basis = torch.tensor(dct(torch.eye(8).numpy(), axis=0, norm='ortho'), device=x.device)
    blocks = x.unflatten(-1, (-1, 8)).unflatten(-3, (-1, 8)).transpose(-3, -2)
    frequencies = torch.arange(8, device=x.device)
    steps = (10 + 7 * (frequencies + frequencies[:, None])) / 255 * _draw(blocks, 0.1, 0.8)
    rounded = (basis @ blocks @ basis.T / steps).round() * steps
    return (basis.T @ rounded @ basis).transpose(-3, -2).reshape(x.shape)


@MODELS.register_module()
class SensorAugment(nn.Module):
    """Shows a share ``prob`` of the captures as a random other camera would have recorded them."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__()
        self.prob = prob

    def forward(self, images: Tensor, modalities: Sequence[str]) -> Tensor:
        """Levels in 0..255 (B, M, 3, S, S), of any type, to fp32 of the same shape and range."""
        sensors = [{'rgb': _colour, 'depth': _depth}.get(name, _intensity) for name in modalities]
        x = torch.cat([sensor(images[:, slot] / 255) for slot, sensor in enumerate(sensors)], dim=1)
        x = _cut_background(x.clamp(0, 1))
        size = images.shape[-1]
        coarse = 8 * max(1, round(size * float(torch.empty(()).uniform_(0.43, 1)) / 8))  # one for the batch
        x = _compress(F.interpolate(x, coarse, mode='bilinear', antialias=True))
        x = 255 * F.interpolate(x, size, mode='bilinear').clamp(0, 1).view(images.shape)
        return torch.where(_draw(x, 0, 1) < self.prob, x, images)
