"""A tower that sees one modality at a time, then a neck and a head."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...datasets.layout import MODALITIES
from ...decision.subsets import subset_ids
from ...hardware import to_device
from ..backbones.open_clip import OpenCLIPBackbone
from ..clip import normalization
from ..layers.texture import TextureFusion
from ..necks.md2a import MD2ANeck
from .base import FASModel
from .parts import NeckFit, build_head, build_neck, head_inputs


@MODELS.register_module()
class MMDAClassifier(FASModel):
    """Images (B, M, 3, S, S), or their embeddings (B, M, D), to the probability that a face is live.

    The widths of the neck and the head follow from the backbone, as do an open_clip model's text tower and
    normalisation. ``FASModel`` has the other arguments.

    Args:
        backbone: Any MMPretrain backbone; a feature map or a sequence of tokens is averaged.
        freeze_backbone: Train only the neck and the head.
        image_sizes: Modalities that the backbone sees at a lower resolution, such as ``dict(depth=112)``.
    """

    embeds_separately = True

    def __init__(
        self,
        backbone: dict[str, Any],
        head: dict[str, Any],
        neck: dict[str, Any] | None = None,
        modalities: Sequence[str] = MODALITIES,
        freeze_backbone: bool = False,
        precision: str = 'auto',
        image_sizes: dict[str, int] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        tower = MODELS.build(backbone)
        levels: dict[str, Any] = {}
        text: dict[str, Any] = {}
        if isinstance(tower, OpenCLIPBackbone):
            levels = normalization(tower.model_name, tower.pretrained)
            text = dict(model_name=tower.model_name, pretrained=tower.pretrained, embed_dim=tower.embed_dim)
        super().__init__(modalities, precision, levels | (data_preprocessor or {}), **settings)
        self.backbone = tower.requires_grad_(False) if freeze_backbone else tower
        self.freeze_backbone = freeze_backbone
        native = getattr(tower, 'image_size', 224)
        self.image_sizes = [(image_sizes or {}).get(name, native) for name in self.modalities]

        count, width = len(self.modalities), text.get('embed_dim') or _width_of(tower, native)
        extra = getattr(tower, 'texture_dim', 0)
        self.embedding_shape = (count, width + extra)
        self.texture = TextureFusion(count, width, extra) if extra else None
        self.neck: Any
        self.neck, self._neck_fit = build_neck(neck, count, width) if neck else (None, NeckFit((count, width)))
        self.head = build_head(head, self._neck_fit.shape, text)
        self._kept: dict[str, Tensor] | None = None  # inside `fixed_tower` only
        self.train()

    def train(self, mode: bool = True) -> MMDAClassifier:
        super().train(mode)
        self.backbone.train(mode and not self.freeze_backbone)
        return self

    def is_tower_frozen(self) -> bool:
        return self.freeze_backbone

    @contextmanager
    def with_tower_gradients(self) -> Iterator[None]:
        frozen, self.freeze_backbone = self.freeze_backbone, False
        try:
            yield
        finally:
            self.freeze_backbone = frozen

    def spatial_layers(self) -> list[nn.Module]:
        own = self.backbone.spatial_layers() if isinstance(self.backbone, OpenCLIPBackbone) else []
        return own or super().spatial_layers()

    def _fixed_weights(self, weight_dtype: torch.dtype | None = None) -> AbstractContextManager:
        is_clip = isinstance(self.backbone, OpenCLIPBackbone)
        return self.backbone.fixed_weights(weight_dtype) if is_clip else nullcontext()

    @contextmanager
    def fixed_tower(self, weight_dtype: torch.dtype | None = None) -> Iterator[None]:
        outer, self._kept = self._kept, {}
        try:
            with self._fixed_weights(weight_dtype):
                yield
        finally:
            self._kept = outer

    def encode(self, images: Tensor, size: int) -> Tensor:
        """Normalised images (N, 3, S, S), brought to ``size``, to fp32 embeddings (N, D)."""
        if images.shape[-1] != size:
            images = F.interpolate(images, size=(size, size), mode='bilinear', antialias=True)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.freeze_backbone), self.autocast():
            return _pooled(self.backbone(images)).float()

    def blank_embeddings(self) -> Tensor:
        """What stands for each missing modality (M, D): the embedding of a black image."""
        kept = {} if self._kept is None else self._kept
        if 'blank' not in kept:
            vectors = {}
            for size in dict.fromkeys(self.image_sizes):
                black = self.data_preprocessor.normalize(torch.zeros(1, 3, size, size, device=self.device))
                vectors[size] = self.encode(black, size)
            kept['blank'] = torch.cat([vectors[size] for size in self.image_sizes])
        return kept['blank']

    def embed(self, images: Tensor, present: Tensor) -> Tensor:
        """Embeddings (B, M, D). A missing modality costs no pass of the tower."""
        complete = bool(present.all())
        if images.ndim == 3:
            if complete:
                return images
            return images.where(to_device(present, images.device)[..., None], self.blank_embeddings())
        if complete and len(set(self.image_sizes)) == 1:
            return self.encode(images.flatten(0, 1), self.image_sizes[0]).unflatten(0, present.shape)
        with self._fixed_weights():
            filler = images.new_zeros(self.embedding_shape) if complete else self.blank_embeddings()
            tokens = filler.repeat(len(images), 1, 1)
            for size in dict.fromkeys(self.image_sizes):
                chosen = present & (torch.tensor(self.image_sizes) == size)
                if chosen.any():
                    tokens[chosen] = self.encode(images[chosen], size)
        return tokens

    def neck_inputs(self, tokens: Tensor, present: Tensor) -> Tensor:
        """``embed``'s output, with any texture features folded in."""
        return tokens if self.texture is None else self.texture(tokens, to_device(present, tokens.device))

    def fuse(self, tokens: Tensor, present: Tensor, domains: Tensor | None = None) -> tuple[Tensor, ...]:
        """The features that the head reads."""
        feats: tuple[Tensor, ...] = (self.neck_inputs(tokens, present),)
        if self.neck is not None:
            marks = to_device(present, tokens.device)
            feats = self._neck_fit.run(self.neck, feats[0], domains=domains, map_ids=subset_ids(marks), present=marks)
        return head_inputs(self.head, feats)

    def classify(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        return self.head(self.fuse(embedded, present, domains))

    def losses(
        self, embedded: Tensor, present: Tensor, domains: Tensor, data_samples: list[DataSample]
    ) -> dict[str, Tensor]:
        return self.head.loss(self.fuse(embedded, present, domains), data_samples)

    def features(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        return self.fuse(embedded, present)

    def has_maps(self) -> bool:
        return isinstance(self.neck, MD2ANeck) and self.neck.kind == 'md2a'

    def estimate_statistics(self, embedded: Tensor, present: Tensor, subset: int) -> None:
        if self.has_maps():
            self.neck.estimate_map(self.neck_inputs(embedded, present), subset)

    def statistics(self) -> dict[str, np.ndarray]:
        tensors = {'blank': self.blank_embeddings()} | ({'maps': self.neck.stored_maps} if self.has_maps() else {})
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}

    def use_statistics(self, statistics: Mapping[str, np.ndarray]) -> None:
        if 'blank' in statistics and self._kept is not None:
            self._kept['blank'] = torch.from_numpy(statistics['blank']).to(self.device)
        if 'maps' in statistics and self.has_maps():
            self.neck.stored_maps.copy_(torch.from_numpy(statistics['maps']))


def _pooled(outputs: Tensor | tuple[Tensor, ...]) -> Tensor:
    last = outputs[-1] if isinstance(outputs, tuple | list) else outputs
    return last.mean(dim=(2, 3)) if last.ndim == 4 else last.mean(dim=1) if last.ndim == 3 else last


@torch.no_grad()
def _width_of(tower: Any, size: int) -> int:
    tower.eval()
    return _pooled(tower(torch.zeros(1, 3, size, size))).shape[-1]
