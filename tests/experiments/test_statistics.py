import math
from itertools import combinations

import numpy as np
import pytest

from mmda_plugin.experiments.statistics import hsic, pair_distances, variance_ratio

DOMAINS = np.repeat([0, 1], 200)


def test_variance_ratio_of_known_data():
    # Means at -3 and 3, with each sample 1 from its mean: 9 between, of 10 in all.
    features = (6 * DOMAINS - 3 + np.tile([-1, 1], 200))[:, None]
    assert variance_ratio(features, DOMAINS) == pytest.approx(0.9)
    assert variance_ratio(features, np.tile([0, 0, 1, 1], 100)) == pytest.approx(0)


def test_hsic_of_known_data():
    # Two points: K is 1 within a domain and exp(-1/2) across, so tr(KHLH) = N² (1 - exp(-1/2)) / 4.
    assert hsic(5.0 * DOMAINS[:, None], DOMAINS) == pytest.approx((400 / 399) ** 2 * (1 - math.exp(-0.5)) / 4)
    assert hsic(np.tile([0.0, 5.0], 200)[:, None], DOMAINS) == pytest.approx(0, abs=1e-12)


def test_pair_distances_are_means_over_pairs():
    features, domains = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
    for name, found in pair_distances(features, domains, 'euclidean').items():
        pairs = [(a, b) for a, b in combinations(range(30), 2) if (domains[a] == domains[b]) == (name == 'same')]
        assert found['mean'] == pytest.approx(np.mean([math.dist(features[a], features[b]) for a, b in pairs]))
        assert found['interval'][0] < found['mean'] < found['interval'][1]
