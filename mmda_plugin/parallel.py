"""Mapping over files in threads, with a progress bar. Decoders and hashes release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

T = TypeVar('T')
R = TypeVar('R')


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1


def in_threads(function: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
    """Results in order. Only a window of items is in flight, so memory is flat and stopping is quick."""
    threads = min(core_count(), 16)
    window = 32 * threads
    with ThreadPoolExecutor(threads) as pool, tqdm(total=len(items), desc=description, delay=2) as progress:
        for start in range(0, len(items), window):
            for result in pool.map(function, items[start : start + window]):
                progress.update()
                yield result
