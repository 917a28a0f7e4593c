"""What our heads share: MMPretrain's head interface, and prompts kept as vectors."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.structures import DataSample
from torch import Tensor

from ...errors import MMDAError
from ...hardware import to_device
from ..clip import DEFAULT_MODEL, architecture, encode_prompts
from ..prompts import FAS_PROMPTS


def labels_of(data_samples: Sequence[DataSample], device: torch.device) -> Tensor:
    return to_device(torch.cat([sample.gt_label for sample in data_samples]), device)


class Head(BaseModule):
    """A subclass gives ``forward``, from a tuple of features to logits (B, K)."""

    def loss_by_labels(self, feats: tuple[Tensor, ...], labels: Tensor) -> dict[str, Tensor]:
        return {'loss_cls': F.cross_entropy(self(feats), labels)}

    def loss(self, feats: tuple[Tensor, ...], data_samples: list[DataSample]) -> dict[str, Tensor]:
        return self.loss_by_labels(feats, labels_of(data_samples, feats[-1].device))

    def predict(self, feats: tuple[Tensor, ...], data_samples: list[DataSample] | None = None) -> list[DataSample]:
        scores = self(feats).float().softmax(dim=-1)
        data_samples = data_samples or [DataSample() for _ in scores]
        for sample, score, label in zip(data_samples, scores, scores.argmax(dim=-1, keepdim=True), strict=True):
            sample.set_pred_score(score).set_pred_label(label)
        return data_samples


class PromptHead(Head):
    """Encodes its prompts once, in ``init_weights``, and keeps only the vectors (P, D).

    Args:
        prompts: The captions of each class, in label order. By default, attacks and live faces.
        prompts_per_class: Use only the first so many.
        text: ``model_name`` and ``pretrained`` of the open_clip text tower. With ``pretrained=None``
            the vectors are random, of width ``embed_dim``.
    """

    prompt_embeddings: Tensor
    prompt_labels: Tensor

    def __init__(
        self,
        prompts: Sequence[Sequence[str]] | None = None,
        prompts_per_class: int | None = None,
        text: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        classes = [[group] if isinstance(group, str) else group for group in prompts or FAS_PROMPTS]
        classes = [group[:prompts_per_class] for group in classes]
        if len(classes) < 2 or not all(classes):
            raise MMDAError('prompts needs a list of captions for each of two or more classes.')
        self.num_classes = len(classes)
        self.prompts = [prompt for group in classes for prompt in group]
        text = text or {}
        self.pretrained = text.get('pretrained', 'openai')
        self.model_name, settings = architecture(text.get('model_name', DEFAULT_MODEL), self.pretrained)
        self.width: int = text.get('embed_dim') or settings['embed_dim']
        labels = [label for label, group in enumerate(classes) for _ in group]
        self.register_buffer('prompt_labels', torch.tensor(labels))
        self.register_buffer('prompt_embeddings', F.normalize(torch.randn(len(labels), self.width), dim=-1))

    def init_weights(self) -> None:
        if self.pretrained:
            self.prompt_embeddings.copy_(encode_prompts(self.prompts, self.model_name, self.pretrained))
        self.is_init = True

    @property
    def membership(self) -> Tensor:
        """Which prompts are each class's, (K, P)."""
        return self.prompt_labels == torch.arange(self.num_classes, device=self.prompt_labels.device)[:, None]
