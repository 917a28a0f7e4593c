"""Differential attention whose subtracted map may come from another sample."""

import math

import torch
from torch import Tensor, nn


class DifferentialAttention(nn.Module):
    """``(1 - λ0) RMSNorm((softmax(Q Kᵀ / √d) - λ N) V)``, where N is a ``noise_map``.

    ``λ = exp(λq1·λk1) - exp(λq2·λk2) + λ0`` and ``λ0 = 0.8 - 0.6 exp(-0.3 (layer - 1))``.
    Without ``subtracts`` it is ordinary self-attention under the same norm and scale.
    """

    def __init__(self, width: int, heads: int, layer: int = 14, subtracts: bool = True) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f'{heads} heads do not divide a width of {width}.')
        self.heads = heads
        self.lambda_init = 0.8 - 0.6 * math.exp(-0.3 * (layer - 1))
        self.query_key = nn.Linear(width, 2 * width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.norm = nn.RMSNorm(width, eps=1e-5)
        if subtracts:
            self.noise_query_key = nn.Linear(width, 2 * width, bias=False)
            self.lambda_q = nn.Parameter(0.1 * torch.randn(2, width // heads))
            self.lambda_k = nn.Parameter(0.1 * torch.randn(2, width // heads))

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, H, T, d)

    def _map(self, query_key: Tensor) -> Tensor:
        query, key = map(self._heads, query_key.chunk(2, dim=-1))
        return (query @ key.transpose(-1, -2) / math.sqrt(query.shape[-1])).softmax(dim=-1)

    def noise_map(self, x: Tensor) -> Tensor:
        """``softmax(Q' K'ᵀ / √d)``: tokens (B, T, D) to (B, H, T, T)."""
        return self._map(self.noise_query_key(x))

    def strength(self) -> Tensor:
        """λ."""
        first, second = (self.lambda_q * self.lambda_k).sum(dim=-1).exp()
        return first - second + self.lambda_init

    def read(self, weights: Tensor, x: Tensor) -> Tensor:
        """A map (B, H, T, T) applied to the values of tokens (B, T, D), giving (B, T, D)."""
        return (weights @ self._heads(self.value(x))).transpose(1, 2).flatten(2)

    def forward(self, x: Tensor, noise_map: Tensor | None = None) -> Tensor:
        weights = self._map(self.query_key(x))
        if noise_map is not None:
            weights = weights - self.strength() * noise_map
        return (1 - self.lambda_init) * self.norm(self.read(weights, x))
