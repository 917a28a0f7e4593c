"""A work directory takes one run at a time, and the run's config never replaces a user's."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.config import Config

from ..errors import MMDAError
from ..files import is_marked, write_text
from .ranks import from_main

_MARK = '# Saved by mmda_plugin. The next training here replaces this file, unless it is given as the config.'


@contextmanager
def sole_run(work_dir: Path, activity: str) -> Iterator[None]:
    """The system releases the lock when a process dies, so a killed run can resume."""
    lock = FileLock(work_dir / f'.{activity}.lock', blocking=False)

    def acquire() -> None:
        try:
            lock.acquire()
        except Timeout:
            raise MMDAError(f'Another run is {activity} in {work_dir}. Wait, or choose another --work-dir.') from None

    from_main(acquire)
    try:
        yield
    finally:
        lock.release()


def save_config(config: Config, work_dir: Path, is_training: bool) -> None:
    """Under its own name, or a numbered one where that is a user's file. A test leaves a training's alone."""
    source = Path(config.filename or 'config.py')
    for number in count():
        path = work_dir / (f'{source.stem}_{number}.py' if number else f'{source.stem}.py')
        if path.exists() and not is_training:
            return
        if not path.exists() or (is_marked(path, _MARK) and path.resolve() != source.resolve()):
            write_text(path, f'{_MARK}\n{config.pretty_text}')
            return
