"""Training only a part of a vision transformer: its later blocks, or low-rank updates."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ...errors import MMDAError


def freeze_stages(visual: Any, count: int) -> None:
    """Freeze the embeddings and the first ``count`` blocks; with all of the blocks, the whole tower."""
    blocks = visual.transformer.resblocks
    if count > len(blocks):
        raise MMDAError(f'frozen_stages is {count}, but the tower has {len(blocks)} blocks.')
    visual.requires_grad_(False)
    if count < len(blocks):
        for part in (blocks[count:], visual.ln_post, visual.proj):
            part.requires_grad_(True)


class LowRankUpdate(nn.Module):
    """LoRA as a parametrisation: ``W + (alpha / rank) up · down``, with ``up`` starting at zero."""

    def __init__(self, rows: int, columns: int, rank: int, alpha: float) -> None:
        super().__init__()
        self.scale = alpha / rank
        self.down = nn.Parameter(torch.empty(rank, columns).uniform_(-(columns**-0.5), columns**-0.5))
        self.up = nn.Parameter(torch.zeros(rows, rank))

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            return torch.addmm(weight, self.up, self.down, alpha=self.scale)


def add_lora(
    visual: Any,
    first_block: int,
    rank: int = 8,
    alpha: float = 16,
    targets: Sequence[str] = ('attn.in_proj_weight', 'attn.out_proj.weight'),
) -> None:
    """Freeze the tower, and give the ``targets`` matrices of each block from ``first_block`` on an update to train.

    A parametrisation reaches attention's joint weight too, which is no layer that a wrapper could go round.
    """
    blocks = visual.transformer.resblocks[first_block:]
    if rank < 1 or not targets or not blocks:
        raise MMDAError('lora needs a rank of 1 or more, a target, and a block that frozen_stages leaves free.')
    visual.requires_grad_(False)
    for block in blocks:
        matrices = {name: weight.shape for name, weight in block.named_parameters() if weight.ndim == 2}
        for target in [targets] if isinstance(targets, str) else targets:
            if target not in matrices:
                raise MMDAError(f'lora targets must be among {", ".join(matrices)}, not {target!r}.')
            owner, _, name = target.rpartition('.')
            rows, columns = matrices[target]
            update = LowRankUpdate(rows, columns, rank, alpha)
            parametrize.register_parametrization(block.get_submodule(owner), name, update, unsafe=True)


def load_base_weights(visual: nn.Module, weights: dict[str, Tensor]) -> None:
    """Load a plain tower's weights, beneath any low-rank updates."""
    state = visual.state_dict()
    for key, tensor in weights.items():
        owner, _, name = key.rpartition('.')
        beneath = f'{owner}.parametrizations.{name}.original'
        state[beneath if beneath in state else key] = tensor
    visual.load_state_dict(state)
