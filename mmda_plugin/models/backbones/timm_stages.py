"""The first stages of a small convolutional network: a student's tower."""

from typing import Any

import torch
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...errors import MMDAError
from ..layers.pooling import mean_and_deviation


def _middle(maps: Tensor) -> Tensor:
    """(N, C, S, S), less a quarter of S on each side."""
    side = maps.shape[-1]
    inner = slice(side // 4, side - side // 4)
    return maps[..., inner, inner]


@MODELS.register_module()
class TimmStages(BaseModule):
    """Maps normalised images (N, 3, S, S) to a tuple of (N, D): each stage's mean and deviation over the image.

    Later stages are dropped, and BatchNorm keeps its published statistics. Nothing is downloaded until
    ``init_weights``, so a checkpoint alone can restore it.

    Args:
        model_name: One of ``timm.list_models(pretrained=True)``.
        stages: How many to keep. Each halves the resolution.
        centre: Also sum up the middle half of each stage's height and width, which is all face. It doubles D.
    """

    def __init__(
        self,
        model_name: str = 'mobilenetv4_conv_small.e2400_r224_in1k',
        stages: int = 4,
        pretrained: bool = True,
        centre: bool = False,
    ) -> None:
        import timm

        super().__init__()
        # timm would fetch and obey the settings of a name such as `hf-hub:...`.
        if ':' in model_name or not timm.is_model(model_name):
            raise MMDAError(f'{model_name!r} is not one of timm.list_models().')
        self.model_name, self.pretrained, self.taps = model_name, pretrained, list(range(stages))
        self.centre = centre
        self.net: Any = self._create(pretrained=False)

    def _create(self, pretrained: bool) -> nn.Module:
        import timm

        net: Any = timm.create_model(self.model_name, pretrained=pretrained)
        if not (hasattr(net, 'prune_intermediate_layers') and 0 < len(self.taps) <= len(net.feature_info)):
            raise MMDAError(f'timm cannot cut {self.model_name} down to {len(self.taps)} stages.')
        net.prune_intermediate_layers(self.taps)
        return net.eval()

    def init_weights(self) -> None:
        if self.pretrained:
            with torch.random.fork_rng(devices=[]):
                self.net.load_state_dict(self._create(pretrained=True).state_dict())
        self.is_init = True

    def train(self, mode: bool = True) -> TimmStages:
        """Statistics of a batch would mix the modalities, and follow the training cameras."""
        return super().train(False)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        if not torch.compiler.is_exporting():
            images = images.contiguous(memory_format=torch.channels_last)
        maps = self.net.forward_intermediates(images, self.taps, stop_early=True, intermediates_only=True)
        if self.centre:
            maps += [_middle(one) for one in maps]
        return (torch.cat([part for one in maps for part in mean_and_deviation(one.float(), (2, 3))], dim=1),)
