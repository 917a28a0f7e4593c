"""The DADM baseline (ICCV 2025)."""

from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...hardware import to_device
from ..heads.domain_heads import DomainHeads
from ..layers.adapters import AdapterExit, down_projection, quick_gelu
from ..layers.mim import MutualInformationMask
from ..losses.dadm import angle_loss, mutual_information_loss
from ..losses.regrad import rebalanced_loss
from .three_stream import STREAMS, ThreeStreamClassifier

_PAIRS = ((0, 1), (0, 2), (1, 2))


class MaskedExchange(nn.Module):
    """A block's mask for each pair, and adapter for each modality. It leaves the MI tokens (B, 3 pairs, 2, W)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pairs: Any = nn.ModuleList(MutualInformationMask(width) for _ in _PAIRS)
        self.downs: Any = nn.ModuleList(down_projection(width) for _ in range(STREAMS))
        self.exits = nn.ModuleList(AdapterExit(width, theta=0.7, dropout=0.1) for _ in range(STREAMS))

    def forward(self, attended: Tensor, normed: Tensor) -> tuple[Tensor, Tensor]:
        streams, tokens = attended.unbind(dim=1), []
        narrow = [down.bias for down in self.downs]
        for mask, pair in zip(self.pairs, _PAIRS, strict=True):
            fused, information = mask(
                torch.cat([streams[m] for m in pair], dim=-1), [self.downs[m].weight for m in pair]
            )
            for modality, part in zip(pair, fused, strict=True):
                narrow[modality] = narrow[modality] + part / 2
            tokens.append(information)
        terms = [leave(quick_gelu(x)) for leave, x in zip(self.exits, narrow, strict=True)]
        return torch.stack(terms, dim=1), torch.stack(tokens, dim=1)

    def owned(self) -> list[list[nn.Module]]:
        """A pair's convolutions are its second modality's."""
        owned = [[down, leave] for down, leave in zip(self.downs, self.exits, strict=True)]
        for mask, (_, second) in zip(self.pairs, _PAIRS, strict=True):
            owned[second] += [mask.joint, mask.masks]
        return owned


def _mean_by_modality(tokens: Tensor) -> Tensor:
    """MI tokens (blocks, B, 3 pairs, 2, W) to (3,)."""
    means, sides = tokens.mean(dim=(0, 1, 4)), to_device(torch.tensor(_PAIRS), tokens.device)
    return torch.stack([(means * (sides == modality)).sum() / 2 for modality in range(STREAMS)])


@MODELS.register_module()
class DADMClassifier(ThreeStreamClassifier):
    """Mutual-information masks and a head for each domain. ``ThreeStreamClassifier`` has the other arguments.

    Args:
        angle_weight: Of the angle loss, in the main loss.
        information_weight: Of a pair's MI loss, beside a modality's prototype loss.
    """

    def __init__(self, angle_weight: float = 0.2, information_weight: float = 0.5, **settings: Any) -> None:
        super().__init__(MaskedExchange, **settings)
        self.angle_weight, self.information_weight = angle_weight, information_weight
        self.heads = DomainHeads(len(self.slots.owners), STREAMS * self.backbone.width)

    def classify(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        return self.heads(embedded.flatten(1), self.slots.taken)

    def training_losses(self, images: Tensor, present: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        features, blocks = self.run_streams(images)
        labels, slots = self.labels_and_slots(data_samples)
        information = torch.stack(
            [mutual_information_loss(*pair.unbind(dim=1)) for block in blocks for pair in block.unbind(dim=1)]
        )
        by_pair = information.view(len(blocks), len(_PAIRS)).sum(dim=0)
        auxiliary = self.prototype_losses(features, labels, slots) + self.information_weight * by_pair

        weights = _mean_by_modality(torch.stack(blocks).detach())
        largest = int(weights.argmax())
        is_slow = [modality == largest for modality in range(STREAMS)]

        logits = self.heads.own_logits(features.flatten(1), to_device(slots, features.device))
        return {
            'loss_cls': F.cross_entropy(logits, to_device(labels, features.device)),
            'loss_angle': self.angle_weight * angle_loss(features, labels, slots),
            'loss_auxiliary': rebalanced_loss(
                self.auxiliary_weight * auxiliary, self.owned_parameters(), weights, is_slow
            ),
        }

    def after_step(self) -> None:
        self.heads.pull_together(self.slots.taken)
