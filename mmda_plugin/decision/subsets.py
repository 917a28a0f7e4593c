"""Subsets of modalities, numbered as the rows of the stored maps and thresholds."""

from collections.abc import Sequence
from typing import Any


def subset_ids(present: Any) -> Any:
    """The row (...,) of each mask (..., M), an array or a tensor. Modality m is bit m; all of them come last."""
    return sum(present[..., bit] * 2**bit for bit in range(present.shape[-1])) - 1


def subset_masks(count: int) -> list[list[bool]]:
    """Every non-empty subset of ``count`` modalities, in row order."""
    return [[bool(bits >> bit & 1) for bit in range(count)] for bits in range(1, 2**count)]


def subset_names(modalities: Sequence[str]) -> list[str]:
    """Names such as ``rgb+ir``, in row order."""
    masks = subset_masks(len(modalities))
    return ['+'.join(name for name, used in zip(modalities, mask, strict=True) if used) for mask in masks]
