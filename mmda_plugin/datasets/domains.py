"""The one rule for which samples share a domain: those whose domain has the same name, in any letter case."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..evaluation.scores import factorize
from ..tables import fold


def number_domains(names: Iterable[Hashable]) -> np.ndarray:
    """A number (N,) for each name, in order of first appearance."""
    return factorize([fold(name) if isinstance(name, str) else name for name in names])[1]


def domain_names(dataset: Any, place: tuple[int, ...] = ()) -> list[Hashable]:
    """Each sample's domain. A dataset that names none is one domain, told from others by its ``place``."""
    if hasattr(dataset, 'datasets'):
        return [name for index, part in enumerate(dataset.datasets) for name in domain_names(part, (*place, index))]
    if hasattr(dataset, 'repeat_indices'):  # ClassBalancedDataset
        names = domain_names(dataset.dataset, place)
        return [names[row] for row in dataset.repeat_indices]
    if hasattr(dataset, 'times'):  # RepeatDataset
        return domain_names(dataset.dataset, place) * dataset.times
    return dataset.domain_names() if hasattr(dataset, 'domain_names') else [place] * len(dataset)
