"""MD2A: modality-domain joint differential attention."""

import torch
from mmengine.dist import all_reduce
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import require_choice
from ..layers.attention import DifferentialAttention
from ..layers.pairing import PAIRINGS, draw_partners

_MOMENTUM = 0.1


@MODELS.register_module()
class MD2ANeck(BaseModule):
    """Attends over a sample's tokens, less a partner's attention map, and fuses them into one vector.

    Outside training the partner's map is a stored mean, so a score does not depend on the batch.

    Args:
        in_channels, num_tokens: D and T of tokens (B, T, D), or of a feature map (B, D, H, W) with T = H W.
        attention: ``md2a``, or an ablation: ``da`` (its own partner), ``mhsa`` or ``none``.
        pairing: Whom a sample is paired with: ``same`` domain, ``random`` or ``cross`` domain.
        pair_at_test: Pair within the batch at test time too, as the paper does.
        num_maps: How many maps to store; ``MMDAClassifier`` keeps one for each subset of modalities.
    """

    stored_maps: Tensor

    def __init__(
        self,
        in_channels: int = 512,
        num_tokens: int = 3,
        out_channels: int | None = None,
        num_heads: int = 16,
        attention: str = 'md2a',
        pairing: str = 'same',
        pair_at_test: bool = False,
        num_maps: int = 1,
    ) -> None:
        super().__init__()
        self.kind = require_choice('attention', attention, ('md2a', 'da', 'mhsa', 'none'))
        self.pairing = require_choice('pairing', pairing, PAIRINGS)
        self.pair_at_test = pair_at_test
        self.token_shape = (num_tokens, in_channels)
        self.out_channels = out_channels or in_channels
        if attention != 'none':
            self.attention = DifferentialAttention(in_channels, num_heads, subtracts=attention != 'mhsa')
        self.project = nn.Linear(num_tokens * in_channels, self.out_channels, bias=False)
        if self.out_channels == in_channels:
            # Starting as the tokens' mean keeps the fused vector in the backbone's space.
            self.project.weight.data = torch.eye(in_channels).repeat(1, num_tokens) / num_tokens
        self.register_buffer('stored_maps', torch.full((num_maps, num_heads, num_tokens, num_tokens), 1 / num_tokens))

    def forward(
        self, inputs: Tensor | tuple[Tensor, ...], domains: Tensor | None = None, map_ids: Tensor | None = None
    ) -> tuple[Tensor]:
        """Fuse to a tuple of one (B, out_channels). Without ``domains`` (B,), the batch is one domain."""
        x = inputs[-1] if isinstance(inputs, tuple) else inputs
        x = x.flatten(2).transpose(1, 2) if x.ndim == 4 else x
        if x.shape[1:] != self.token_shape:
            raise ValueError(f'MD2ANeck has (num_tokens, in_channels) = {self.token_shape}, but got {x.shape[1:]}.')
        return (self.project(self.purify(x, self._noise_map(x, domains, map_ids)).flatten(1)),)

    def purify(self, x: Tensor, noise_map: Tensor | None) -> Tensor:
        """Tokens (B, T, D) after attention and the residual."""
        return x if self.kind == 'none' else x + self.attention(x, noise_map)

    def _noise_map(self, x: Tensor, domains: Tensor | None, map_ids: Tensor | None) -> Tensor | None:
        if self.kind != 'md2a':
            return self.attention.noise_map(x) if self.kind == 'da' else None
        if not (self.training or self.pair_at_test):
            return self.stored_maps[-1] if map_ids is None else self.stored_maps[map_ids]
        maps = self.attention.noise_map(x)
        if self.training:
            mean = maps.detach().float().mean(dim=0)
            all_reduce(mean, 'mean')
            self.stored_maps.lerp_(mean, _MOMENTUM)
        if domains is None:
            domains = x.new_zeros(len(x))
        return maps.index_select(0, draw_partners(domains, self.pairing))

    @torch.no_grad()
    def estimate_map(self, x: Tensor, map_id: int = -1) -> None:
        """Replace a stored map by the mean over tokens (N, T, D)."""
        if self.kind == 'md2a':
            self.stored_maps[map_id] = self.attention.noise_map(x).mean(dim=0)
