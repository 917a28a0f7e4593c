"""A user's own captures, in ``<subject>/<kind>/...`` or ``<kind>/<subject>/...`` folders."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import MMDAError
from ...labels import parse_label
from ...names import LIVE, RGB_FOLDERS
from ..folders import find_captures
from ..layout import DATASET_NAMES, MODALITIES, SPLITS
from .common import Frame, check_folders, hold_out, link, write_lists


def _is_live(folder: str) -> bool:
    return parse_label(folder) == (1, False)


def _kinds_and_subjects(source: Path, places: list[list[str]]) -> list[tuple[str, str]]:
    levels = {level for parts in places for level, name in enumerate(parts) if _is_live(name)}
    shallow = next((parts for parts in places if len(parts) < 2), None)
    if shallow is not None or levels not in ({0}, {1}):
        where = '' if shallow is None else f' Images in {source.joinpath(*shallow)} are too high up.'
        raise MMDAError(
            f'{source}: expected <subject>/<kind>/... or <kind>/<subject>/..., where the kind is live, '
            f'or the name of an attack.{where}'
        )
    kind_level = levels.pop()
    subjects = {parts[1 - kind_level].lower() for parts in places if _is_live(parts[kind_level])}
    found = []
    for parts in places:
        kind, subject = parts[kind_level], parts[1 - kind_level].lower()
        # In spoof/print/anna the second folder is no subject; taking it for one would put anna in two splits.
        if kind_level == 0 and subject not in subjects and len(parts) > 2 and parts[2].lower() in subjects:
            kind, subject = parts[1], parts[2].lower()
        found.append((LIVE if _is_live(kind) else kind.lower(), subject))
    return found


def prepare_folder(source: Path, root: Path, domain: str, modalities: Sequence[str] = MODALITIES, seed: int = 0) -> str:
    check_folders(source, root)
    if not re.fullmatch(r'\w[\w-]*', domain) or domain.upper() in DATASET_NAMES:
        raise MMDAError(f'The domain name {domain!r} must be letters and digits, and not W, C, P or S.')
    captures = find_captures(source, modalities)
    places = [next(iter(files.values())).split('/')[:-1] for files in captures]
    places = [[name for name in parts if name.lower() not in (*RGB_FOLDERS, *modalities)] for parts in places]
    frames = [
        Frame(tuple(f'{domain}/{files[name]}' if name in files else '' for name in modalities), kind, subject, 'train')
        for files, (kind, subject) in zip(captures, _kinds_and_subjects(source, places), strict=True)
    ]
    frames = hold_out(frames, seed=seed)
    if len({(frame.split, frame.kind == LIVE) for frame in frames}) < 2 * len(SPLITS):
        raise MMDAError(f'{source}: three splits need live captures of three subjects, and attacks of three.')
    link(source, root / domain, source)
    lines = [write_lists(root, domain, frames, modalities)]
    lines.append(f'Attack types: {", ".join(sorted({frame.kind for frame in frames} - {LIVE}))}.')
    for name in modalities:
        if lacking := sum(name not in files for files in captures):
            lines.append(f'{lacking} of {len(captures)} captures have no {name} image, and are listed as missing it.')
    return '\n'.join(lines)
