"""The narrow adapters of MMDG and DADM."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .grids import as_map, as_tokens

ADAPTER_WIDTH = 8
_DROPOUT_DEVIATION = math.sqrt(0.3 / 0.7)  # of a value of 1 under dropout of 0.3


def quick_gelu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(1.702 * x)


def down_projection(width: int) -> nn.Linear:
    layer = nn.Linear(width, ADAPTER_WIDTH)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class AdapterExit(nn.Module):
    """Narrow tokens (N, 1 + grid², 8) to (N, 1 + grid², W): a central difference convolution, then a way up from zero.

    ``y(p) = Σ_q w(q) x(p + q) - θ x(p) Σ_q w(q)``. The class token is a map of one pixel.
    """

    def __init__(self, width: int, theta: float, dropout: float) -> None:
        super().__init__()
        self.theta = theta
        self.conv = nn.Conv2d(ADAPTER_WIDTH, ADAPTER_WIDTH, 3, padding=1, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.up = nn.Linear(ADAPTER_WIDTH, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.conv.weight
        plain = torch.cat([F.linear(x[:, :1], kernel[..., 1, 1]), as_tokens(self.conv(as_map(x[:, 1:])))], dim=1)
        return self.up(self.dropout(quick_gelu(plain - self.theta * F.linear(x, kernel.sum(dim=(2, 3))))))


def reliability(attended: Tensor) -> Tensor:
    """Of each token of an attention's output (..., W), in (0, 1]: the mean of ``exp(-2.25 s)`` over channels.

    MMDG estimates the deviation ``s`` under dropout from 20 draws. This is its exact value.
    """
    return torch.exp(-2.25 * _DROPOUT_DEVIATION * attended.detach().float().abs()).mean(dim=-1)


class UAdapter(nn.Module):
    """MMDG's uncertainty-guided adapter: another modality asks, less sharply where it is unreliable."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down, self.down_other = down_projection(width), down_projection(width)
        self.query, self.key, self.value = (nn.Linear(ADAPTER_WIDTH, ADAPTER_WIDTH, bias=False) for _ in range(3))
        self.merge = nn.Linear(ADAPTER_WIDTH, ADAPTER_WIDTH)
        self.norm = nn.LayerNorm(ADAPTER_WIDTH)
        self.exit = AdapterExit(width, theta=0.5, dropout=0.2)

    def forward(self, own: Tensor, other: Tensor, other_reliability: Tensor) -> Tensor:
        """Tokens (B, L, W) twice and (B, L), to what is added to ``own``'s stream."""
        own, other = quick_gelu(self.down(own)), quick_gelu(self.down_other(other))
        # Each channel is a head. Scaling a query scales its row of logits.
        heads = self.query(other) * other_reliability[..., None], self.key(own), self.value(own)
        attended = F.scaled_dot_product_attention(*[part.mT[..., None].contiguous() for part in heads])[..., 0].mT
        return self.exit(self.norm(own + self.merge(attended)))
