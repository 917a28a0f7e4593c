"""Writing a domain's lists, or keeping those that are there. What a user wrote or edited is never lost."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import MMDAError
from ...files import write_text
from ...names import LIVE
from ...tables import csv_line
from ..benchmark import are_published
from ..captures import Captures
from ..columns import EDGES, MISSING
from ..layout import LISTS_SOURCE, MODALITIES, SPLITS, list_path
from ..lists import read_lists
from .common import Frame
from .splits import hold_out

NOT_COMPARABLE = 'Results on these lists are not comparable with the papers.'
_OUR_TITLE = '# Built by mmda prepare.'


def _digest(rows: bytes) -> str:
    return hashlib.sha256(rows).hexdigest()[:12]


def _is_ours(path: Path) -> bool:
    with path.open('rb') as file:
        return _OUR_TITLE.encode() in file.readline()


def _digests(path: Path) -> tuple[str, str]:
    """Of a list's rows as we wrote them, or '' if it does not say, and of its rows now."""
    title, _, rows = path.read_bytes().partition(b'\n')
    written = re.search(rb'Rows ([0-9a-f]{12})', title)
    return written[1].decode() if written else '', _digest(rows)


def _keep_edits(path: Path) -> None:
    """Move one of our lists to ``lists/edited``, unless it is known to be as we wrote it."""
    if path.is_file() and _is_ours(path):
        written, now = _digests(path)
        if written != now:
            (path.parent / 'edited').mkdir(exist_ok=True)
            path.replace(path.parent / 'edited' / f'{path.stem}.{now}.txt')


def _set_aside(path: Path) -> Path:
    return path.parent / 'original' / path.name


def given_lists(root: Path, domain: str) -> dict[Path, Captures]:
    """The domain's lists that the user supplied, in place or set aside by an earlier run."""
    places = [list_path(root, domain, split) for split in SPLITS]
    paths = [path if path.is_file() and not _is_ours(path) else _set_aside(path) for path in places]
    return {path: read_lists([path], root) for path in paths if path.is_file()}


def _set_users_aside(path: Path) -> None:
    kept = _set_aside(path)
    kept.parent.mkdir(exist_ok=True)
    if kept.is_file() and kept.read_bytes() != path.read_bytes():
        kept.rename(kept.with_suffix(f'.{_digest(kept.read_bytes())}.txt'))
    path.replace(kept)


def _rows(frames: list[Frame], modalities: Sequence[str]) -> str:
    columns: dict[str, list] = {
        name: [frame.paths[slot] or MISSING for frame in frames] for slot, name in enumerate(modalities)
    }
    columns['label'] = [LIVE if frame.kind == LIVE else 'attack' for frame in frames]
    columns['attack_type'] = ['' if frame.kind == LIVE else frame.kind for frame in frames]
    columns['subject'] = [frame.subject for frame in frames]
    if any(frame.video for frame in frames):
        columns['video'] = [frame.video for frame in frames]
    if any(frame.box for frame in frames):
        for edge, name in enumerate(EDGES):
            columns[name] = [frame.box and frame.box[edge] for frame in frames]
    return ''.join(map(csv_line, [columns, *zip(*columns.values(), strict=True)]))


def write_lists(root: Path, domain: str, frames: list[Frame], modalities: Sequence[str] = MODALITIES) -> str:
    """Write the three lists, and say what they hold. The user's own go to ``lists/original``."""
    if not frames:
        raise MMDAError('Found no labelled frames to list.')
    pending, lines = {}, []
    for split in SPLITS:
        path, chosen = list_path(root, domain, split), [frame for frame in frames if frame.split == split]
        rows = _rows(chosen, modalities)
        written, now = _digests(path) if path.is_file() else ('', '')
        if written in ('', now):
            pending[path] = f'{_OUR_TITLE} {NOT_COMPARABLE} Rows {_digest(rows.encode())}.\n{rows}'
            lines.append(f'{path}: {len(chosen)} rows, {sum(frame.kind == LIVE for frame in chosen)} live')
        elif written == _digest(rows.encode()):
            lines.append(f'{path}: left as you edited it')
        else:
            raise MMDAError(f'{path} was edited, and its captures have changed. Move it away, and run this again.')
    for path, text in pending.items():
        if path.is_file() and not _is_ours(path):
            _set_users_aside(path)
            lines.append(f'Your {path.name} is now in {_set_aside(path).parent}.')
        _keep_edits(path)
        write_text(path, text)
    return '\n'.join(lines)


def settle_lists(root: Path, domain: str, frames: list[Frame], partitioned: bool = False) -> str:
    """Keep the user's lists if the copy fills them, or else list ``frames``. Returns what to tell the user.

    ``partitioned`` means that the user chose the frames' splits, which the lists must then match.
    """
    if (root / domain).is_symlink():
        raise MMDAError(f'{root} has a domain of yours named {domain}, whose lists would be lost. Use another root.')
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
        for path in given:
            _keep_edits(root / 'lists' / path.name)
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
