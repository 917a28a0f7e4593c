"""The first blocks of an open_clip vision transformer, for a terminal."""

from collections.abc import Sequence
from typing import Any

from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import MMDAError
from ..clip import DEFAULT_MODEL, architecture, load_clip
from ..layers.pooling import moments_of
from .open_clip import OpenCLIPBackbone


@MODELS.register_module()
class ShortCLIPBackbone(OpenCLIPBackbone):
    """Maps normalised images (N, 3, S, S) to a tuple of one fp32 tensor (N, 2 W len(blocks)).

    That is the mean and the deviation of each of ``blocks``' patch tokens. Later blocks and the projection are never
    built, so no checkpoint or export holds them. ``OpenCLIPBackbone`` has the other arguments.
    """

    def __init__(
        self,
        blocks: Sequence[int] = (2, 4),
        model_name: str = DEFAULT_MODEL,
        pretrained: str | None = 'openai',
        vision_cfg: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        whole = architecture(model_name, pretrained)[1]['vision_cfg']
        is_vit = isinstance(whole['layers'], int) and 'timm_model_name' not in whole
        if not (is_vit and blocks and 0 < min(blocks) <= max(blocks) <= whole['layers']):
            raise MMDAError(f'blocks must be some of the blocks of a ViT, from 1, not {blocks} of {model_name}.')
        if settings.get('texture_blocks'):
            raise MMDAError('A short tower reads the texture of its `blocks`, and takes no texture_blocks.')
        shortened = (vision_cfg or {}) | {'layers': max(blocks)}
        super().__init__(model_name, pretrained, vision_cfg=shortened, **settings)
        self.blocks = sorted(set(blocks))
        self.taps = dict.fromkeys(self.blocks, moments_of)
        self.embed_dim = 2 * len(self.blocks) * len(self.visual.class_embedding)
        self.visual.proj = None
        self.visual.ln_post.requires_grad_(False)

    def extra_repr(self) -> str:
        return f'blocks={self.blocks}'

    def _published_weights(self, pretrained: str) -> dict[str, Tensor]:
        weights = super()._published_weights(pretrained)
        load_clip.cache_clear()  # no head will want its text tower
        later = tuple(f'transformer.resblocks.{index}.' for index in range(self.blocks[-1], len(weights)))
        return {key: tensor for key, tensor in weights.items() if key != 'proj' and not key.startswith(later)}

    def spatial_layers(self) -> list[nn.Module]:
        return [self.visual.transformer.resblocks[number - 1] for number in self.blocks]
