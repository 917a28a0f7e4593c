"""Choosing each sample's partner within a batch."""

import torch
from torch import Tensor

PAIRINGS = ('same', 'random', 'cross')


def draw_partners(domains: Tensor, pairing: str = 'same', generator: torch.Generator | None = None) -> Tensor:
    """For domains (B,), the index (B,) of a random other sample, or the sample's own if none qualifies."""
    itself = torch.eye(len(domains), dtype=torch.bool, device=domains.device)
    allowed = ~itself
    if pairing != 'random':
        allowed &= (domains[:, None] == domains) == (pairing == 'same')
    lots = 1 + torch.rand(itself.shape, device=domains.device, generator=generator)
    return (lots * allowed + 0.5 * itself).argmax(dim=1)
