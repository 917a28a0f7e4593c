"""A progress bar, for commands that keep MMEngine's log off the screen."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from tqdm import tqdm


@HOOKS.register_module()
class ProgressHook(Hook):
    priority = 'LOWEST'
    bar: tqdm | None = None

    def before_train(self, runner: Runner) -> None:
        self.bar = tqdm(total=runner.max_iters, initial=runner.iter, desc='Training', unit='batch', delay=1)

    def before_test(self, runner: Runner) -> None:
        self.bar = tqdm(total=len(runner.test_dataloader), desc='Testing', unit='batch', delay=1)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if self.bar is not None:
            self.bar.update()

    after_test_iter = after_train_iter

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if self.bar is not None:
            self.bar.set_postfix_str(f'epoch {runner.epoch}, validation EER {metrics["eer"]:.1f}%', refresh=False)

    def after_run(self, runner: Runner) -> None:
        if self.bar is not None:
            self.bar.close()
