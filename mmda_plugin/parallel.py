"""Mapping over files in threads, with a progress bar. Decoders and hashes release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def core_count() -> int:
    return os.process_cpu_count() or 1


def with_progress[T](items: Iterable[T], **options: Any) -> Iterable[T]:
    """The same items, under a progress bar where tqdm is installed. A terminal that scores exports may lack it."""
    try:
        from tqdm import tqdm
    except ImportError:
        return items
    return tqdm(items, **options)


def in_threads[T, R](function: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
    """Results in order. Only a window of items is in flight, so memory is flat and stopping is quick."""
    threads = min(core_count(), 16)
    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(function, items, buffersize=32 * threads)
        yield from with_progress(results, total=len(items), desc=description, delay=2)
