"""open_clip's vision transformer, computed for its class token alone.

It reads the weights of a tower that ``is_plain_vit``, and gives the same output. The last block skips the
patch tokens, and QuickGELU's factor moves into the weights, which leaves one fused SiLU.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ... import hardware
from ...internals.torch import pack_weight, packed_linear

type Taps = Mapping[int, Callable[[Tensor], Tensor]]  # by block, from 1: its tokens (N, L, W) to features (N, F)

_QUICK = 1.702  # QuickGELU(x) = SiLU(1.702 x) / 1.702
_CAPTURE_TOKENS = 3 * 197  # what packed weights are laid out for


class Dense(NamedTuple):
    """A linear layer in the working precision, with its activation."""

    weight: Tensor
    bias: Tensor | None
    activation: str = 'none'
    as_convolution: bool = False  # which is how training reaches oneDNN in fp32

    def __call__(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            return packed_linear(x, self.weight, self.bias, self.activation)
        if self.as_convolution and self.weight.requires_grad and torch.is_grad_enabled():
            return F.conv2d(x[:, None].permute(0, 3, 1, 2), self.weight[..., None, None], self.bias)[:, :, 0].mT
        return F.linear(x, self.weight, self.bias)

    def activate(self, x: Tensor) -> Tensor:
        """The activation, unless oneDNN has already applied it."""
        return x if self.weight.is_mkldnn else F.silu(x) if self.activation == 'swish' else F.gelu(x)


class Norm(NamedTuple):
    """A layer norm in fp32, which then rounds to the working precision."""

    weight: Tensor
    bias: Tensor
    eps: float
    dtype: torch.dtype

    def __call__(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps).to(self.dtype)


class Block(NamedTuple):
    attention_norm: Norm
    qkv: Dense
    merge: Dense
    mlp_norm: Norm
    expand: Dense
    contract: Dense
    heads: int


class ClassTokenViT:
    """A tower's weights in ``dtype``. Gradients reach the originals unless ``packed``.

    The first layer is in ``stem_dtype``: rounding pixels to bf16 would be two thirds of the tower's whole error.
    ``weight_dtype`` rounds the blocks' weights as that precision would, whatever ``dtype`` computes with them.
    ``packed`` lays the weights out for oneDNN's fused CPU kernels, for inference only.
    """

    def __init__(
        self, visual: Any, dtype: torch.dtype, stem_dtype: torch.dtype, weight_dtype: torch.dtype, packed: bool = False
    ) -> None:
        self.visual, self.packed = visual, packed
        self.dtype, self.stem_dtype, self.weight_dtype = dtype, stem_dtype, weight_dtype
        self.patches = self._layer(visual.conv1.weight.flatten(1), None, stem_dtype)
        self.blocks = [self._block(block) for block in visual.transformer.resblocks]

    def _layer(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, activation: str = 'none') -> Dense:
        as_convolution = weight.device.type == 'cpu' and dtype == torch.float32 and hardware.prefers_onednn(dtype)
        weight = pack_weight(weight.to(dtype), _CAPTURE_TOKENS) if self.packed else weight.to(dtype)
        return Dense(weight, None if bias is None else bias.to(dtype), activation, as_convolution)

    def _dense(self, weight: Tensor, bias: Tensor, activation: str = 'none') -> Dense:
        return self._layer(weight.to(self.weight_dtype), bias.to(self.weight_dtype), self.dtype, activation)

    def _block(self, block: Any) -> Block:
        attention, (first, activation, second) = block.attn, block.mlp
        if isinstance(activation, nn.GELU):
            expand, contract = self._dense(first.weight, first.bias, 'gelu'), self._dense(second.weight, second.bias)
        else:
            expand = self._dense(first.weight * _QUICK, first.bias * _QUICK, 'swish')
            contract = self._dense(second.weight / _QUICK, second.bias)
        qkv = self._dense(attention.in_proj_weight, attention.in_proj_bias)
        merge = self._dense(attention.out_proj.weight, attention.out_proj.bias)
        norms = [Norm(norm.weight, norm.bias, norm.eps, self.dtype) for norm in (block.ln_1, block.ln_2)]
        return Block(norms[0], qkv, merge, norms[1], expand, contract, attention.num_heads)

    def __call__(self, images: Tensor, taps: Taps, compiled: bool = False) -> Tensor:
        """Normalised square images (N, 3, S, S), of any multiple of the patch size, to fp32 (N, D).

        What the ``taps`` read follows the embedding. A tower whose last block is tapped has no embedding.
        """
        run, parts = _compiled_block() if compiled else _run_block, []
        with torch.autocast(images.device.type, enabled=False):
            x = self._tokens(images)
            for number, block in enumerate(self.blocks, 1):
                x = run(block, x, 1 if number == len(self.blocks) and number not in taps else x.shape[1])
                if number in taps:
                    parts.append(taps[number](x))
            if len(self.blocks) not in taps:
                parts.insert(0, self.visual.ln_post(x[:, 0].float()) @ self.visual.proj)
            return torch.cat(parts, dim=1)

    def _tokens(self, images: Tensor) -> Tensor:
        visual, count = self.visual, images.shape[0]
        patch = visual.conv1.kernel_size[0]
        grid = images.shape[-1] // patch
        patches = images.to(self.stem_dtype).reshape(count, 3, grid, patch, grid, patch).permute(0, 2, 4, 1, 3, 5)
        x = self.patches(patches.reshape(count, grid * grid, 3 * patch * patch))
        x = torch.cat([visual.class_embedding.expand(count, 1, x.shape[-1]), x.float()], dim=1)
        return visual.ln_pre(x + resample_positions(visual.positional_embedding, grid))  # (N, 1 + grid², W), fp32


def _run_block(block: Block, x: Tensor, queries: int) -> Tensor:
    """Tokens (N, L, W) to the first ``queries`` of them, one block later."""
    count, length, width = x.shape

    def attend(qkv: Tensor) -> Tensor:
        q, k, v = qkv.view(count, length, 3, block.heads, width // block.heads).permute(2, 0, 3, 1, 4).unbind()
        return block.merge(_attend(q[:, :, :queries], k, v).transpose(1, 2).reshape(count, queries, width))

    x = x[:, :queries] + _lean(attend, _lean(lambda x: block.qkv(block.attention_norm(x)), x))
    hidden = _lean(lambda x: block.expand(block.mlp_norm(x)), x)
    return x + _lean(lambda hidden: block.contract(block.expand.activate(hidden)), hidden)


def _lean(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """On a CPU, keep only ``x`` for the backward pass. Each use ends in a matrix product, which is not redone."""
    if x.requires_grad and x.device.type == 'cpu' and not torch.compiler.is_compiling():
        return checkpoint(function, x, use_reentrant=False, preserve_rng_state=False)
    return function(x)


@cache
def _compiled_block() -> Callable[[Block, Tensor, int], Tensor]:
    """Every block shares the code, so compiling takes a fraction of the time that the whole tower would."""
    return torch.compile(_run_block)


def _attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if q.device.type == 'cpu' and q.dtype == torch.bfloat16:
        # At these short lengths two plain products are twice as fast as the CPU's fused kernel.
        return ((q * q.shape[-1] ** -0.5) @ k.transpose(-1, -2)).softmax(dim=-1) @ v
    return F.scaled_dot_product_attention(q, k, v)


def resample_positions(table: Tensor, grid: int) -> Tensor:
    """Position embeddings (1 + side², W), resampled to (1 + grid², W)."""
    side = math.isqrt(table.shape[0] - 1)
    if side == grid:
        return table
    square = table[1:].T.reshape(1, -1, side, side)
    return torch.cat([table[:1], F.interpolate(square, size=grid, mode='bilinear').flatten(2)[0].T])
