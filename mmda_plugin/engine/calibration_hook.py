"""Keeping a calibration with the weights that it was made for."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ..decision.calibration import Calibration
from ..errors import MMDAError
from ..runtime.checkpoints.format import calibration_in
from ..runtime.checkpoints.migrations import upgrade
from .access import find_hook


@HOOKS.register_module()
class CalibrationHook(Hook):
    """Takes the calibration from validation or a checkpoint, saves it beside the weights, and drops it as they move."""

    priority = 'HIGHEST'
    calibration: Calibration | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        upgrade(checkpoint)  # a plain Runner opens the file itself
        self.calibration = calibration_in(checkpoint)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self.calibration = None

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self.calibration = getattr(runner.val_loop, 'calibration', None)


def current_calibration(runner: Runner) -> Calibration | None:
    if (hook := find_hook(runner, CalibrationHook)) is None:
        raise MMDAError("Thresholds need default_hooks.calibration=dict(type='CalibrationHook') in the config.")
    return hook.calibration
