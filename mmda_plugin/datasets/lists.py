"""The one reader of capture lists. The forms it takes are in docs/data.md."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..errors import MMDAError
from ..files import PathLike
from ..labels import UNLABELLED, declared_live_label, parse_label, read_label
from ..names import RGB_FOLDERS, describe, sibling, split_modality
from ..runtime.recordings import RECORDING_SUFFIXES
from ..tables import Table, open_table
from .captures import Capture, Captures
from .columns import ALIASES, MISSING, box_columns, read_box
from .layout import IMAGE_SUFFIXES, MODALITIES, frames_in

MAX_ROWS = 5_000_000
PADISI_TRIALS = 'PADISI/trials.csv'

_SPLIT_NAME = re.compile(r'(.+)-(?:train|val|test)')
_FILES = (*IMAGE_SUFFIXES, *RECORDING_SUFFIXES, '.npz')
# It starts with a path, or is one word and a label, or names an image.
_DAMAGED_ROW = rf'^(\S*[/\\]|\S+[\s,;|]+[01]\s*$|.*\w({"|".join(map(re.escape, _FILES))}))'


def padisi_image(name: str) -> str | None:
    """The RGB image that a row such as ``zd6c8787.npz`` stands for."""
    return f'PADISI/{name[:-4]}/color.jpg' if name.lower().endswith('.npz') else None


def _is_path(cell: str) -> bool:
    return '/' in cell or '\\' in cell or cell.lower().endswith(_FILES)


def _is_row(cells: list[str]) -> bool:
    *paths, last = [cell for cell in cells if cell] or ['']
    if not paths and ' ' in last:  # a title with a date in it, or a row that is split at the wrong separator
        return last.lower().endswith(IMAGE_SUFFIXES)
    if not parse_label(last):
        paths.append(last)
    return any(map(_is_path, paths)) and all(_is_path(cell) or cell == MISSING for cell in paths)


class _ListFile:
    def __init__(self, path: Path, root: Path, modalities: Sequence[str], live_label: int | None) -> None:
        self.root, self.modalities = root, modalities
        # Headerless rows follow the benchmark's order, whichever modalities the model uses.
        self.order = [*MODALITIES, *(name for name in modalities if name not in MODALITIES)]
        self.table = Table(path, self._is_header, _is_row, ALIASES, _DAMAGED_ROW)
        declared = declared_live_label(self.table)
        self.live_label = live_label if declared is None else declared
        self.domain = name[1] if (name := _SPLIT_NAME.fullmatch(path.stem)) else ''
        self.has_bare_numbers = False
        self._name, self._stem = path.name, path.stem  # a Path works these out anew for every row
        self._unclear = {split_modality(name)[0]: name for name in self.table.header or ()}

    def _is_header(self, names: list[str]) -> bool:
        found = {*self.order, 'label', 'domain', 'attack_type', 'video', 'subject', 'left', 'box'}.intersection(names)
        # One familiar word among others is more likely a title than a header.
        return not found.isdisjoint(self.order) and (len(found) > 1 or len(list(filter(None, names))) == 1)

    def _rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        if self.table.header is not None:
            yield from self.table.records()
            return
        for line, cells in self.table.rows():
            while not cells[-1]:
                cells.pop()
            label = cells.pop() if len(cells) > 1 and cells[-1] != MISSING and not _is_path(cells[-1]) else ''
            is_whole = len(MODALITIES) <= len(cells) <= max(len(self.order), len(MODALITIES) + 1)
            if len(cells) > 1 and not (is_whole and all(cell in ('', MISSING) or _is_path(cell) for cell in cells)):
                raise self.table.error(
                    line,
                    f'expected `rgb depth ir label` or `rgb label` but found {len(cells) + bool(label)} cells. '
                    f'Quote paths that hold spaces, write {MISSING} for a missing modality, or add a header',
                )
            yield line, dict(zip(self.order, cells, strict=False), label=label)

    def __iter__(self) -> Iterator[Capture]:
        for line, row in self._rows():
            try:
                rgb = row.get('rgb', '')
                if rgb in ('', MISSING) or rgb.lower().endswith(IMAGE_SUFFIXES):
                    yield self._capture(row, rgb, line)
                elif rgb.lower().endswith(RECORDING_SUFFIXES):
                    yield self._capture(row | dict.fromkeys(self.modalities, rgb), rgb, line)
                elif image := padisi_image(rgb):
                    yield self._capture(self._padisi_trials.get(rgb[:-4], {}) | row | {'rgb': image}, rgb, line)
                else:
                    for frame in self._frames(row):
                        yield self._capture(row | {'rgb': frame}, frame, line)
            except MMDAError as error:
                raise self.table.error(line, str(error)) from None

    @cached_property
    def _box_columns(self) -> tuple[str, ...]:
        return box_columns(self.table.header or [])

    @cached_property
    def _padisi_trials(self) -> dict[str, dict[str, str]]:
        """PADISI's names say nothing, so ``mmda prepare`` leaves attack types and subjects in a table."""
        if not (self.root / PADISI_TRIALS).is_file():
            return {}
        rows = open_table(self.root / PADISI_TRIALS, 'trial', 'kind', 'subject').records()
        return {row['trial']: {'_kind': row['kind'], 'subject': row['subject']} for _, row in rows}

    def _frames(self, row: dict[str, str]) -> list[str]:
        video = row['rgb'].replace('\\', '/').rstrip('/')
        if any(row.get(name, MISSING) not in ('', MISSING) for name in self.order[1:]):
            raise MMDAError(f'{video!r} is not an image ({", ".join(IMAGE_SUFFIXES)})')
        for folder in RGB_FOLDERS:
            if frames := frames_in(self.root / video / folder):
                return [f'{video}/{folder}/{frame}' for frame in frames]
        raise MMDAError(f'{video!r} is neither an image nor a video folder with RGB frames under {self.root}')

    def _capture(self, row: dict[str, str], name: str, line: int) -> Capture:
        rgb = row.get('rgb', '').replace('\\', '/')
        paths = tuple([self._path(row.get(modality), rgb, modality) for modality in self.modalities])
        if not any(paths):
            raise MMDAError(f'the row has none of the modalities {", ".join(self.modalities)}')
        if name in ('', MISSING):
            name = rgb = next(filter(None, paths))
        facts = describe(rgb)
        cell, named = row.get('label', ''), facts.kind or row.get('_kind', '')
        label, attack_type = read_label(cell, self.live_label, named)
        if row.get('attack_type'):
            label, attack_type = read_label(cell, self.live_label, row['attack_type'])
        self.has_bare_numbers |= self.live_label is None and (parse_label(cell) or (0, False))[1]
        return Capture(
            paths,
            label,
            row.get('domain') or self.domain or facts.domain or self._stem,
            attack_type,
            row.get('video') or facts.video,
            row.get('subject') or facts.subject,
            name,
            f'{self._name}, line {line}',
            read_box(row, self._box_columns) if self._box_columns else None,
        )

    def _path(self, cell: str | None, rgb: str, modality: str) -> str:
        if cell is not None:
            return '' if cell == MISSING else cell.replace('\\', '/')
        if modality in self._unclear:
            raise MMDAError(f'the column {self._unclear[modality]} may hold the {modality} paths. Name it {modality}')
        if path := sibling(rgb, modality):
            return path
        raise MMDAError(
            f'no {modality} path is given, and none follows from {rgb!r}. '
            f'Add a {modality} column, with {MISSING} where it is missing'
        )


