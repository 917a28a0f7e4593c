"""What the converters share: frames, links, and the choice between the published lists and lists of our own."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from ...errors import MMDAError
from ...files import atomic_path
from ...names import LIVE, RGB_FOLDERS, describe_video
from ...parallel import in_threads
from ...tables import write_csv
from ..benchmark import are_published
from ..captures import Captures
from ..layout import LISTS_SOURCE, MODALITIES, SPLITS, frames_in, is_synthetic, list_path
from ..lists import MISSING, read_lists

T = TypeVar('T')

FRAMES_PER_VIDEO = 3  # as in the published lists
SPLIT_NAMES = {'train': 'train', 'val': 'val', 'valid': 'val', 'dev': 'val', 'test': 'test', 'eval': 'test'}
NOT_COMPARABLE = 'Results on these lists are not comparable with the papers.'
_OUR_TITLE = '# Built by mmda prepare.'


class Frame(NamedTuple):
    paths: tuple[str, ...]  # by modality, under the data root
    kind: str  # LIVE, or an attack type
    subject: str
    split: str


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


def spread(items: Sequence[T]) -> list[T]:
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


def convert_all(convert: Callable[[T], list[Frame]], items: Sequence[T]) -> list[Frame]:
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


def hold_out(frames: list[Frame], splits: Collection[str] = ('val', 'test'), seed: int = 0) -> list[Frame]:
    """Move a fifth of the training subjects to each of ``splits``, keeping both classes in all."""
    classes = defaultdict(set)
    for frame in frames:
        if frame.split == 'train':
            classes[frame.subject].add(frame.kind == LIVE)
    moved: dict[str, str] = {}
    for group in ({True, False}, {True}, {False}):
        subjects = [subject for subject in sorted(classes) if classes[subject] == group]
        subjects = np.random.default_rng(seed).permutation(subjects).tolist()
        share = max(round(len(subjects) / 5), len(subjects) > len(splits))
        moved |= {subjects.pop(): split for split in splits for _ in range(share)}
    return [frame._replace(split=moved.get(frame.subject, frame.split)) for frame in frames]


def _is_ours(path: Path) -> bool:
    with path.open('rb') as file:
        return file.readline().startswith(_OUR_TITLE.encode())


def _set_aside(path: Path) -> Path:
    return path.parent / 'original' / path.name


def given_lists(root: Path, domain: str) -> dict[Path, Captures]:
    """The domain's lists that the user supplied, in place or set aside by an earlier run."""
    places = [list_path(root, domain, split) for split in SPLITS]
    paths = [path if path.is_file() and not _is_ours(path) else _set_aside(path) for path in places]
    return {path: read_lists([path], root) for path in paths if path.is_file()}


def write_lists(root: Path, domain: str, frames: list[Frame], modalities: Sequence[str] = MODALITIES) -> str:
    """Write the three lists, and say what they hold. The user's own go to ``lists/original``."""
    if not frames:
        raise MMDAError('Found no labelled frames to list.')
    counts = []
    for split in SPLITS:
        path = list_path(root, domain, split)
        if path.is_file() and not _is_ours(path):
            kept = _set_aside(path)
            kept.parent.mkdir(exist_ok=True)
            if kept.is_file() and kept.read_bytes() != path.read_bytes():
                kept.rename(kept.with_suffix(f'.{hashlib.sha256(kept.read_bytes()).hexdigest()[:8]}.txt'))
            path.replace(kept)
        chosen = [frame for frame in frames if frame.split == split]
        rows = [
            [*[name or MISSING for name in paths], *([LIVE, ''] if kind == LIVE else ['attack', kind]), subject]
            for paths, kind, subject, _ in chosen
        ]
        write_csv(path, [*modalities, 'label', 'attack_type', 'subject'], rows, f'{_OUR_TITLE} {NOT_COMPARABLE}\n')
        counts.append(f'{path}: {len(chosen)} rows, {sum(frame.kind == LIVE for frame in chosen)} live')
    return '\n'.join(counts)


def settle_lists(root: Path, domain: str, frames: list[Frame], partitioned: bool = False) -> str:
    """Keep the user's lists if the copy fills them, or else list ``frames``. Returns what to tell the user.

    ``partitioned`` means that the user chose the frames' splits, which the lists must then match.
    """
    given = given_lists(root, domain)
    listed = {(path.stem.split('-')[-1], capture.paths) for path, captures in given.items() for capture in captures}
    lacking = sum(not all((root / path).is_file() for path in paths) for _, paths in listed)
    if len(given) < len(SPLITS):
        reason = f'The published lists are not all in {root / "lists"}; they are at {LISTS_SOURCE}.'
    elif lacking:
        reason = f'This copy lacks {lacking} of the {len(listed)} listed frames. Your lists are now in lists/original.'
    elif partitioned and listed != {(frame.split, frame.paths) for frame in frames}:
        reason = 'The partition differs from your lists, which are now in lists/original.'
    else:
        lists = [path.replace(root / 'lists' / path.name) for path in given]
        if are_published(lists, root):
            return f'Ready: this copy fills the published {domain} lists.'
        return f'Ready: this copy fills your {domain} lists, which are not the published ones. {NOT_COMPARABLE}'
    empty = [split for split in SPLITS[1:] if not any(frame.split == split for frame in frames)]
    try:
        counts = write_lists(root, domain, frames if partitioned else hold_out(frames, empty))
    except MMDAError as error:
        raise MMDAError(f'{error} {reason}') from None
    return f'{reason}\nBuilt lists from what is there. {NOT_COMPARABLE}\n{counts}'
