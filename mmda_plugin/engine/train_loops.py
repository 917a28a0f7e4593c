"""MMEngine's training loops, with an iteration that is one optimiser step on any device."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import timedelta
from itertools import count, islice
from typing import Any

import torch
from mmengine.dist import all_gather_object
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner
from mmpretrain.registry import LOOPS

from ..datasets.batches import GlobalBatchSampler
from ..errors import MMDAError
from ..hardware import describe_device
from ..internals.mmengine import count_iteration
from ..models import FASModel
from .access import bare_model
from .embeddings import loader_to_use
from .settings import has_global_batch
from .train_step import GlobalBatchOptimWrapper, seed_everything

_FULL_SAMPLE = 3 * 224**2  # pixels


def fitting_micro_batch(model: Any) -> int:
    """The samples that the model's device can train on at once, if its tower is as large as ViT-B/16."""
    is_ours = isinstance(model, FASModel)
    # Below a sixth, the images themselves would outweigh the tower's activations.
    load = max(sum(size**2 for size in model.image_sizes) / _FULL_SAMPLE, 1 / 6) if is_ours else 1
    device = next(model.parameters()).device
    if device.type != 'cuda':
        return max(2, int(8 / load))
    spare_gigabytes = 0.85 * torch.cuda.get_device_properties(device).total_memory / 1e9 - 3
    sample_gigabytes = 0.25 if is_ours and model.tower_precision() != 'fp32' else 0.5
    return max(2, int(spare_gigabytes / sample_gigabytes / load))


class _Pace:
    """Says the time left after two passes, and then whenever one step keeps the usual log quiet for a minute."""

    def __init__(self, logger: Any, samples: int) -> None:
        self.logger, self.left = logger, samples
        self.began: float | None = None
        self.timed, self.due = 0, 0.0

    def after_pass(self, size: int) -> None:
        now = time.monotonic()
        self.left -= size
        if self.began is None:  # the first pass warms up
            self.began = now
            return
        self.timed += size
        if now >= self.due:
            rate = self.timed / max(now - self.began, 1e-9)
            left = timedelta(seconds=round(max(self.left, 0) / rate))
            self.logger.info(f'{rate:.1f} samples a second on each process: about {left} of training left.')
            self.due = now + 60

    def after_step(self) -> None:
        if self.timed:
            self.due = time.monotonic() + 60


class _WholeSteps:
    """What both loops add to MMEngine's."""

    runner: Runner
    dataloader: Any
    iter: int
    max_iters: int

    def __init__(self, runner: Runner, dataloader: Any, **settings: Any) -> None:
        if has_global_batch(dataloader) and not dataloader['batch_sampler'].get('micro_batch'):
            fitting = min(all_gather_object(fitting_micro_batch(bare_model(runner))))
            dataloader = {**dataloader, 'batch_sampler': {**dataloader['batch_sampler'], 'micro_batch': fitting}}
        super().__init__(runner, dataloader, **settings)  # type: ignore[call-arg]

    def run(self) -> torch.nn.Module:
        model, batches = bare_model(self.runner), getattr(self.dataloader, 'batch_sampler', None)
        if isinstance(self.dataloader, list) and len(self.dataloader) == 1:  # as MMPretrain's vis_scheduler guesses
            raise MMDAError('vis_scheduler cannot count the steps in an epoch of ours. Give it --dataset-size.')
        if isinstance(batches, GlobalBatchSampler):
            if not isinstance(self.runner.optim_wrapper, GlobalBatchOptimWrapper):
                raise MMDAError('GlobalBatchSampler needs optim_wrapper.type=GlobalBatchOptimWrapper.')
            self._announce(model, batches)
            samples = (self.max_iters - self.iter) * sum(batches.steps) // len(batches)
            self._pace = _Pace(self.runner.logger, samples)
        is_frozen = isinstance(model, FASModel) and model.is_tower_frozen()
        with model.fixed_tower() if is_frozen else nullcontext():
            self.dataloader = loader_to_use(self.runner, self.dataloader, training=True)
            return super().run()  # type: ignore[misc]

    def _announce(self, model: Any, batches: GlobalBatchSampler) -> None:
        device = describe_device(next(model.parameters()).device)
        precision = model.tower_precision() if isinstance(model, FASModel) else 'fp32'
        processes = f' with {self.runner.world_size} processes' if self.runner.world_size > 1 else ''
        self.runner.logger.info(
            f'Training on {device}{processes}, in {precision}. A step is {batches.global_batch} samples, '
            f'in micro-batches of {batches.micro_batches(batches.steps[0])[0]}.'
        )

    def _iterate(self, index: int, batch: Any) -> None:
        runner, batches = self.runner, getattr(self.dataloader, 'batch_sampler', None)
        runner.call_hook('before_train_iter', batch_idx=index, data_batch=batch)
        if isinstance(batches, GlobalBatchSampler):
            sizes = batches.micro_batches(len(batch['inputs']))
            outputs = runner.optim_wrapper.train_on(runner.model, batch, sizes, self._pace.after_pass)
            self._pace.after_step()
        else:
            outputs = runner.model.train_step(batch, optim_wrapper=runner.optim_wrapper)
        runner.call_hook('after_train_iter', batch_idx=index, data_batch=batch, outputs=outputs)
        count_iteration(self)


@LOOPS.register_module()
class GlobalBatchEpochLoop(_WholeSteps, EpochBasedTrainLoop):
    def run_iter(self, idx: int, data_batch: Any) -> None:
        self._iterate(idx, data_batch)


class _Resumed:
    """Batches that already start at the right place, for a loop that first skips those it has ``done``."""

    def __init__(self, batches: Iterator[Any], done: int) -> None:
        self.batches, self.to_skip = batches, done

    def skip_iter(self, skipped: int) -> None:
        """How the onedl fork skips. MMEngine calls ``next``."""
        self.to_skip -= skipped

    def __next__(self) -> Any:
        if self.to_skip:
            self.to_skip -= 1
            return None
        return next(self.batches)


@LOOPS.register_module()
class GlobalBatchIterLoop(_WholeSteps, IterBasedTrainLoop):
    def run(self) -> torch.nn.Module:
        self.dataloader_iterator = _Resumed(self._endless(), self.iter)
        return super().run()

    def _endless(self) -> Iterator[Any]:
        """MMEngine's own sleeps between epochs, and to resume reads every batch that was trained on."""
        first, done = divmod(self.iter, len(self.dataloader))
        sampler: Any = getattr(self.dataloader.batch_sampler, 'sampler', None)
        for epoch in count(first):
            seed_everything(self.runner, epoch)
            if hasattr(sampler, 'set_epoch'):
                sampler.set_epoch(epoch)
            yield from islice(self.dataloader, done if epoch == first else 0, None)

    def run_iter(self, data_batch: Any) -> None:
        self._iterate(self.iter, data_batch)
