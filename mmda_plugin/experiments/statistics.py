"""Measures of how much features (N, D) depend on their domains (N,)."""

import numpy as np
from sklearn.metrics import pairwise_distances


def variance_ratio(features: np.ndarray, domains: np.ndarray) -> float:
    """Between-domain variance over total variance: 0 if the domains share a mean, 1 if each is a point."""
    centred = features.astype(np.float64) - features.mean(axis=0, dtype=np.float64)
    groups = [centred[domains == domain] for domain in np.unique(domains)]
    between = sum(len(group) * np.square(group.mean(axis=0)).sum() for group in groups)
    return float(between / max(np.square(centred).sum(), 1e-300))


def hsic(features: np.ndarray, domains: np.ndarray) -> float:
    """``tr(K H L H) / (N - 1)²``: K is Gaussian at the median distance, and L is 1 within a domain."""
    squared = pairwise_distances(features.astype(np.float64), metric='euclidean', squared=True)
    apart = squared[squared > 1e-12]
    kernel = np.exp(-squared / (2 * np.median(apart))) if len(apart) else np.ones_like(squared)
    members = (domains[:, None] == np.unique(domains)).astype(np.float64)
    members -= members.mean(axis=0)  # L = Y Yᵀ, so H L H needs only Y centred
    return float((members * (kernel @ members)).sum() / (len(domains) - 1) ** 2)


def pair_distances(features: np.ndarray, domains: np.ndarray, metric: str, resamples: int = 200) -> dict[str, dict]:
    """The mean distance of ``same`` and ``cross`` domain pairs, with 95% intervals from resampling samples."""
    distances = pairwise_distances(features.astype(np.float64), metric=metric)
    count = len(domains)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    weights = np.vstack([np.ones(count), draws])
    same = domains[:, None] == domains
    found = {}
    for name, pairs in {'same': same & ~np.eye(count, dtype=bool), 'cross': ~same}.items():
        totals, sizes = (((weights @ values) * weights).sum(axis=1) for values in (distances * pairs, pairs))
        if pairs.any():
            means = totals[sizes > 0] / sizes[sizes > 0]
            found[name] = {'mean': float(means[0]), 'interval': np.percentile(means[1:], [2.5, 97.5]).tolist()}
    return found
