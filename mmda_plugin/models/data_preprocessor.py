"""From the loader's uint8 batch to the model's input, on the device."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ..datasets.layout import MODALITIES
from ..hardware import to_device
from .clip import MEAN, STD


@MODELS.register_module()
class FASDataPreprocessor(BaseDataPreprocessor):
    """Augments and normalises images (B, M, 3, S, S). Of stored views (B, V, M, D), it picks one at random.

    Args:
        mean, std: For levels in 0..1; CLIP's by default.
        augments: Modules applied in training to levels in 0..255.
        drop_modalities: The chance that training hides each modality of a capture, or a chance for each by its name.
            One always stays.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        mean: Sequence[float] = MEAN,
        std: Sequence[float] = STD,
        augments: Sequence[dict] = (),
        drop_modalities: float | Mapping[str, float] = 0.0,
        modalities: Sequence[str] = MODALITIES,
    ) -> None:
        super().__init__()
        self.register_buffer('mean', 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer('std', 255 * torch.tensor(std).view(3, 1, 1))
        self.augment_settings, self.modalities = list(augments), modalities
        chances = (
            drop_modalities if isinstance(drop_modalities, Mapping) else dict.fromkeys(modalities, drop_modalities)
        )
        self.drop_chances = [float(chances.get(name, 0)) for name in modalities]
        self.augments = nn.ModuleList(MODELS.build(augment) for augment in augments)

    def augment(self, images: Tensor) -> Tensor:
        for augment in self.augments:
            images = augment(images, self.modalities)
        return images

    def normalize(self, images: Tensor) -> Tensor:
        """Levels in 0..255 (..., 3, S, S) to fp32."""
        return (images - self.mean).div_(self.std)

    def blacken(self, images: Tensor, present: Tensor) -> Tensor:
        """Normalised images (B, M, 3, S, S), with black for the modalities that ``present`` (B, M) does not mark."""
        if present.all():
            return images
        return images.where(to_device(present, images.device)[..., None, None, None], -self.mean / self.std)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        inputs, present = data['inputs'], data['present']
        if not isinstance(inputs, Tensor):  # MMEngine's default collation leaves lists
            inputs, present = torch.stack(inputs), torch.stack(present)
        if inputs.ndim == 4:
            count, views = inputs.shape[:2]
            inputs = inputs[torch.arange(count), torch.randint(views, (count,)) if views > 1 else 0]
        if training and any(self.drop_chances):
            luck = (torch.rand(present.shape) - torch.tensor(self.drop_chances)).masked_fill(~present, -2)
            present = present & (luck >= luck.amax(dim=1, keepdim=True).clamp(max=0))
        inputs = to_device(inputs, self.device)
        if inputs.ndim == 5:
            inputs = self.blacken(self.normalize(self.augment(inputs) if training else inputs), present)
        labels = torch.tensor([sample.label for sample in data['data_samples']], dtype=torch.long)
        for sample, label in zip(data['data_samples'], to_device(labels, self.device)[:, None], strict=True):
            sample.set_gt_label(label)
        # `present` stays on the CPU, where branching on it does not stall the device.
        return dict(inputs=inputs, present=present, data_samples=data['data_samples'])
