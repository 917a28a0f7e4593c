"""Validating and saving a running average of the weights."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from torch import Tensor


def _trained(runner: Runner) -> list[Tensor]:
    return [weights.data for weights in runner.model.parameters() if weights.requires_grad]


@HOOKS.register_module()
class WeightAveragingHook(Hook):
    """Between epochs the model holds the average, so it is what gets calibrated, chosen and saved.

    MMEngine's EMAHook would also copy and average a frozen tower, and swap the thresholds away.

    Args:
        epochs: The average's time constant.
    """

    priority = 'HIGH'

    def __init__(self, epochs: float = 2.0) -> None:
        self.epochs = epochs
        self._other: list[Tensor] = []  # the average within an epoch; the optimiser's weights between epochs

    def _swap(self, runner: Runner) -> None:
        for weights, other in zip(_trained(runner), self._other, strict=True):
            held = weights.clone()
            weights.copy_(other)
            other.copy_(held)

    def before_train_epoch(self, runner: Runner) -> None:
        self._other = self._other or [weights.clone() for weights in _trained(runner)]
        self._swap(runner)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        # Early on it is a plain mean, which soon forgets the untrained start.
        share = 1 / max(1, min(runner.iter + 1, self.epochs * len(runner.train_dataloader)))
        torch._foreach_lerp_(self._other, _trained(runner), share)

    def after_train_epoch(self, runner: Runner) -> None:
        self._swap(runner)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint['unaveraged'] = self._other

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if runner._resume and 'unaveraged' in checkpoint:
            pairs = zip(checkpoint['unaveraged'], _trained(runner), strict=True)
            self._other = [saved.to(weights.device, copy=True) for saved, weights in pairs]
