"""A sampler that gives every sample a same-domain partner in its batch."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from mmengine.dist import get_dist_info, sync_random_seed
from mmpretrain.registry import DATA_SAMPLERS
from numpy.random import Generator
from torch.utils.data import ConcatDataset, Sampler

from .domains import domain_names, number_domains


def _labels(dataset: Any) -> np.ndarray:
    if isinstance(dataset, ConcatDataset):
        return np.concatenate([_labels(part) for part in dataset.datasets])
    return dataset.get_gt_labels()


def deal(queues: Sequence[list[int]], sizes: Sequence[int], rng: Generator, evenly: bool) -> list[list[int]]:
    """Cut each domain's queue into pairs and triples, and fill batches of ``sizes`` with whole ones.

    ``evenly`` takes the domains in turn, not at random. Where whole groups cannot fit, as when a
    batch of four meets a domain of odd size, the few samples concerned are poured in singly.
    """
    queues = [list(queue) for queue in queues]

    def take(queue: list[int], count: int) -> list[int]:
        return [queue.pop() for _ in range(min(count, len(queue)))]

    triples = [take(queue, 3) for queue in queues if len(queue) % 2]
    odd_batches = [batch for batch, size in enumerate(sizes) if size % 2 and size > 1]
    while len(triples) < len(odd_batches):
        weights = np.array([len(queue) * (len(queue) >= 6) for queue in queues])
        if not weights.any():
            break
        queue = queues[rng.choice(len(queues), p=weights / weights.sum())]
        triples += [take(queue, 3), take(queue, 3)]
    triples = [triples[index] for index in rng.permutation(len(triples))]

    batches: list[list[int]] = [[] for _ in sizes]
    for batch in odd_batches[: len(triples)]:
        batches[batch] += triples.pop()
    for batch in rng.permutation(len(sizes)).tolist():
        while len(triples) > 1 and sizes[batch] - len(batches[batch]) >= 6:
            batches[batch] += triples.pop() + triples.pop()

    pairs = [np.array(queue, np.int64).reshape(-1, 2) for queue in queues]
    turns = np.concatenate([np.arange(len(domain)) for domain in pairs])
    order = np.argsort(turns, kind='stable') if evenly else rng.permutation(len(turns))
    rest = chain(np.concatenate(pairs)[order].ravel().tolist(), *triples)
    # Batches with an odd gap go last, or they would split every pair after them.
    for batch in sorted(range(len(sizes)), key=lambda batch: (sizes[batch] - len(batches[batch])) % 2):
        batches[batch] += islice(rest, sizes[batch] - len(batches[batch]))
    return batches


@DATA_SAMPLERS.register_module()
class DomainAwareSampler(Sampler):
    """Visits each sample once an epoch, in batches where no sample is alone of its domain.

    Args:
        batch_size: The loader's; not needed under ``GlobalBatchSampler``. Without it, samples come in
            pairs, which suits any even batch but for one sample from each domain of odd size.
        balance: Draw every domain, and every class within it, equally often.
        epoch_size: With ``balance``, the draws in an epoch. Defaults to the dataset's size.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        balance: bool = False,
        epoch_size: int | None = None,
        seed: int | None = None,
    ) -> None:
        if epoch_size and not balance:
            raise ValueError('epoch_size needs balance=True; otherwise an epoch is one visit to each sample.')
        self.rank, self.world_size = get_dist_info()
        self.seed = sync_random_seed() if seed is None else seed
        self.epoch = 0
        domains = number_domains(domain_names(dataset))
        self.members = [np.flatnonzero(domains == domain) for domain in np.unique(domains)]
        self.labels = _labels(dataset) if balance else None
        self.size = math.ceil((epoch_size or len(dataset)) / self.world_size)
        whole, rest = divmod(self.size, batch_size or 2)
        self.batch_sizes = [batch_size or 2] * whole + [rest] * bool(rest)

    def __len__(self) -> int:
        return self.size

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        return self.order(self.batch_sizes)

    def order(self, batch_sizes: Sequence[int]) -> Iterator[int]:
        """This rank's epoch, to be cut into batches of these sizes."""
        rng = np.random.default_rng([self.seed, self.epoch])
        sizes = [size for size in batch_sizes for _ in range(self.world_size)]
        batches = deal(self._queues(rng), sizes, rng, evenly=self.labels is not None)
        return chain.from_iterable(batches[self.rank :: self.world_size])

    def _queues(self, rng: Generator) -> list[list[int]]:
        total = self.size * self.world_size
        if self.labels is None:
            queues = [rng.permutation(members) for members in self.members]
            padded = int(np.argmax([len(queue) for queue in queues]))
            queues[padded] = np.resize(queues[padded], len(queues[padded]) + total - sum(map(len, queues)))
            return [queue.tolist() for queue in queues]
        queues = []
        for members, share in zip(self.members, np.array_split(np.arange(total), len(self.members)), strict=True):
            classes = [members[self.labels[members] == label] for label in np.unique(self.labels[members])]
            draws = [np.resize(rng.permutation(rows), math.ceil(len(share) / len(classes))) for rows in classes]
            queues.append(np.stack(draws, axis=1).ravel()[: len(share)])
        return [queue.tolist() for queue in queues]
