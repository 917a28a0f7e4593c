from collections import Counter

import numpy as np
import pytest
from torch.utils.data import ConcatDataset

from mmda_plugin.datasets import batches, sampler
from mmda_plugin.datasets.batches import GlobalBatchSampler, plan_steps
from mmda_plugin.datasets.sampler import DomainAwareSampler
from mmda_plugin.errors import MMDAError


class Rows:
    def __init__(self, sizes):
        self.domain_ids = np.repeat(np.arange(len(sizes)), sizes)

    def __len__(self):
        return len(self.domain_ids)

    def domain_names(self):
        return self.domain_ids.tolist()

    def get_gt_labels(self):
        return (np.arange(len(self)) % 5 == 0).astype(int)


@pytest.fixture
def as_rank(monkeypatch):
    def become(rank, world_size):
        monkeypatch.setattr(sampler, 'get_dist_info', lambda: (rank, world_size))
        monkeypatch.setattr(batches, 'get_world_size', lambda: world_size)

    return become


@pytest.mark.parametrize('seed', range(60))
def test_each_sample_comes_once_with_a_partner(as_rank, seed):
    rng = np.random.default_rng(seed)
    rows = Rows(rng.integers(40, 200, rng.integers(1, 5)))
    world_size, step, micro = rng.integers(1, 4), rng.choice([8, 24, 27, 48]), rng.choice([8, 9, 12, 27])
    ranks = []
    for rank in range(world_size):
        as_rank(rank, world_size)
        steps = GlobalBatchSampler(DomainAwareSampler(rows, seed=seed), step * world_size, micro)
        cuts = [np.split(np.array(batch), np.cumsum(steps.micro_batches(len(batch)))[:-1]) for batch in steps]
        ranks.append([part.tolist() for cut in cuts for part in cut])
    assert len({tuple(map(len, rank)) for rank in ranks}) == 1
    seen = [index for rank in ranks for batch in rank for index in batch]
    assert set(seen) == set(range(len(rows)))
    assert len(seen) - len(rows) < world_size
    for batch in (batch for rank in ranks for batch in rank):
        assert len(batch) <= micro
        assert min(Counter(rows.domain_ids[list(set(batch))]).values()) >= 2 or len(set(batch)) < len(batch)


@pytest.mark.parametrize('sizes', [(1,), (1, 1, 1), (2, 3), (1, 8), (3, 3, 3)])
@pytest.mark.parametrize('batch_size', [None, 1, 2, 3, 4])
def test_nothing_is_lost_where_partners_are_impossible(sizes, batch_size):
    assert sorted(DomainAwareSampler(Rows(sizes), batch_size, seed=0)) == list(range(sum(sizes)))


def test_order_follows_seed_and_epoch():
    def order(seed, epoch):
        shuffler = DomainAwareSampler(Rows((20, 30)), 8, seed=seed)
        shuffler.set_epoch(epoch)
        return tuple(shuffler)

    assert order(1, 0) == order(1, 0)
    assert len({order(0, 0), order(0, 1), order(1, 0)}) == 3


def test_parts_of_a_concatenation_are_domains():
    order = np.array(list(DomainAwareSampler(ConcatDataset([range(21), range(27)]), 8, seed=0)))
    assert all((batch < 21).sum() not in (1, 7) for batch in order.reshape(-1, 8))


def test_balance_gives_each_step_three_of_each_class_from_each_domain():
    rows = Rows((20, 300, 55))
    order = np.array(list(DomainAwareSampler(rows, 18, balance=True, epoch_size=180, seed=0)))
    for batch in order.reshape(10, 18):
        assert list(Counter(2 * rows.domain_ids[batch] + rows.get_gt_labels()[batch]).values()) == [3] * 6


@pytest.mark.parametrize('limit', [8, 69, 258])
def test_steps_are_the_papers_batch_on_any_device(limit):
    steps = GlobalBatchSampler(range(7585), 576, limit)
    assert list(map(len, steps)) == plan_steps(7585, 576) == [576] * 13 + [97]
    assert sum(steps.micro_batches(576)) == 576
    assert limit / 2 < min(steps.micro_batches(576)) <= max(steps.micro_batches(576)) <= limit


def test_a_world_that_cannot_share_the_batch_is_told(as_rank):
    as_rank(0, 5)
    with pytest.raises(MMDAError, match=r'5 processes cannot share a batch of 576.*1, 2, 3, 4, 6, 8'):
        GlobalBatchSampler(range(1000), 576)
