"""One optimiser step over several micro-batches, repeatable from any checkpoint."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS, OPTIM_WRAPPERS
from torch import Tensor, nn

from ..errors import MMDAError
from ..hardware import tf32
from ..internals.mmengine import clip_gradients
from ..models import FASModel
from .access import bare_model, by_epoch, unwrapped


def _rows(batch: Any, rows: slice) -> Any:
    return {key: _rows(value, rows) for key, value in batch.items()} if isinstance(batch, dict) else batch[rows]


@OPTIM_WRAPPERS.register_module()
class GlobalBatchOptimWrapper(OptimWrapper):
    """The owner of accumulation: one batch is one step, however many passes it takes. In fp16 it scales the loss."""

    def __init__(
        self, optimizer: torch.optim.Optimizer, accumulative_counts: int = 1, clip_grad: dict | None = None
    ) -> None:
        super().__init__(optimizer, accumulative_counts, clip_grad)
        self._share, self._is_last = 1.0, True  # of the micro-batch in hand
        self._scaler: torch.amp.GradScaler | None = None
        self._scaler_state: dict[str, Any] = {}

    def train_on(
        self, model: Any, batch: Any, sizes: Sequence[int], after_pass: Callable[[int], None] = lambda size: None
    ) -> dict[str, Tensor]:
        """Run ``model.train_step`` on micro-batches of ``sizes``, and return the whole batch's mean losses."""
        means: dict[str, Tensor] = {}
        start, total = 0, sum(sizes)
        for size in sizes:
            self._share, self._is_last = size / total, start + size == total
            for name, value in model.train_step(_rows(batch, slice(start, start + size)), self).items():
                means[name] = means.get(name, 0) + self._share * value.detach()
            start += size
            after_pass(size)
        self._share = 1.0
        return means

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        network = unwrapped(model)
        if self._scaler is None and isinstance(network, FASModel) and network.tower_precision() == 'fp16':
            self._scaler = torch.amp.GradScaler(network.device.type)
            if self._scaler_state:
                self._scaler.load_state_dict(self._scaler_state)
        with super().optim_context(model):
            yield

    def scale_loss(self, loss: Tensor) -> Tensor:
        return super().scale_loss(loss) * self._share

    def should_update(self) -> bool:
        return self._is_last and super().should_update()

    def should_sync(self) -> bool:
        return self._is_last and super().should_sync()

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        loss = self._scaler.scale(loss) if self._scaler else loss
        with tf32(loss.is_cuda):
            if self._is_last:
                super().backward(loss, **kwargs)  # which also counts the batch
            else:
                loss.backward(**kwargs)

    def step(self, **kwargs: Any) -> None:
        if self._scaler is None:
            super().step(**kwargs)
            return
        self._scaler.unscale_(self.optimizer)
        if self.clip_grad_kwargs:
            clip_gradients(self)
        self._scaler.step(self.optimizer, **kwargs)  # skipped if a gradient overflowed
        self._scaler.update()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | ({'loss_scaler': self._scaler.state_dict()} if self._scaler else {})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._scaler, self._scaler_state = None, state_dict.pop('loss_scaler', {})
        super().load_state_dict(state_dict)


@HOOKS.register_module()
class TrainStepHook(Hook):
    """Tells the model of each step, and stops on a non-finite loss.

    It reseeds wherever a run could resume, as checkpoints hold no random state.
    """

    priority = 'HIGH'

    def before_train(self, runner: Runner) -> None:
        if isinstance(model := bare_model(runner), FASModel) and hasattr(runner.optim_wrapper, 'optimizer'):
            runner.optim_wrapper.optimizer.register_step_post_hook(lambda *_: model.after_step())

    def before_train_epoch(self, runner: Runner) -> None:
        seed_everything(runner, runner.epoch)  # for transforms, which run before the first iteration begins

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # Starting loader workers draws a number, and persistent ones start only once.
        if batch_idx == 0 or not by_epoch(runner):
            torch.manual_seed(_seed(runner, runner.epoch if by_epoch(runner) else runner.iter))

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not torch.isfinite(outputs['loss']):
            raise MMDAError(
                f'The loss is {outputs["loss"].item()} in epoch {runner.epoch + 1}, iteration {batch_idx + 1}. '
                f'The checkpoints in {runner.work_dir} are from before that; try a lower learning rate.'
            )


def _seed(runner: Runner, period: int) -> int:
    return int(np.random.SeedSequence([runner.seed or 0, period, runner.rank]).generate_state(1)[0])


def seed_everything(runner: Runner, period: int) -> None:
    seed = _seed(runner, period)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
