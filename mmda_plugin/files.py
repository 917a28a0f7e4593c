"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import MMDAError

type PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike, *, durable: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once the block has finished.

    ``durable`` also waits for the disk, so that the file survives a power cut.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name lets the next attempt reclaim what a killed one left behind.
    partial = path.with_name(f'.{path.name}.partial')
    try:
        yield partial
        if durable:
            with partial.open('rb+') as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_new(path: Path) -> None:
    if path.exists():
        raise MMDAError(f'{path} already exists. Choose another name, or delete it.')


def is_marked(path: Path, mark: str) -> bool:
    """Whether a file starts with the mark by which a command knows its own output."""
    with path.open('rb') as file:
        return mark.encode() in file.read(1024)


def require_replaceable(path: Path, mark: str) -> None:
    """The rule for an output that is made afresh each time: it replaces only its own kind."""
    if not (path.is_file() and is_marked(path, mark)):
        require_new(path)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding='utf-8', newline='')
