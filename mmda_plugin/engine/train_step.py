"""One optimiser step over several micro-batches, repeatable from any epoch."""

from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS, OPTIM_WRAPPERS
from torch import Tensor

from ..datasets.batches import GlobalBatchSampler, MicroBatch
from ..errors import MMDAError


@OPTIM_WRAPPERS.register_module()
class GlobalBatchOptimWrapper(OptimWrapper):
    """Accumulates as ``GlobalBatchSampler`` planned, so no gradient is pending when an epoch ends."""

    micro_batch = MicroBatch(size=0, weight=1.0, ends_step=True)

    def __init__(self, optimizer: torch.optim.Optimizer, clip_grad: dict | None = None) -> None:
        super().__init__(optimizer, clip_grad=clip_grad)

    def scale_loss(self, loss: Tensor) -> Tensor:
        return loss * self.micro_batch.weight

    def should_update(self) -> bool:
        return self.micro_batch.ends_step

    def should_sync(self) -> bool:
        return self.micro_batch.ends_step


@HOOKS.register_module()
class TrainStepHook(Hook):
    """Reseeds each epoch, passes the micro-batch plan to the optimiser, and stops on a non-finite loss."""

    priority = 'HIGH'

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # Not before the epoch: starting loader workers draws a number, and persistent ones start only once.
        if batch_idx == 0:
            seeds = np.random.SeedSequence([runner.seed or 0, runner.epoch, runner.rank])
            torch.manual_seed(int(seeds.generate_state(1)[0]))
        batches = runner.train_dataloader.batch_sampler
        if isinstance(batches, GlobalBatchSampler):
            if not isinstance(runner.optim_wrapper, GlobalBatchOptimWrapper):
                raise MMDAError(
                    'GlobalBatchSampler needs GlobalBatchOptimWrapper. If --amp replaced it, leave that out: '
                    'the model already uses bf16 where the hardware has it.'
                )
            runner.optim_wrapper.micro_batch = batches.plan[batch_idx]

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not torch.isfinite(outputs['loss']):
            raise MMDAError(
                f'The loss is {outputs["loss"].item()} in epoch {runner.epoch + 1}, iteration {batch_idx + 1}. '
                f'The checkpoints in {runner.work_dir} are from before that; try a lower learning rate.'
            )
