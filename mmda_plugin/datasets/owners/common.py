"""What the converters share: frames, links, and reading the owners' videos."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...errors import MMDAError
from ...files import atomic_path
from ...names import RGB_FOLDERS, describe_video
from ...parallel import in_threads
from ...runtime.images import Box
from ..layout import frames_in, is_synthetic

FRAMES_PER_VIDEO = 3  # as in the published lists


class Frame(NamedTuple):
    paths: tuple[str, ...]  # by modality, under the data root
    kind: str  # LIVE, or an attack type
    subject: str
    split: str
    video: str = ''
    box: Box | None = None


def check_folders(source: Path, root: Path) -> None:
    if not source.is_dir():
        raise MMDAError(f'{source}: no such folder. Unpack the archives, and name the folder that holds them.')
    if root.resolve().is_relative_to(source.resolve()):
        raise MMDAError(f'The data root {root} is inside the source, which is never changed. Choose another.')
    if is_synthetic(root):
        raise MMDAError(f'{root} holds synthetic data. Choose another data root.')


def folders_under(folder: Path, depth: int) -> Iterator[Path]:
    """``folder`` and those up to ``depth`` levels below it, shallowest first."""
    level = [folder]
    for _ in range(depth):
        yield from level
        level = [Path(entry) for parent in level for entry in os.scandir(parent) if entry.is_dir()]
        level = sorted(path for path in level if not path.name.startswith(('.', '__')))
    yield from level


def link(target: Path, name: Path, source: Path) -> None:
    """Show the source's folder ``target`` in the data root, without copying it."""
    if name.resolve() == target.resolve():
        return
    if name.exists() or name.parent.resolve().is_relative_to(source.resolve()):
        raise MMDAError(f'{name} should lead to {target}, but is taken. Move it, or choose another data root.')
    name.parent.mkdir(parents=True, exist_ok=True)
    name.unlink(missing_ok=True)  # a link to a source that has since moved
    name.symlink_to(target.resolve(), target_is_directory=True)


def spread[T](items: Sequence[T]) -> list[T]:
    """A few items, evenly spaced and away from the ends."""
    places = {len(items) * step // (FRAMES_PER_VIDEO + 1) for step in range(1, FRAMES_PER_VIDEO + 1)}
    return list(items) if len(items) <= FRAMES_PER_VIDEO else [items[place] for place in sorted(places)]


def scan_videos(root: Path, videos: list[Path], split_of: Callable[[str], str]) -> list[Frame]:
    """A few complete frames from each video folder whose name tells its class."""

    def scan(folder: Path) -> list[Frame]:
        facts = describe_video(folder.relative_to(root).as_posix())
        parts = [next((name for name in RGB_FOLDERS if (folder / name).is_dir()), 'color'), 'depth', 'ir']
        rgb, depth, ir = (frames_in(folder / part) for part in parts)
        both = set(depth) & set(ir)
        return [
            Frame(
                tuple(f'{facts.video}/{part}/{name}' for part in parts),
                facts.kind,
                facts.subject,
                split_of(facts.video),
            )
            for name in spread([name for name in rgb if name in both])
            if facts.kind
        ]

    return [frame for frames in in_threads(scan, videos, 'Scanning videos') for frame in frames]


def convert_all[T](convert: Callable[[T], list[Frame]], items: Sequence[T]) -> list[Frame]:
    """One bad container does not stop the rest; all are named at the end."""

    def attempt(item: T) -> list[Frame] | MMDAError:
        try:
            return convert(item)
        except MMDAError as error:
            return error

    results = list(in_threads(attempt, items, 'Converting'))
    if faults := [str(result) for result in results if isinstance(result, MMDAError)]:
        heading = f'{len(faults)} of {len(items)} files could not be converted. Replace or remove them, and run again:'
        raise MMDAError('\n  '.join([heading, *faults[:20]]))
    return [frame for result in results if isinstance(result, list) for frame in result]


def save_image(pixels: np.ndarray, path: Path) -> None:
    with atomic_path(path) as partial:
        Image.fromarray(pixels).save(partial, 'JPEG', quality=95, subsampling=0)
