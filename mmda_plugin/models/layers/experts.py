"""The small networks inside U-DSA's adapters."""

import torch.nn.functional as F
from torch import Tensor, nn


class MixtureOfExperts(nn.Module):
    """``Σ_e softmax(router(x))_e · expert_e(x)`` on normalised vectors (N, D); it starts at zero.

    Every expert sees every vector, so all run as one matrix product, the result is deterministic,
    and no balance term is needed. One expert is a dense adapter, with no router.
    """

    def __init__(self, width: int, hidden: int, experts: int) -> None:
        super().__init__()
        if hidden % experts:
            raise ValueError(f'{experts} experts cannot share {hidden} hidden units equally.')
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.router = nn.Linear(width, experts) if experts > 1 else None
        self.expand = nn.Linear(width, hidden)
        self.contract = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.contract.weight)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        hidden = F.gelu(self.expand(x))
        if self.router is not None:
            gates = self.router(x).softmax(dim=-1)  # (N, E)
            hidden = (hidden.unflatten(-1, (gates.shape[-1], -1)) * gates[..., None]).flatten(-2)
        return self.contract(hidden)