def root_of(path: Path, candidates: Sequence[Path], modalities: Sequence[str], live_label: int | None) -> Path:
    """The first of ``candidates`` that holds any of the list's first images, or else the first of all."""
    for root in candidates:
        with suppress(MMDAError):  # reading the list in earnest will report it
            rows = islice(_ListFile(path, root, modalities, live_label), 20)
            if any(name and (root / name).is_file() for capture in rows for name in capture.paths):
                return root
    return candidates[0]


def read_lists(
    paths: Sequence[PathLike],
    root: Path,
    modalities: Sequence[str] = MODALITIES,
    live_label: int | None = None,
    labelled: bool = False,
) -> Captures:
    """Read lists whose image paths are relative to ``root``.

    Args:
        live_label: The number that means live in lists that do not declare it. Unset, it is 1.
        labelled: Demand a label on every row, and both classes in a list of undeclared numbers.
    """
    captures = Captures(modalities)
    for path in paths:
        file = _ListFile(Path(path), root, modalities, live_label)
        labels = set()
        for capture in file:
            if labelled and capture.label == UNLABELLED:
                raise MMDAError(f'{Path(path).parent / capture.origin}: no label. `mmda infer` scores such lists.')
            if labelled and capture.paths[0].lower().endswith(RECORDING_SUFFIXES):
                raise MMDAError(
                    f'{Path(path).parent / capture.origin}: a recording. `mmda prepare folder` lists its frames.'
                )
            if len(captures) == MAX_ROWS:
                raise MMDAError(f'{path}: more than the limit of {MAX_ROWS:,} captures.')
            labels.add(capture.label)
            captures.append(capture)
        if not labels:
            raise MMDAError(f'{path}: the list has no rows.')
        if labelled and len(labels) == 1 and file.has_bare_numbers:
            raise MMDAError(
                f'{path}: every label is {labels.pop()}, but live faces and attacks are both needed. '
                'If one class is intended, add the line `# 1 is live` or `# 0 is live`.'
            )
    return captures
