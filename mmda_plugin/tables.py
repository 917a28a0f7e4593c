"""Text tables as people save them: any usual separator, blank rows, a title above the header."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from .errors import MMDAError
from .files import PathLike, write_text

MAX_BYTES = 2 * 1024**3
_LINES_SEARCHED = 30
_SEPARATORS = '\t,;| '
_FORMULA_STARTS = ('=', '+', '-', '@', '\t', '\r', "'")


def column_name(cell: str) -> str:
    return re.sub(r'[\W_]+', '_', cell.lower()).strip('_')


def fold(name: str) -> str:
    """One spelling for a class or a person, however it was typed."""
    return unicodedata.normalize('NFKC', name).lower().rstrip('.')


class Table:
    """The rows of a text file, read once as ``(line number, cells)``.

    Args:
        is_header: Tells the header from its column names. Lines above it are a title.
        fits: For tables that may have no header: tells a row split at the right separator.
        aliases: Other spellings of column names.
    """

    def __init__(
        self,
        path: PathLike,
        is_header: Callable[[list[str]], bool],
        fits: Callable[[list[str]], bool] = lambda cells: False,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise MMDAError(f'{path}: no such file.')
        if self.path.stat().st_size > MAX_BYTES:
            raise MMDAError(f'{path}: larger than the limit of {MAX_BYTES >> 30} GB for a table.')
        self.header: list[str] | None = None
        self.title: list[str] = []
        self._separator = ' '
        self._skipped = 0
        aliases = aliases or {}
        for line in islice(self._lines(), 10_000):
            for separator in _SEPARATORS:
                cells = self._split(line.removeprefix('# '), separator)
                names = [aliases.get(name, name) for name in map(column_name, cells)]
                # NumPy writes its header as a remark, but a remark in prose is no header.
                if is_header(names) and (not line.startswith('# ') or set(names) <= set(aliases.values())):
                    self._set_header(names, separator)
                    return
            fitting = [s for s in _SEPARATORS if not line.startswith('#') and fits(self._split(line, s))]
            if fitting:
                self._separator = max(fitting, key=lambda s: len(self._split(line, s)))
                return
            self._skipped += 1
            if line.strip(_SEPARATORS + '"'):
                self.title.append(line)
            if len(self.title) > _LINES_SEARCHED:
                break
        self._skipped, self.title = 0, []

    def _set_header(self, names: list[str], separator: str) -> None:
        self._skipped += 1
        if twice := sorted({name for name in names if name and names.count(name) > 1}):
            raise self.error(self._skipped, f'the header has more than one column for {", ".join(twice)}')
        self.header, self._separator = names, separator

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding='utf-8-sig') as file:
                for line in file:
                    yield line.rstrip('\n')
        except UnicodeDecodeError as error:
            raise MMDAError(f'{self.path}: not UTF-8 text ({error.reason}). Save it as UTF-8.') from None

    @staticmethod
    def _split(line: str, separator: str) -> list[str]:
        if '"' not in line:
            return line.split() if separator == ' ' else [cell.strip() for cell in line.split(separator)]
        line = line.replace('\t', ' ').strip() if separator == ' ' else line
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        lines = islice(enumerate(self._lines(), 1), self._skipped, None)
        for number, line in lines:
            # A quoted cell may hold line breaks, as a spreadsheet's notes do.
            while line.count('"') % 2:
                more = next(lines, None)
                if more is None or len(line) > 10_000:
                    raise self.error(number, 'a quotation mark is never closed')
                line = f'{line} {more[1]}'
            if '\0' in line:
                raise self.error(number, 'a NUL character; save the file as plain UTF-8 text')
            if len(line) > 100_000:
                raise self.error(number, 'the line is longer than the limit of 100,000 characters')
            cells = self._split(line, self._separator)
            is_remark = line.startswith('#') and len(cells) != len(self.header or ())
            if any(cells) and not is_remark:
                yield number, cells

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Rows by column name; cells left off the end of a row are absent."""
        header = self.header or []
        for number, cells in self:
            self._check_width(number, cells, len(header))
            yield number, dict(zip(header, cells, strict=False))

    def columns(self, header: list[str], wanted: Sequence[str]) -> dict[str, list]:
        """The ``wanted`` columns, empty where absent, and each row's number under ``line``."""
        width, lines, flat = len(header), [], []
        for number, cells in self:
            if len(cells) != width:
                self._check_width(number, cells, width)
                cells = (cells + [''] * width)[:width]
            lines.append(number)
            flat += cells
        found = {name: flat[header.index(name) :: width] if name in header else [''] * len(lines) for name in wanted}
        return found | {'line': lines}

    def _check_width(self, line: int, cells: list[str], width: int) -> None:
        if any(cells[width:]):
            raise self.error(line, f'{len(cells)} cells where {width} were expected')

    def error(self, line: int, cause: str) -> MMDAError:
        return MMDAError(f'{self.path}, line {line}: {cause}.')


def open_table(path: PathLike, *columns: str, aliases: Mapping[str, str] | None = None) -> Table:
    """A table whose header must name ``columns``."""
    table = Table(path, set(columns).issubset, aliases=aliases)
    if table.header is None:
        raise MMDAError(f'{path}: found no header with the columns {", ".join(columns)}.')
    return table


def protect(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_STARTS) else cell


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator='\n').writerow(map(protect, cells))
    return line.getvalue()


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[object]], title: str = '') -> None:
    write_text(path, title + ''.join(map(csv_line, chain([header], rows))))


def align(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, header first, padded so that it also reads well in a terminal."""
    columns = []
    for header, *cells in zip(*rows, strict=True):
        width = max(3, *map(len, [header, *cells]))
        is_text = any(re.search(r'[^\W\dx]', cell) for cell in cells)
        pad, rule = (str.ljust, '-' * width) if is_text else (str.rjust, '-' * (width - 1) + ':')
        columns.append([pad(cell, width) for cell in [header, rule, *cells]])
    return '\n'.join(f'| {" | ".join(cells)} |' for cells in zip(*columns, strict=True))
