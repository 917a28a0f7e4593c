"""DADM's mutual-information mask."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .grids import as_map, as_tokens


def _convolution(inputs: int, outputs: int, size: int = 3, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups), nn.BatchNorm2d(outputs)]


class MutualInformationMask(nn.Module):
    """Two modalities mask each other's patches, and each gets half of a feature that they make together."""

    def __init__(self, width: int) -> None:
        super().__init__()
        both, half = 2 * width, max(width // 6, 1)  # 128 for ViT-B
        self.joint = nn.Sequential(
            *_convolution(both, both, groups=both),
            nn.ReLU(),
            *_convolution(both, 2 * half, size=1),
            nn.ReLU(),
            *_convolution(2 * half, 2 * half),
            nn.ReLU(),
        )
        self.masks = nn.Sequential(
            *_convolution(2 * half, half),
            nn.ReLU(),
            *_convolution(half, half),
            nn.ReLU(),
            *_convolution(half, both),
            nn.Sigmoid(),
        )
        self.joint_token = nn.Linear(both, 2 * half)
        self.fuse: Any = nn.ModuleList(nn.Linear(width + half, width) for _ in range(2))

    def forward(self, pair: Tensor, readers: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Two modalities' tokens side by side (B, L, 2W), to their fused tokens and their MI tokens (B, 2, W).

        Only a narrow linear layer reads a modality's fused tokens. Its weight (A, W) in ``readers`` is folded into
        ours, so they come as (B, L, A), and are never made at their full width.
        """
        token, patches = pair[:, :1], pair[:, 1:]
        joint_map = self.joint(as_map(patches))
        masked = torch.cat([token, patches * as_tokens(self.masks(joint_map))], dim=1)
        joint = torch.cat([self.joint_token(token), as_tokens(joint_map)], dim=1)
        sides = zip(masked.chunk(2, dim=-1), joint.chunk(2, dim=-1), self.fuse, readers, strict=True)
        fused = [
            F.linear(torch.cat([own, shared], dim=-1), reader @ layer.weight, F.linear(layer.bias, reader))
            for own, shared, layer, reader in sides
        ]
        return fused, masked.mean(dim=1, dtype=torch.float32).unflatten(-1, (2, -1))
