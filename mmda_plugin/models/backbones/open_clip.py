"""The image tower of an open_clip model."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ... import hardware
from ...errors import MMDAError
from ...internals.open_clip import build_image_tower
from ...internals.torch import can_pack
from ..clip import DEFAULT_MODEL, architecture, load_clip
from ..layers.pooling import texture_of
from .class_token import ClassTokenViT, Taps, resample_positions
from .plain_vit import is_plain_vit
from .tuning import add_lora, freeze_stages, load_base_weights

_CPU_CHUNK_PIXELS = 6 * 224 * 224  # more at once would fall out of the cache


@MODELS.register_module()
class OpenCLIPBackbone(BaseModule):
    """Maps normalised images (N, 3, S, S) to a tuple of one fp32 embedding (N, D).

    ``visual`` is open_clip's tower. While it is an untouched vision transformer, a faster equivalent runs in its
    place. Nothing is downloaded until ``init_weights``, so a checkpoint alone can restore it.

    Args:
        model_name: One of ``open_clip.list_models()``.
        pretrained: A tag of that model's weights, a file, or None for random weights.
        embed_dim, vision_cfg: Changes to the architecture, for a small tower with random weights.
        texture_blocks: Blocks, counted from 1, whose patch tokens' deviations follow the embedding.
        compile: Use ``torch.compile``, which repays its start-up only in a long run.
        frozen_stages: Freeze the embeddings and so many blocks; -1 freezes nothing.
        lora: Train only low-rank updates of the other blocks. ``add_lora`` has the settings.
    """

    # Set in weights whose thresholds were found with the first layer in 16 bits, like the rest.
    rounds_pixels: Tensor

    def __init__(
        self,
        model_name: str = DEFAULT_MODEL,
        pretrained: str | None = 'openai',
        embed_dim: int | None = None,
        vision_cfg: dict[str, Any] | None = None,
        texture_blocks: Sequence[int] = (),
        compile: bool = False,
        frozen_stages: int = -1,
        lora: dict[str, Any] | None = None,
    ) -> None:
        from open_clip.transformer import VisionTransformer

        super().__init__()
        self.model_name, settings = architecture(model_name, pretrained)
        self.pretrained = pretrained
        self.embed_dim: int = embed_dim or settings['embed_dim']
        vision_cfg = settings['vision_cfg'] | (vision_cfg or {})
        self.image_size: int = vision_cfg['image_size']
        self.visual = build_image_tower(self.embed_dim, vision_cfg, settings.get('quick_gelu', False))
        self.texture_blocks, self.compiled, self.lora = sorted(set(texture_blocks)), compile, lora
        self.taps: Taps = dict.fromkeys(self.texture_blocks, texture_of)

        self._is_vit = isinstance(self.visual, VisionTransformer)
        if not self._is_vit and (texture_blocks or frozen_stages >= 0 or lora is not None):
            raise MMDAError(f'texture_blocks, frozen_stages and lora need a ViT, which {model_name} is not.')
        if texture_blocks and not 0 < min(texture_blocks) <= max(texture_blocks) < vision_cfg['layers']:
            raise MMDAError('texture_blocks must be blocks of the ViT, before its last one.')
        self.texture_dim: int = len(self.texture_blocks) * vision_cfg['width'] if texture_blocks else 0
        if frozen_stages >= 0:
            freeze_stages(self.visual, frozen_stages)
        if lora is not None:
            add_lora(self.visual, max(frozen_stages, 0), **lora)

        self._prepared: dict[tuple, ClassTokenViT] | None = None  # inside `fixed_weights` only
        self.weight_dtype: torch.dtype | None = None  # likewise
        self._rounds_pixels = False  # the buffer's value, which a GPU would have to be waited for
        self.register_buffer('rounds_pixels', torch.tensor(False))
        self.register_load_state_dict_post_hook(_note_rounding)

    def extra_repr(self) -> str:
        return f'texture_blocks={self.texture_blocks}' if self.texture_blocks else ''

    def init_weights(self) -> None:
        if self.pretrained:
            load_base_weights(self.visual, self._published_weights(self.pretrained))
        self.is_init = True

    def _published_weights(self, pretrained: str) -> dict[str, Tensor]:
        return load_clip(self.model_name, pretrained).visual.state_dict()

    @contextmanager
    def fixed_weights(self, weight_dtype: torch.dtype | None = None) -> Iterator[None]:
        """The caller leaves the weights alone in this block, so they are cast and packed only once.

        Outside it every call reads them anew, as nothing can tell that a tensor's ``data`` was overwritten.
        With ``weight_dtype``, the faster equivalent rounds them to that before it computes.
        """
        outer = self._prepared, self.weight_dtype
        self._prepared = {} if self._prepared is None else self._prepared
        self.weight_dtype = weight_dtype or self.weight_dtype
        try:
            yield
        finally:
            self._prepared, self.weight_dtype = outer

    def spatial_layers(self) -> list[nn.Module]:
        """A transformer's last patches that its class token reads, and those whose texture is taken."""
        blocks = self.visual.transformer.resblocks if self._is_vit else []
        return [*[blocks[number - 1] for number in self.texture_blocks], blocks[-1].ln_1] if blocks else []

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self._run_fast(images) if is_plain_vit(self.visual) else self._run_modules(images),)

    def _run_modules(self, images: Tensor) -> Tensor:
        if not self._is_vit:
            return self.visual(images).float()
        grid = images.shape[-1] // self.visual.patch_size[0]
        tapped: list[Tensor] = []
        with ExitStack() as undo:
            # Shadowing the parameter, and not `functional_call`, which the tracer of get_flops refuses.
            vars(self.visual)['positional_embedding'] = resample_positions(self.visual.positional_embedding, grid)
            undo.callback(vars(self.visual).pop, 'positional_embedding')
            blocks = self.visual.transformer.resblocks
            for number, read in self.taps.items():
                hook = blocks[number - 1].register_forward_hook(lambda _, __, x, f=read: tapped.append(f(x.float())))
                undo.enter_context(hook)
            embedding = self.visual(images)
        return torch.cat(tapped if len(blocks) in self.taps else [embedding.float(), *tapped], dim=1)

    def _run_fast(self, images: Tensor) -> Tensor:
        device = images.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        dtypes = dtype, dtype if self._rounds_pixels else torch.float32, self.weight_dtype or dtype
        if torch.compiler.is_exporting():
            return ClassTokenViT(self.visual, *dtypes)(images, self.taps)

        parts, packed = (images,), False
        if device == 'cpu' and not torch.is_grad_enabled():
            parts = images.split(max(1, _CPU_CHUNK_PIXELS // images.shape[-1] ** 2))
            is_reused = self._prepared is not None or len(parts) > 1
            packed = is_reused and can_pack(dtype) and hardware.prefers_onednn(dtype)
        prepared = {} if self._prepared is None else self._prepared
        key = (images.device, dtypes, packed, torch.is_grad_enabled())
        if key not in prepared:
            prepared[key] = ClassTokenViT(self.visual, *dtypes, packed=packed)
        compiled = self.compiled and not packed  # oneDNN's kernels are fused already
        return torch.cat([prepared[key](part, self.taps, compiled) for part in parts])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {'_prepared': None, 'weight_dtype': None}


def _note_rounding(backbone: OpenCLIPBackbone, keys: object) -> None:
    backbone._rounds_pixels = bool(backbone.rounds_pixels)
