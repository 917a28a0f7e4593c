"""The FLIP baseline (ICCV 2023), in the image-text form that multimodal papers compare with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ...internals.open_clip import build_text_tower
from ..clip import architecture, load_clip, tokenize
from ..heads.baselines import ZeroShotHead
from .mmda import MMDAClassifier


@MODELS.register_module()
class FLIPHead(ZeroShotHead):
    """Like zero-shot, but it keeps the text tower and trains it.

    Args:
        text_cfg: Changes to the text tower, for a small one with random weights.
    """

    tokens: Tensor

    def __init__(self, in_channels: int, text_cfg: dict[str, Any] | None = None, **prompting: Any) -> None:
        super().__init__(in_channels, **prompting)
        settings = architecture(self.model_name, self.pretrained)[1]
        text_cfg = settings['text_cfg'] | (text_cfg or {})
        self.text = build_text_tower(self.width, text_cfg, settings.get('quick_gelu', False))
        self.register_buffer('tokens', tokenize(self.prompts, self.model_name))

    def init_weights(self) -> None:
        if self.pretrained:
            weights = load_clip(self.model_name, self.pretrained).state_dict()
            self.text.load_state_dict({name: weights[name] for name in self.text.state_dict()})
        super().init_weights()

    def prompt_vectors(self) -> Tensor:
        return self.text(self.tokens) if self.training else self.prompt_embeddings

    def train(self, mode: bool = True) -> FLIPHead:
        if self.training and not mode:
            with torch.no_grad():
                self.prompt_embeddings.copy_(self.prompt_vectors())
        return super().train(mode)


@MODELS.register_module()
class FLIPClassifier(MMDAClassifier):
    """A 1 x 1 convolution mixes the modalities into one image, so a sample has one embedding (B, 1, D)."""

    embeds_separately = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        count = len(self.modalities)
        self.mix = nn.Conv2d(3 * count, 3, kernel_size=1)
        # Starting as the modalities' mean shows CLIP a picture, and not a random mixture.
        self.mix.weight.data = torch.eye(3).repeat(1, count)[..., None, None] / count
        self.mix.bias = nn.Parameter(torch.zeros(3))

    def embed(self, images: Tensor, present: Tensor) -> Tensor:
        return self.encode(self.mix(images.flatten(1, 2)), self.image_sizes[0])[:, None]

    # The prompts' vectors follow the text tower, whose average in training may be what was validated.

    def statistics(self) -> dict[str, np.ndarray]:
        return super().statistics() | {'prompts': self.head.prompt_embeddings.cpu().numpy().copy()}

    def use_statistics(self, statistics: Mapping[str, np.ndarray]) -> None:
        super().use_statistics(statistics)
        if 'prompts' in statistics:
            self.head.prompt_embeddings.copy_(torch.from_numpy(statistics['prompts']))
