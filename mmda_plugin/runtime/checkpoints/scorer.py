"""Scoring with a checkpoint, in PyTorch."""

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor

from ..captures import Pixels
from .loading import Loaded


class CheckpointScorer:
    """Takes over a loaded model, whose weights then stay as they are."""

    def __init__(self, loaded: Loaded) -> None:
        self.model, self.reader, self.calibration = loaded.model, loaded.reader, loaded.calibration
        for module in self.model.modules():
            if getattr(module, 'pair_at_test', False):
                module.pair_at_test = False  # a verdict never depends on other captures
        self._lifetime = ExitStack()
        self._lifetime.enter_context(self.model.scoring(self.calibration))

    def _inputs(self, batch: Pixels) -> tuple[Tensor, Tensor]:
        images = torch.from_numpy(batch.images).to(self.model.device)
        return self.model.data_preprocessor.normalize(images), torch.from_numpy(batch.present)

    @torch.no_grad()
    def __call__(self, batch: Pixels) -> np.ndarray:
        images, present = self._inputs(batch)
        return self.model.score(self.model.embed(images, present), present).cpu().numpy()

    @torch.no_grad()
    def embed_subsets(self, batch: Pixels) -> Tensor:
        return self.model.embed_subsets(*self._inputs(batch))

    @torch.no_grad()
    def score_subset(self, subsets: Tensor, present: np.ndarray) -> np.ndarray:
        """The scores (B,) of ``embed_subsets``'s captures, with only the modalities in ``present`` (B, M)."""
        mask = torch.from_numpy(present)
        return self.model.score(self.model.pick_subset(subsets, mask), mask).cpu().numpy()
