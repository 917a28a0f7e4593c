"""The image tower of an open_clip model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor

from ...errors import MMDAError
from ..clip import DEFAULT_MODEL, architecture, load_clip
from .class_token import ClassTokenViT, is_plain_vit

_CPU_CHUNK_PIXELS = 6 * 224 * 224  # more at once would fall out of the cache


@MODELS.register_module()
class OpenCLIPBackbone(BaseModule):
    """Maps normalised images (N, 3, S, S) to a tuple of one fp32 embedding (N, D).

    Nothing is downloaded until ``init_weights``, so a checkpoint alone can restore it.

    Args:
        model_name: One of ``open_clip.list_models()``.
        pretrained: A tag of that model's weights, a file, or None for random weights.
        embed_dim, vision_cfg: Changes to the architecture, for a small tower with random weights.
        texture_blocks: Blocks, counted from 1, whose patch tokens' deviations follow the embedding.
        compile: Use ``torch.compile``, which repays its start-up only in a long run.
    """

    def __init__(
        self,
        model_name: str = DEFAULT_MODEL,
        pretrained: str | None = 'openai',
        embed_dim: int | None = None,
        vision_cfg: dict[str, Any] | None = None,
        texture_blocks: Sequence[int] = (),
        compile: bool = False,
    ) -> None:
        from open_clip.model import _build_vision_tower

        super().__init__()
        self.model_name, settings = architecture(model_name, pretrained)
        self.pretrained = pretrained
        self.embed_dim: int = embed_dim or settings['embed_dim']
        vision_cfg = settings['vision_cfg'] | (vision_cfg or {})
        self.image_size: int = vision_cfg['image_size']
        self.visual = _build_vision_tower(self.embed_dim, vision_cfg, settings.get('quick_gelu', False))
        self._is_plain = is_plain_vit(self.visual)
        self._prepared: ClassTokenViT | None = None
        self._shared: dict[torch.dtype, ClassTokenViT] | None = None
        self.texture_blocks, self.compiled = sorted(set(texture_blocks)), compile
        if texture_blocks and not (
            self._is_plain and 0 < min(texture_blocks) <= max(texture_blocks) < vision_cfg['layers']
        ):
            raise MMDAError('texture_blocks must be blocks of a plain ViT, before its last one.')
        self.texture_dim: int = len(self.texture_blocks) * vision_cfg['width'] if texture_blocks else 0

    def extra_repr(self) -> str:
        return f'texture_blocks={self.texture_blocks}' if self.texture_blocks else ''

    def init_weights(self) -> None:
        if self.pretrained:
            self.visual.load_state_dict(load_clip(self.model_name, self.pretrained).visual.state_dict())
        self._prepared, self._is_init = None, True

    @contextmanager
    def sharing_weights(self) -> Iterator[None]:
        """Within one training pass, calls on several image sizes cast the weights only once."""
        self._shared = {}
        try:
            yield
        finally:
            self._shared = None

    def forward(self, images: Tensor) -> tuple[Tensor]:
        if not self._is_plain:
            return (self.visual(images).float(),)
        device = images.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        if self.training or torch.is_grad_enabled() or torch.compiler.is_exporting():
            self._prepared = None
            towers = {} if self._shared is None else self._shared
            if dtype not in towers:
                towers[dtype] = ClassTokenViT(self.visual, dtype)
            return (towers[dtype](images, self.texture_blocks, self.compiled),)
        if self._prepared is None or self._prepared.dtype != dtype:
            self._prepared = ClassTokenViT(self.visual, dtype, packed=device == 'cpu' and _can_pack(dtype))
        chunk = max(1, _CPU_CHUNK_PIXELS // images.shape[-1] ** 2) if device == 'cpu' else len(images)
        compiled = self.compiled and not self._prepared.packed  # oneDNN's kernels are fused already
        return (torch.cat([self._prepared(part, self.texture_blocks, compiled) for part in images.split(chunk)]),)

    # The prepared copy is stale once the weights can have changed or moved.

    def train(self, mode: bool = True) -> 'OpenCLIPBackbone':
        self._prepared = None
        return super().train(mode)

    def _apply(self, *args: Any, **kwargs: Any) -> 'OpenCLIPBackbone':
        self._prepared = None
        return super()._apply(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._prepared = None
        super()._load_from_state_dict(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {'_prepared': None}


def _can_pack(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith('AVX'):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
