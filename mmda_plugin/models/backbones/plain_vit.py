"""Telling whether ``ClassTokenViT`` is certain to compute what a tower's own modules would."""

from functools import cache
from typing import Any

from torch import nn
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear
from torch.nn.utils.parametrize import type_before_parametrizations

from ...internals.torch import has_hooks


@cache
def _expected_types() -> dict[str, tuple[type, ...]]:
    """What may stand under each name in open_clip's vision transformer."""
    from open_clip import transformer as clip

    return {
        'visual': (clip.VisionTransformer,),
        'conv1': (nn.Conv2d,),
        'transformer': (clip.Transformer,),
        'resblocks': (nn.ModuleList,),
        'block': (clip.ResidualAttentionBlock,),
        'attn': (clip.Attention, nn.MultiheadAttention),
        'mlp': (nn.Sequential,),
        'gelu': (clip.QuickGELU, nn.GELU),
        'ln_pre': (clip.LayerNorm, nn.Identity),
        **dict.fromkeys(['ln_1', 'ln_2', 'ln_post'], (clip.LayerNorm,)),
        **dict.fromkeys(['out_proj', 'c_fc', 'c_proj'], (nn.Linear, NonDynamicallyQuantizableLinear)),
        **dict.fromkeys(['patch_dropout', 'ls_1', 'ls_2', 'ln_q', 'ln_k', 'ln_inner'], (nn.Identity,)),
        **dict.fromkeys(['attn_drop', 'out_drop'], (nn.Dropout,)),
    }


# Settings that change what a module computes, with the only value that the fast path covers.
_SETTINGS: dict[str, dict[str, Any]] = {
    'visual': {'pool_type': 'tok', 'output_tokens': False},
    'conv1': {'bias': None},
    'transformer': {'grad_checkpointing': False},
    'attn': {'q_proj_weight': None, 'logit_scale': None, 'head_scale': None, 'dropout': 0},
    'gelu': {'approximate': 'none'},
    'attn_drop': {'p': 0},
    'out_drop': {'p': 0},
}


def is_plain_vit(module: nn.Module, name: str = 'visual') -> bool:
    """False once any part is wrapped, replaced, patched or hooked.

    A parametrised weight is still plain: reading it gives what the module would use.
    """
    if type_before_parametrizations(module) not in _expected_types().get(name, ()):
        return False
    if has_hooks(module) or 'forward' in vars(module):
        return False
    for setting, covered in _SETTINGS.get(name, {}).items():
        value = getattr(module, setting, covered)
        if value is not None if covered is None else value != covered:
            return False
    children = [(key, child) for key, child in module.named_children() if key != 'parametrizations']
    return all(is_plain_vit(child, 'block' if name == 'resblocks' else key) for key, child in children)
