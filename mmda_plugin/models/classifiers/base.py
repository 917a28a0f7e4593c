"""The interface between an anti-spoofing network and everything that trains, calibrates or deploys it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmpretrain.models.classifiers import BaseClassifier
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...datasets.domains import number_domains
from ...datasets.layout import MODALITIES, as_names
from ...decision.calibration import Calibration
from ...decision.subsets import subset_ids, subset_masks
from ...errors import MMDAError, choose_names, require_choice
from ...hardware import DTYPES, PRECISIONS, native_precisions, tf32, to_device
from ...runtime.images import MAX_MARGIN
from ..heads.base import labels_of

MAX_MODALITIES = 6


class FASModel(BaseClassifier):
    """Maps normalised images (B, M, 3, S, S) to scores and losses. It holds no threshold.

    A method gives ``embed`` and ``classify``, and ``losses`` if cross-entropy will not do. Throughout,
    ``present`` (B, M) is on the CPU and marks the modalities that each capture has; the others are black.

    Args:
        precision: Of the tower: ``bf16``, ``fp16``, ``fp32``, or ``auto`` for the best that the hardware has.
        crop_margin: How many times as wide and high as a face's box its images are cut.
        guarded: The modalities that must show a face for a capture to get a verdict. By default, all.
    """

    # Set it if `embed` gives a vector for each modality (B, M, D), and also takes those in place of images.
    # One pass of the tower then serves every subset of modalities.
    embeds_separately = False

    def __init__(
        self,
        modalities: Sequence[str] = MODALITIES,
        precision: str = 'auto',
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
        crop_margin: float = 1,
        guarded: Sequence[str] | None = None,
    ) -> None:
        names = as_names(modalities)
        if not 0 < len(set(names)) == len(names) <= MAX_MODALITIES:
            raise MMDAError(f'modalities must be 1 to {MAX_MODALITIES} different names, not {names}.')
        if not 1 <= crop_margin <= MAX_MARGIN:
            raise MMDAError(f'crop_margin must be from 1 to {MAX_MARGIN}, not {crop_margin}.')
        preprocessor = dict(type='mmpretrain.FASDataPreprocessor', modalities=names) | (data_preprocessor or {})
        super().__init__(init_cfg=init_cfg, data_preprocessor=preprocessor)
        self.modalities, self.crop_margin = names, crop_margin
        self.guarded = names if guarded is None else choose_names('guarded', guarded, names)
        self.image_sizes = [224] * len(names)  # what the tower sees, by which micro-batches are sized
        self.precision = require_choice('precision', precision, PRECISIONS)
        self._correction: Tensor | None = None  # inside `scoring` only

    @abstractmethod
    def embed(self, images: Tensor, present: Tensor) -> Tensor:
        """The costly part, to one fp32 tensor (B, ...). Run the tower inside ``self.autocast()``."""

    @abstractmethod
    def classify(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        """The cheap part, to the logits (B, 2) of attack and live. Captures of one domain share a number (B,)."""

    def losses(
        self, embedded: Tensor, present: Tensor, domains: Tensor, data_samples: list[DataSample]
    ) -> dict[str, Tensor]:
        logits = self.classify(embedded, present, domains)
        return {'loss_cls': F.cross_entropy(logits, labels_of(data_samples, logits.device))}

    def training_losses(self, images: Tensor, present: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        """For a method whose losses need more of its tower than the embedding. Validation still logs ``losses``."""
        return self.losses(self.embed(images, present), present, self.domains_of(data_samples), data_samples)

    def after_step(self) -> None:
        """Called after each step of the optimiser."""

    def spatial_layers(self) -> list[nn.Module]:
        """Where heat maps are read: layers that give a feature map, or a class token and a grid of patches."""
        spatial = [part for part in self.modules() if isinstance(part, nn.Conv2d) and part.kernel_size != (1, 1)]
        return [*spatial[-1:]]

    # A method whose scores rest on statistics of the validation data, as MD2A's do, also gives these three.

    def estimate_statistics(self, embedded: Tensor, present: Tensor, subset: int) -> None:
        """Learn from captures that all have this subset of modalities."""

    def statistics(self) -> dict[str, np.ndarray]:
        return {}

    def use_statistics(self, statistics: Mapping[str, np.ndarray]) -> None:
        """The reverse of ``statistics``."""

    def fixed_tower(self, weight_dtype: torch.dtype | None = None) -> AbstractContextManager:
        """A block in which the caller leaves the tower's weights alone, so that work on them may be kept.

        A tower that can should round them to ``weight_dtype`` there.
        """
        return nullcontext()

    def with_tower_gradients(self) -> AbstractContextManager:
        """A block in which gradients pass even through a frozen tower."""
        return nullcontext()

    def is_tower_frozen(self) -> bool:
        return False

    # The rest is the same for every method.

    @property
    def device(self) -> torch.device:
        return self.data_preprocessor.device

    def tower_precision(self) -> str:
        return native_precisions(self.device)[0] if self.precision == 'auto' else self.precision

    @contextmanager
    def autocast(self) -> Iterator[None]:
        precision = self.tower_precision()
        reduced = precision != 'fp32'
        cast = torch.autocast(self.device.type, DTYPES[precision]) if reduced else nullcontext()
        # Scores asked for in fp32 stay exact, to agree with a CPU's and an export's.
        with cast, tf32(self.device.type == 'cuda' and (reduced or self.training)):
            yield

    @contextmanager
    def scoring(self, calibration: Calibration | None = None) -> Iterator[None]:
        """A block for scoring with fixed weights, as they scored when ``calibration`` was made."""
        setting, calibrated_in = self.precision, (calibration.precision if calibration else None) or ''
        if calibrated_in and setting == 'auto':
            # Where the hardware lacks that precision, fp32 is the nearest to any other.
            self.precision = calibrated_in if calibrated_in in native_precisions(self.device) else 'fp32'
        # Rounding the weights shifts all scores one way, and the thresholds were found with that shift.
        rounds = calibrated_in in ('bf16', 'fp16') and self.tower_precision() == 'fp32'
        outer, correction = self._correction, calibration.statistics.get('correction') if calibration else None
        self._correction = None if correction is None else torch.from_numpy(correction).to(self.device)
        self.eval()
        try:
            with self.fixed_tower(DTYPES[calibrated_in] if rounds else None):
                if calibration:
                    self.use_statistics(calibration.statistics)
                yield
        finally:
            self.precision, self._correction = setting, outer

    def embed_subsets(self, images: Tensor, present: Tensor) -> Tensor:
        """One tensor (B, ...) from which ``pick_subset`` gives the embedding of any subset of what is present."""
        if self.embeds_separately:
            return self.embed(images, present)
        embedded = [
            self.embed(self.data_preprocessor.blacken(images, shown), shown) for shown in self.shown_subsets(present)
        ]
        return torch.stack(embedded, dim=1)

    def shown_subsets(self, present: Tensor) -> list[Tensor]:
        """``present`` cut down to each subset. A capture that lacks one is never asked for it, and keeps its own."""
        masks = torch.tensor(subset_masks(len(self.modalities)))
        return [torch.where((present >= mask).all(dim=1, keepdim=True), mask, present) for mask in masks]

    def pick_subset(self, subsets: Tensor, present: Tensor) -> Tensor:
        if self.embeds_separately:
            return self.embed(subsets, present)
        return subsets[torch.arange(len(subsets)), subset_ids(present)]

    def corrected_logits(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        """Of attack and live (B, 2), with any correction that calibration fitted to a camera.

        A subset's correction (2 + F,) is a slope for the log odds, a bias, and a weight for each of the F features.
        """
        logits = self.classify(embedded, present, domains).float()
        if self._correction is not None:
            rows = self._correction[to_device(subset_ids(present), self.device)]
            odds = (
                rows[:, 0] * (logits[:, 1] - logits[:, 0]) + rows[:, 1] + (rows[:, 2:] * embedded.flatten(1)).sum(dim=1)
            )
            logits = torch.stack([torch.zeros_like(odds), odds], dim=1)
        return logits

    def probabilities(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        return self.corrected_logits(embedded, present, domains).softmax(dim=-1)

    def score(self, embedded: Tensor, present: Tensor, domains: Tensor | None = None) -> Tensor:
        """The probability of live (B,)."""
        return self.probabilities(embedded, present, domains)[:, 1]

    def domains_of(self, data_samples: Sequence[DataSample]) -> Tensor:
        numbers = number_domains(sample.get('domain', '') for sample in data_samples)
        return to_device(torch.from_numpy(numbers), self.device)

    def annotate(self, embedded: Tensor, present: Tensor, data_samples: list[DataSample]) -> list[DataSample]:
        """Give each sample its ``pred_score`` (2,)."""
        scores = self.probabilities(embedded, present, self.domains_of(data_samples)).cpu()
        for sample, score in zip(data_samples, scores, strict=True):
            sample.set_pred_score(score)
        return data_samples

    def features(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, ...]:
        return (embedded,)

    def extract_feat(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """MMPretrain's tools give one image (B, 3, S, S), which then stands for every modality."""
        if inputs.ndim == 4:
            inputs = inputs[:, None].repeat(1, len(self.modalities), 1, 1, 1)
        present = torch.ones(inputs.shape[:2], dtype=torch.bool)
        return self.features(self.embed(inputs, present), present)

    def forward(
        self,
        inputs: Tensor,
        data_samples: list[DataSample] | None = None,
        mode: str = 'tensor',
        present: Tensor | None = None,
    ) -> Any:
        """``tensor`` gives logits (B, 2), ``loss`` the named losses, and ``predict`` scored data samples."""
        require_choice('mode', mode, ('tensor', 'loss', 'predict'))
        # DistributedDataParallel moves every argument to the GPU.
        present = torch.ones(inputs.shape[:2], dtype=torch.bool) if present is None else present.cpu()
        samples = data_samples or [DataSample() for _ in range(len(inputs))]
        if mode == 'loss':
            return self.training_losses(inputs, present, samples)
        embedded = self.embed(inputs, present)
        if mode == 'predict':
            return self.annotate(embedded, present, samples)
        return self.classify(embedded, present, self.domains_of(samples))
