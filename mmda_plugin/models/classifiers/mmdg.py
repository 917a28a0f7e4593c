"""The MMDG baseline (CVPR 2024)."""

from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...hardware import to_device
from ..layers.adapters import UAdapter, reliability
from ..losses.regrad import rebalanced_loss
from .three_stream import STREAMS, ThreeStreamClassifier

_ROUTES = ((0, 1), (0, 2), (1, 0), (2, 0))  # to and from: depth and IR talk only to RGB


class UncertainExchange(nn.Module):
    """A block's four adapters. For the losses it leaves the class tokens' mean reliability (3,)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.adapters = nn.ModuleList(UAdapter(width) for _ in _ROUTES)

    def forward(self, attended: Tensor, normed: Tensor) -> tuple[Tensor, Tensor]:
        reliable, streams = reliability(attended), normed.unbind(dim=1)
        terms = [
            adapter(streams[own], streams[other], reliable[:, other])
            for adapter, (own, other) in zip(self.adapters, _ROUTES, strict=True)
        ]
        return torch.stack([terms[0] + terms[1], *terms[2:]], dim=1), reliable[:, :, 0].mean(dim=0)

    def owned(self) -> list[list[nn.Module]]:
        return [list(self.adapters[:2]), [self.adapters[2]], [self.adapters[3]]]


@MODELS.register_module()
class MMDGClassifier(ThreeStreamClassifier):
    """Uncertainty-guided adapters and one linear layer. ``ThreeStreamClassifier`` has the arguments."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(UncertainExchange, **settings)
        self.classifier = nn.Linear(STREAMS * self.backbone.width, 2)

    def classify(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        return self.classifier(embedded.flatten(1))

    def training_losses(self, images: Tensor, present: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        features, reliabilities = self.run_streams(images)
        labels, slots = self.labels_and_slots(data_samples)
        auxiliary = self.auxiliary_weight * self.prototype_losses(features, labels, slots)
        fastest = int(auxiliary.argmin())
        is_slow = [modality != fastest for modality in range(STREAMS)]
        return {
            'loss_cls': F.cross_entropy(self.classify(features, present), to_device(labels, features.device)),
            'loss_auxiliary': rebalanced_loss(auxiliary, self.owned_parameters(), reliabilities[-1], is_slow),
        }
