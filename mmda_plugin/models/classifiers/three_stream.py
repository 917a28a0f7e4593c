"""What MMDG and DADM share: three streams through one mostly frozen ViT, and rebalanced prototype losses."""

from collections.abc import Callable
from typing import Any

import torch
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...errors import MMDAError
from ...hardware import to_device
from ..heads.base import labels_of
from ..layers.domain_slots import DomainSlots
from .imagenet import ImageNetClassifier

STREAMS = 3


class ThreeStreamClassifier(ImageNetClassifier):
    """Embeds a capture as its three class tokens (B, 3, W). A method gives an ``exchanges`` module for each block.

    That maps the attention's output and the MLP's input, both (B, 3, L, W), to a term for the block's output and to
    something for its losses. ``owned()`` on it lists each modality's modules.

    Args:
        prototype_loss: For one class of live faces, and one of attacks for each domain.
        auxiliary_weight: Of each modality's own loss.
        max_domains: The most training domains that there is room for.
    """

    def __init__(
        self,
        exchange: Callable[[int], nn.Module],
        prototype_loss: dict[str, Any] | None = None,
        auxiliary_weight: float = 0.3,
        max_domains: int = 16,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if len(self.modalities) != STREAMS:
            raise MMDAError(f'{type(self).__name__} needs three modalities, though captures may lack some.')
        vit, width = self.backbone.vit, self.backbone.width
        vit.requires_grad_(False)
        vit.blocks[-1].requires_grad_(True)
        vit.norm.requires_grad_(True)
        length = 1 + (self.image_sizes[0] // self.backbone.patch_size) ** 2
        self.class_tokens = nn.ParameterList(vit.cls_token.detach()[0].clone() for _ in range(STREAMS))
        self.positions = nn.ParameterList(0.02 * torch.randn(length, width) for _ in range(STREAMS))
        self.exchanges: Any = nn.ModuleList(exchange(width) for _ in vit.blocks)
        self.slots, self.auxiliary_weight = DomainSlots(max_domains), auxiliary_weight
        shape = (STREAMS, 1 + max_domains, width)
        self.prototype_loss = MODELS.build((prototype_loss or dict(type='mmpretrain.PrototypeLoss')) | {'shape': shape})

    def init_weights(self) -> None:
        if not self.is_init:
            super().init_weights()
            with torch.no_grad():
                for token in self.class_tokens:
                    token.copy_(self.backbone.vit.cls_token[0])

    def run_streams(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The class tokens (B, 3, W), and what each block's exchange left for the losses."""
        shape, vit, left = images.shape[:2], self.backbone.vit, []
        tokens = torch.stack(list(self.class_tokens)).expand(shape[0], -1, -1, -1)
        x = torch.cat([tokens, self.backbone.patches(self.resized(images)).unflatten(0, shape)], dim=2)
        x = (x + torch.stack(list(self.positions))).flatten(0, 1)  # (3 B, L, W), fp32 throughout
        with self.autocast():
            for block, exchange in zip(vit.blocks, self.exchanges, strict=True):
                attended = block.attn(block.norm1(x))
                x = x + attended
                normed = block.norm2(x)
                term, for_losses = exchange(attended.unflatten(0, shape), normed.unflatten(0, shape))
                read = slice(1 if block is vit.blocks[-1] else None)  # only the class token leaves the last block
                x = x[:, read] + block.mlp(normed[:, read]) + term.flatten(0, 1)[:, read]
                left.append(for_losses)
        return vit.norm(x[:, 0]).unflatten(0, shape), left

    def embed(self, images: Tensor, present: Tensor) -> Tensor:
        return self.run_streams(images)[0]

    def labels_and_slots(self, data_samples: list[DataSample]) -> tuple[Tensor, Tensor]:
        """Both (B,), on the CPU."""
        domains = [sample.get('domain', '') for sample in data_samples]
        return labels_of(data_samples, torch.device('cpu')), self.slots(domains)

    def prototype_losses(self, features: Tensor, labels: Tensor, slots: Tensor) -> Tensor:
        return self.prototype_loss(features, to_device(torch.where(labels == 1, 0, 1 + slots), features.device))

    def owned_parameters(self) -> list[list[nn.Parameter]]:
        """Each modality's. The rest, such as the last block, learn from the main loss alone."""
        owned = [list(pair) for pair in zip(self.class_tokens, self.positions, strict=True)]
        for exchange in self.exchanges:
            for group, modules in zip(owned, exchange.owned(), strict=True):
                group.extend(parameter for module in modules for parameter in module.parameters())
        return owned
