"""Summing up a layer over the whole image."""

import torch
from torch import Tensor


def mean_and_deviation(x: Tensor, places: tuple[int, ...] = (1,)) -> tuple[Tensor, Tensor]:
    """Both (N, C), over the axes ``places`` of tokens (N, L, C) or of a feature map (N, C, H, W)."""
    mean = x.mean(dim=places, keepdim=True)
    centred = x - mean  # multiplied by itself, as ONNX Runtime's power is slow
    return mean.flatten(1), ((centred * centred).mean(dim=places) + 1e-8).sqrt()


def texture_of(tokens: Tensor) -> Tensor:
    """The deviation (N, W) of the patch tokens among (N, 1 + grid², W)."""
    return mean_and_deviation(tokens[:, 1:])[1]


def moments_of(tokens: Tensor) -> Tensor:
    """Their mean, then their deviation, (N, 2 W)."""
    return torch.cat(mean_and_deviation(tokens[:, 1:]), dim=1)
