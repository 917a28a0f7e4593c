"""The recipe's batch over all devices, and the micro-batches that fit one."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mmengine.dist import get_world_size
from mmpretrain.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from ..errors import MMDAError
from .sampler import DomainAwareSampler


def plan_steps(samples: int, step: int) -> list[int]:
    """The sizes of one rank's optimiser steps in an epoch. The last may be short, but is never lost."""
    whole, rest = divmod(samples, step)
    if rest == 1 and whole:  # alone, that sample would have no partner
        return [step] * (whole - 1) + [step + 1]
    return [step] * whole + [rest] * bool(rest)


@DATA_SAMPLERS.register_module()
class GlobalBatchSampler(Sampler):
    """Makes the loader's ``batch_size`` the samples in one optimiser step, over all ranks.

    It yields this rank's share of each step, ordered so that every micro-batch of it holds its own partners.

    Args:
        micro_batch: The most samples in one pass. Our training loops default it to what the device holds.
    """

    def __init__(self, sampler: Any, batch_size: int, micro_batch: int | None = None) -> None:
        world_size = get_world_size()
        if batch_size % world_size:
            sizes = ', '.join(str(size) for size in range(1, min(batch_size, 64) + 1) if batch_size % size == 0)
            raise MMDAError(
                f'{world_size} processes cannot share a batch of {batch_size} equally. '
                f'Use {sizes} processes, or change train_dataloader.batch_size.'
            )
        self.sampler, self.global_batch, self.micro_batch = sampler, batch_size, micro_batch
        self.steps = plan_steps(len(sampler), batch_size // world_size)

    def micro_batches(self, step: int) -> list[int]:
        """The sizes, as even as can be, that a step of so many samples is cut into."""
        count = math.ceil(step / (self.micro_batch or step))
        return [step // count + (index < step % count) for index in range(count)]

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[list[int]]:
        if isinstance(self.sampler, DomainAwareSampler):
            indices = self.sampler.order([size for step in self.steps for size in self.micro_batches(step)])
        else:
            indices = iter(self.sampler)
        return (list(islice(indices, step)) for step in self.steps)
