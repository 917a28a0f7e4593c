"""Finding and loading open_clip's models."""

from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import MMDAError

DEFAULT_MODEL = 'ViT-B-16-quickgelu'
MEAN = (0.48145466, 0.4578275, 0.40821073)
STD = (0.26862954, 0.26130258, 0.27577711)


def architecture(model_name: str, pretrained: str | None) -> tuple[str, dict[str, Any]]:
    """The name and settings of a built-in model, with the activation that its weights were trained with."""
    import open_clip

    if model_name not in open_clip.list_models():
        raise MMDAError(f'{model_name!r} is not one of open_clip.list_models().')
    weights = open_clip.get_pretrained_cfg(model_name, pretrained or '')
    if weights.get('quick_gelu') and f'{model_name}-quickgelu' in open_clip.list_models():
        model_name += '-quickgelu'
    return model_name, open_clip.get_model_config(model_name)


def normalization(model_name: str, pretrained: str | None) -> dict[str, tuple[float, ...]]:
    """The ``mean`` and ``std`` that the weights were trained with; not all use CLIP's."""
    import open_clip

    weights = open_clip.get_pretrained_cfg(model_name, pretrained or '')
    return {'mean': weights.get('mean', MEAN), 'std': weights.get('std', STD)}


@lru_cache(maxsize=1)
def load_clip(model_name: str, pretrained: str) -> Any:
    """Both towers, downloaded if need be. The backbone and the head share one load."""
    import open_clip

    # Whether the cache was warm must not change the random numbers that training sees.
    with torch.random.fork_rng(devices=[]):
        return open_clip.create_model(architecture(model_name, pretrained)[0], pretrained=pretrained).eval()


def tokenize(prompts: list[str], model_name: str) -> Tensor:
    import open_clip

    return open_clip.get_tokenizer(model_name)(prompts)


@lru_cache(maxsize=8)  # a protocol's many runs share their prompts
@torch.no_grad()
def _encode(prompts: tuple[str, ...], model_name: str, pretrained: str) -> Tensor:
    return F.normalize(load_clip(model_name, pretrained).encode_text(tokenize(list(prompts), model_name)), dim=-1)


def encode_prompts(prompts: list[str], model_name: str, pretrained: str) -> Tensor:
    """Unit vectors (P, D) from the text tower, which is then let go."""
    vectors = _encode(tuple(prompts), model_name, pretrained).clone()
    load_clip.cache_clear()
    return vectors
