"""DADM's classifier: a boundary for each training domain."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_PULL = 0.005


class DomainHeads(nn.Module):
    """Linear layers with no bias, one for each slot. ``taken`` (K,) marks the slots that have a domain."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(count, 2, width).uniform_(-(width**-0.5), width**-0.5))

    def forward(self, features: Tensor, taken: Tensor) -> Tensor:
        """Features (B, D) to the logits (B, 2) of the heads' mean."""
        return F.linear(features, (self.weight * taken[:, None, None]).sum(dim=0) / taken.sum().clamp(min=1))

    def own_logits(self, features: Tensor, slots: Tensor) -> Tensor:
        """Each sample by the head of its slot (B,)."""
        return (self.weight.index_select(0, slots) @ features[..., None])[..., 0]

    @torch.no_grad()
    def pull_together(self, taken: Tensor) -> None:
        """Turn each head a little towards the one least like it, keeping its rows' lengths."""
        units = F.normalize(self.weight, dim=-1)
        # A head is most like itself, so it is its own choice only when it is alone.
        likeness = (units.flatten(1) @ units.flatten(1).T).masked_fill(~taken, torch.inf)
        turned = F.normalize(units.lerp(units[likeness.argmin(dim=1)], _PULL), dim=-1)
        self.weight.copy_(turned * self.weight.norm(dim=-1, keepdim=True))
