"""Cutting the recipe's batch into micro-batches that fit the machine."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import torch
from mmengine.dist import all_gather_object, get_world_size
from mmpretrain.registry import DATA_SAMPLERS
from torch.utils.data import Sampler

from ..errors import MMDAError
from ..hardware import has_bf16
from .sampler import DomainAwareSampler


class MicroBatch(NamedTuple):
    size: int
    weight: float  # its share of the optimiser step's samples on this rank
    ends_step: bool


def fitting_micro_batch() -> int:
    """Samples of three ViT-B/16 images that this device can train on at once."""
    if not torch.cuda.is_available():
        return 8
    gigabytes = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory / 1e9
    sample = 0.25 if has_bf16(torch.device('cuda')) else 0.5
    return max(2, int((0.85 * gigabytes - 3) / sample))


def plan_epoch(samples: int, step: int, limit: int) -> list[MicroBatch]:
    """One rank's epoch as micro-batches of at most ``limit``. The last step may be short, but is never lost."""
    whole, rest = divmod(samples, step)
    steps = [step] * whole + [rest] * bool(rest)
    if rest == 1 and whole:  # alone, that sample would have no partner
        steps[-2:] = [step + 1]
    plan = []
    for size in steps:
        count = math.ceil(size / limit)
        for index in range(count):
            share = size // count + (index < size % count)
            plan.append(MicroBatch(share, share / size, index == count - 1))
    return plan


@DATA_SAMPLERS.register_module()
class GlobalBatchSampler(Sampler):
    """Makes the loader's ``batch_size`` the samples in one optimiser step, over all ranks.

    It yields micro-batches, and ``TrainStepHook`` has their gradients accumulated as ``plan`` says.

    Args:
        micro_batch: The most samples in one pass. By default, what the smallest device holds.
    """

    def __init__(self, sampler: Any, batch_size: int, micro_batch: int | None = None) -> None:
        world_size = get_world_size()
        if batch_size % world_size:
            sizes = ', '.join(str(size) for size in range(1, min(batch_size, 64) + 1) if batch_size % size == 0)
            raise MMDAError(
                f'{world_size} processes cannot share a batch of {batch_size} equally. '
                f'Use {sizes} processes, or change train_dataloader.batch_size.'
            )
        self.sampler = sampler
        limit = micro_batch or min(all_gather_object(fitting_micro_batch()))
        self.plan = plan_epoch(len(sampler), batch_size // world_size, limit)
        if isinstance(sampler, DomainAwareSampler):
            sampler.batch_sizes = [batch.size for batch in self.plan]

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        return (list(islice(indices, batch.size)) for batch in self.plan)
