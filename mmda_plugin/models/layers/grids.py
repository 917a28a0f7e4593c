"""Tokens as feature maps, and back."""

import math

from torch import Tensor


def as_map(patches: Tensor) -> Tensor:
    """(N, grid², C) to (N, C, grid, grid), with no copy."""
    grid = math.isqrt(patches.shape[1])
    return patches.unflatten(1, (grid, grid)).permute(0, 3, 1, 2)


def as_tokens(feature_map: Tensor) -> Tensor:
    """(N, C, grid, grid) to (N, grid², C)."""
    return feature_map.flatten(2).mT
