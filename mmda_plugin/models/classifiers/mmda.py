"""The classifier that joins backbone, neck and head, and carries its own thresholds."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models.classifiers import BaseClassifier
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from ...datasets.layout import MODALITIES, as_names
from ...decision.subsets import subset_ids
from ...errors import MMDAError, require_choice
from ...hardware import has_bf16
from ..backbones.open_clip import OpenCLIPBackbone
from ..clip import normalization
from ..heads.base import PromptHead, labels_of
from ..layers.texture import TextureFusion

MAX_MODALITIES = 6


@MODELS.register_module()
class MMDAClassifier(BaseClassifier):
    """Images (B, M, 3, S, S), or their embeddings (B, M, D), to the probability that a face is live.

    The widths of the neck and the head follow from the backbone, as do an open_clip model's text tower and
    normalisation.

    Args:
        backbone: Any MMPretrain backbone; a feature map or a sequence of tokens is averaged.
        freeze_backbone: Train only the neck and the head.
        precision: Of the backbone: ``bf16``, ``fp32``, or ``auto`` for bf16 where the hardware has it.
        image_sizes: Modalities that the backbone sees at a lower resolution, such as ``dict(depth=112)``.
    """

    thresholds: Tensor  # one for each subset of modalities; NaN until calibrated
    blank: Tensor  # (M, D), the embeddings of a black image; NaN while out of date
    embeds_separately = True  # so one pass of the backbone serves every subset of modalities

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
    ) -> None:
        modalities = as_names(modalities)
        preprocessor: dict[str, Any] = dict(type='mmpretrain.FASDataPreprocessor', modalities=modalities)
        tower = MODELS.build(backbone)
        if isinstance(tower, OpenCLIPBackbone):
            preprocessor.update(normalization(tower.model_name, tower.pretrained))
        super().__init__(data_preprocessor=preprocessor | (data_preprocessor or {}))
        self.modalities = modalities
        count = len(self.modalities)
        if not 0 < len(set(self.modalities)) == count <= MAX_MODALITIES:
            raise MMDAError(f'modalities must be 1 to {MAX_MODALITIES} different names, not {modalities}.')
        self.precision = require_choice('precision', precision, ('auto', 'bf16', 'fp32'))
        self.freeze_backbone = freeze_backbone
        self.backbone = tower
        if freeze_backbone:
            self.backbone.requires_grad_(False)
        native = getattr(self.backbone, 'image_size', 224)
        self.image_sizes = [(image_sizes or {}).get(name, native) for name in self.modalities]

        text = {}
        if isinstance(self.backbone, OpenCLIPBackbone):
            width = self.backbone.embed_dim
            text = dict(model_name=self.backbone.model_name, pretrained=self.backbone.pretrained, embed_dim=width)
        else:
            self.backbone.eval()
            with torch.no_grad():
                width = _pooled(self.backbone(torch.zeros(1, 3, native, native))).shape[-1]
        extra = getattr(self.backbone, 'texture_dim', 0)
        self.texture = TextureFusion(count, width, extra) if extra else None
        subsets = 2**count - 1
        self.neck: Any = neck and MODELS.build(dict(in_channels=width, num_tokens=count, num_maps=subsets) | neck)
        defaults: dict[str, Any] = dict(in_channels=self.neck.out_channels if self.neck else count * width)
        head_type = MODELS.get(head['type']) if isinstance(head['type'], str) else head['type']
        if head_type and issubclass(head_type, PromptHead):
            defaults['text'] = text
        self.head = MODELS.build(defaults | head)
        self.register_buffer('thresholds', torch.full((subsets,), torch.nan))
        self.register_buffer('blank', torch.full((count, width + extra), torch.nan))
        self.train()

    def train(self, mode: bool = True) -> 'MMDAClassifier':
        super().train(mode)
        self.backbone.train(mode and not self.freeze_backbone)
        return self

    def uses_bf16(self) -> bool:
        return self.precision == 'bf16' or (self.precision == 'auto' and has_bf16(self.thresholds.device))

    def encode(self, images: Tensor, size: int) -> Tensor:
        """Normalised images (N, 3, S, S), brought to ``size``, to fp32 embeddings (N, D)."""
        if images.shape[-1] != size:
            images = F.interpolate(images, size=(size, size), mode='bilinear', antialias=True)
        with (
            torch.set_grad_enabled(torch.is_grad_enabled() and not self.freeze_backbone),
            torch.autocast(images.device.type, torch.bfloat16, enabled=self.uses_bf16()),
        ):
            return _pooled(self.backbone(images)).float()

    def blank_embeddings(self) -> Tensor:
        """What stands for each missing modality, (M, D)."""
        learning = self.training and not self.freeze_backbone
        if not (learning or self.blank.isnan().any()):
            return self.blank
        vectors = {}
        for size in dict.fromkeys(self.image_sizes):
            black = self.data_preprocessor.normalize(self.blank.new_zeros(1, 3, size, size))
            vectors[size] = self.encode(black, size)
        blank = torch.cat([vectors[size] for size in self.image_sizes])
        return blank if learning else self.blank.copy_(blank.detach())

    def embed(self, inputs: Tensor, present: Tensor) -> Tensor:
        """Embeddings (B, M, D). Only the images marked in ``present`` (B, M), on the CPU, are encoded."""
        complete = bool(present.all())
        if inputs.ndim == 3:
            return inputs if complete else inputs.where(present.to(inputs.device)[..., None], self.blank_embeddings())
        if complete and len(set(self.image_sizes)) == 1:
            return self.encode(inputs.flatten(0, 1), self.image_sizes[0]).unflatten(0, present.shape)
        with getattr(self.backbone, 'sharing_weights', nullcontext)():
            tokens = (self.blank if complete else self.blank_embeddings()).repeat(len(inputs), 1, 1)
            for size in dict.fromkeys(self.image_sizes):
                chosen = present & (torch.tensor(self.image_sizes) == size)
                if chosen.any():
                    tokens[chosen] = self.encode(inputs[chosen], size)
        return tokens

    def neck_inputs(self, tokens: Tensor, present: Tensor) -> Tensor:
        """``embed``'s output, with any texture features folded in."""
        return tokens if self.texture is None else self.texture(tokens, present.to(tokens.device, non_blocking=True))

    def estimate_map(self, tokens: Tensor, present: Tensor, subset: int) -> None:
        if self.neck is not None:
            self.neck.estimate_map(self.neck_inputs(tokens, present), subset)

    def fuse(self, tokens: Tensor, present: Tensor, domains: Tensor | None = None) -> tuple[Tensor, ...]:
        tokens = self.neck_inputs(tokens, present)
        if self.neck is None:
            return (tokens,)
        return self.neck(tokens, domains, subset_ids(present).to(tokens.device, non_blocking=True))

    def score(self, tokens: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        """The probability of live (B,), from ``embed``'s output."""
        return self.head(self.fuse(tokens, present, domains)).softmax(dim=-1)[:, 1]

    def extract_feat(self, inputs: Tensor) -> tuple[Tensor, ...]:
        present = torch.ones(inputs.shape[:2], dtype=torch.bool)
        return self.fuse(self.embed(inputs, present), present)

    def forward(
        self,
        inputs: Tensor,
        data_samples: list[DataSample] | None = None,
        mode: str = 'tensor',
        present: Tensor | None = None,
    ) -> Any:
        """``tensor`` gives logits (B, 2), ``loss`` the named losses, and ``predict`` scored data samples."""
        require_choice('mode', mode, ('tensor', 'loss', 'predict'))
        if present is None:
            present = torch.ones(inputs.shape[:2], dtype=torch.bool)
        samples = data_samples or [DataSample() for _ in inputs]
        domains = torch.tensor([sample.get('domain_id', 0) for sample in samples])
        feats = self.fuse(self.embed(inputs, present), present, domains.to(inputs.device, non_blocking=True))
        if mode == 'tensor':
            return self.head(feats)
        if mode == 'loss':
            if self.training:
                self._forget_calibration()
            return self.head.loss_by_labels(feats, labels_of(samples, inputs.device))
        scores = self.head(feats).softmax(dim=-1).cpu()
        thresholds = self.thresholds.cpu()[subset_ids(present)]
        verdicts = (scores[:, 1] >= thresholds).long()[:, None]
        for sample, score, verdict, threshold in zip(samples, scores, verdicts, thresholds.tolist(), strict=True):
            sample.set_pred_score(score).set_pred_label(verdict).set_field(threshold, 'threshold')
        return samples

    def _forget_calibration(self) -> None:
        """The weights are about to change, and a stale threshold must not be saved with them."""
        self.thresholds.fill_(torch.nan)
        if not self.freeze_backbone:
            self.blank.fill_(torch.nan)


def _pooled(outputs: Tensor | tuple[Tensor, ...]) -> Tensor:
    last = outputs[-1] if isinstance(outputs, tuple | list) else outputs
    return last.mean(dim=(2, 3)) if last.ndim == 4 else last.mean(dim=1) if last.ndim == 3 else last
