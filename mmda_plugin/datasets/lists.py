"""The one reader of capture lists. The forms it takes are in docs/data.md."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..errors import MMDAError
from ..files import PathLike
from ..labels import LABEL_WORDS, parse_label
from ..names import LIVE, RGB_FOLDERS, describe, sibling
from ..tables import Table, fold, open_table, unprotect
from .captures import UNLABELLED, Capture, Captures
from .layout import IMAGE_SUFFIXES, MODALITIES, frames_in

MAX_ROWS = 5_000_000
MISSING = '-'
PADISI_TRIALS = 'PADISI/trials.csv'

_SPELLINGS = {
    'rgb': ['rgb', 'color', 'colour', 'profile', 'image', 'img', 'file'],
    'depth': ['depth'],
    'ir': ['ir', 'infrared', 'nir'],
}
_ALIASES = {
    spelling + ending: column
    for column, spellings in _SPELLINGS.items()
    for spelling in spellings
    for ending in ('', '_path', 'path', '_file', 'name')
} | {'path': 'rgb', 'attack': 'attack_type', 'video_id': 'video', 'subject_id': 'subject', 'labels': 'label'}
_DECLARATION = re.compile(r'#\s*([01]) is live', re.IGNORECASE)
_SPLIT_NAME = re.compile(r'(.+)-(?:train|val|test)')
_SUFFIX = '|'.join(map(re.escape, IMAGE_SUFFIXES))
# It starts with a path, or is one word and a label, or names an image.
_DAMAGED_ROW = re.compile(rf'^(?!#)(\S*[/\\]|\S+[\s,;|]+[01]\s*$|.*\w({_SUFFIX}))', re.IGNORECASE)
_HOW_TO_DECLARE = 'If 0 is live in this list, make `# 0 is live` its first line'


def padisi_image(name: str) -> str | None:
    """The RGB image that a row such as ``zd6c8787.npz`` stands for."""
    return f'PADISI/{name[:-4]}/color.jpg' if name.lower().endswith('.npz') else None


def _is_path(cell: str) -> bool:
    return cell.lower().endswith((*IMAGE_SUFFIXES, '.npz')) or '/' in cell or '\\' in cell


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
        self.table = Table(path, self._is_header, _is_row, _ALIASES)
        declared = [int(found[1]) for line in self.table.title if (found := _DECLARATION.search(line))]
        self.live_label = declared[0] if declared else live_label
        self.domain = name[1] if (name := _SPLIT_NAME.fullmatch(path.stem)) else ''
        self.has_bare_numbers = False

    def _is_header(self, names: list[str]) -> bool:
        found = {*self.order, 'label', 'domain', 'attack_type', 'video', 'subject'}.intersection(names)
        # One familiar word among others is more likely a title than a header.
        return not found.isdisjoint(self.order) and (len(found) > 1 or len(list(filter(None, names))) == 1)

    def _rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        if self.table.header is not None:
            yield from self.table.records()
            return
        # Without a header nothing marks a title, and a damaged first row must not pass for one.
        if stray := [line for line in self.table.title if _DAMAGED_ROW.search(line)]:
            raise MMDAError(f'{self.table.path}: cannot read the row {stray[0]!r} as paths and a label.')
        for line, cells in self.table:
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
            row = dict(zip(self.order, cells, strict=False))
            row['label'] = label
            yield line, row

    def __iter__(self) -> Iterator[Capture]:
        header = self.table.header
        for line, row in self._rows():
            if header is not None:
                row = dict.fromkeys(header, '') | {name: unprotect(cell) for name, cell in row.items()}
            try:
                rgb = row.get('rgb', '')
                if rgb in ('', MISSING) or rgb.lower().endswith(IMAGE_SUFFIXES):
                    yield self._capture(row, rgb, line)
                elif image := padisi_image(rgb):
                    yield self._capture(self._padisi_trials.get(rgb[:-4], {}) | row | {'rgb': image}, rgb, line)
                else:
                    for frame in self._frames(row):
                        yield self._capture(row | {'rgb': frame}, frame, line)
            except MMDAError as error:
                raise self.table.error(line, str(error)) from None

    @cached_property
    def _padisi_trials(self) -> dict[str, dict[str, str]]:
        """PADISI's names say nothing, so ``mmda prepare`` leaves attack types and subjects in a table."""
        if not (self.root / PADISI_TRIALS).is_file():
            return {}
        rows = open_table(self.root / PADISI_TRIALS, 'trial', 'kind', 'subject').records()
        return {row['trial']: {'_kind': row['kind'], 'subject': unprotect(row['subject'])} for _, row in rows}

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
        kind = facts.kind or row.get('_kind', '')
        label = self._label(row.get('label'), kind, name)
        attack_type = '' if label else fold(row.get('attack_type', '')) or kind or 'attack'
        return Capture(
            paths,
            label,
            row.get('domain') or self.domain or facts.domain or self.table.path.stem,
            attack_type,
            row.get('video') or facts.video,
            row.get('subject') or facts.subject,
            name,
            f'{self.table.path.name}, line {line}',
        )

    def _path(self, cell: str | None, rgb: str, modality: str) -> str:
        if cell is not None:
            return '' if cell == MISSING else cell.replace('\\', '/')
        if path := sibling(rgb, modality):
            return path
        raise MMDAError(
            f'no {modality} path is given, and none follows from {rgb!r}. '
            f'Add a {modality} column, with {MISSING} where it is missing'
        )

    def _label(self, cell: str | None, kind: str, name: str) -> int:
        if not cell:
            return UNLABELLED
        if (parsed := parse_label(cell)) is None:
            raise MMDAError(f'{cell!r} is not a label. Use 1, 0, {", ".join(LABEL_WORDS)}')
        label, is_number = parsed
        if is_number and self.live_label == 0:
            label = 1 - label
        if kind and label != (kind == LIVE):
            hint = f'. {_HOW_TO_DECLARE}' if is_number and self.live_label != 0 else ''
            raise MMDAError(f'the label {cell} means {"live" if label else "attack"}, but {name} is named {kind}{hint}')
        self.has_bare_numbers |= is_number and self.live_label is None
        return label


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
            if len(captures) == MAX_ROWS:
                raise MMDAError(f'{path}: more than the limit of {MAX_ROWS:,} captures.')
            labels.add(capture.label)
            captures.append(capture)
        if not labels:
            raise MMDAError(f'{path}: the list has no rows.')
        if labelled and len(labels) == 1 and file.has_bare_numbers:
            raise MMDAError(
                f'{path}: every label is {labels.pop()}, but live faces and attacks are both needed. '
                'If one class is intended, make `# 1 is live` or `# 0 is live` the first line.'
            )
    return captures
