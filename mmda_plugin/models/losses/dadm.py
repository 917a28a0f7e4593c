"""DADM's mutual-information and angle losses."""

import math
from itertools import combinations

import torch
import torch.nn.functional as F
from torch import Tensor

from ...hardware import to_device

_TARGET_COSINES = (0.85, 1.0)  # of attacks, and of live faces


def mutual_information_loss(first: Tensor, second: Tensor) -> Tensor:
    """``-mean((p + q) / 2) + log mean(exp((p' + q') / 2))`` of tokens (B, W); p' and q' are shuffled apart."""
    shuffled = [tokens[to_device(torch.randperm(len(tokens)), tokens.device)] for tokens in (first, second)]
    apart = (shuffled[0] + shuffled[1]).flatten() / 2
    return apart.logsumexp(dim=0) - math.log(len(apart)) - (first + second).mean() / 2


def _all_squared_differences(a: Tensor, b: Tensor) -> Tensor:
    """``Σ (a_i - b_j)²`` over every entry of each, without forming the pairs."""
    spread = (a - a.mean()).square().mean() + (b - b.mean()).square().mean()
    return a.numel() * b.numel() * (spread + (a.mean() - b.mean()).square())


def _between_domains(one: Tensor, other: Tensor, target: float) -> Tensor:
    """For unit vectors (M, N, D) of one class from two domains."""
    total = (one @ other.mT - target).square().sum()
    for m, n in combinations(range(len(one)), 2):
        total = total + _all_squared_differences(one[m] @ one[n].T, other[m] @ other[n].T)
    return total


def angle_loss(features: Tensor, labels: Tensor, domains: Tensor) -> Tensor:
    """Draws the domains' features (B, M, D) together, and their angles between modalities too.

    It is a sum over samples, and a mean over pairs of domains. A class counts only if every domain in the batch has it.
    ``labels`` and ``domains`` (B,) are on the CPU.
    """
    units, total = F.normalize(features, dim=-1).transpose(0, 1), features.new_zeros(())
    for label, target in enumerate(_TARGET_COSINES):
        groups = [torch.nonzero((domains == domain) & (labels == label))[:, 0] for domain in domains.unique()]
        if all(len(rows) for rows in groups):
            parts = [units[:, to_device(rows, units.device)] for rows in groups]
            for one, other in combinations(parts, 2):
                total = total + _between_domains(one, other, target) / math.comb(len(parts), 2)
    return total
