"""Text tables as people save them: any usual separator, blank rows, a title above the header."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, repeat
from pathlib import Path

from .errors import MMDAError
from .files import PathLike, write_text

MAX_BYTES = 2 * 1024**3
_TOP = 200  # lines searched for the header
_ENCODINGS = ['utf_8', 'utf_16', 'cp1252']  # in order of trust: any UTF-8 also reads as cp1252, garbled
_REMARK = re.compile(r'\s*(#|"#([^"]|"")*"[\s,;|]*$)')  # a spreadsheet quotes some
_SEPARATORS = '\t,;| '
_FORMULA_STARTS = ('=', '+', '-', '@', '\t', '\r', "'", '#')


def column_name(cell: str) -> str:
    return re.sub(r'[\W_]+', '_', cell.lower()).strip('_')


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """One spelling for a class or a person, however it was typed."""
    return unicodedata.normalize('NFKC', name).lower().rstrip('.')


def _read_lines(path: Path) -> list[str]:
    try:
        from charset_normalizer import from_bytes
    except ImportError:
        raise MMDAError(f'Reading {path} needs another package: pip install charset-normalizer') from None
    if not path.is_file():
        raise MMDAError(f'{path}: no such file.')
    if path.suffix.lower() in ('.xlsx', '.xlsm', '.xls', '.ods') or zipfile.is_zipfile(path):
        raise MMDAError(f'{path} is a workbook or an archive, not text. Save the sheet as CSV.')
    if path.stat().st_size > MAX_BYTES:
        raise MMDAError(f'{path}: larger than the limit of {MAX_BYTES >> 30} GB for a table.')
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not readings:
        raise MMDAError(f'{path} is not text in UTF-8, UTF-16 or Windows-1252.')
    text = str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
    return text.replace('\r\n', '\n').replace('\r', '\n').split('\n')


def _cells(line: str, separator: str, following: Iterable[str] = ()) -> list[str]:
    """A row's cells. It takes ``following`` lines only where a quoted cell holds a line break."""
    if separator == ' ':
        if '"' not in line:
            return line.split()
        line = line.replace('\t', ' ').strip()
    rows = csv.reader(chain([line], following), delimiter=separator, skipinitialspace=True, strict=True)
    return [cell.strip() for cell in next(rows)]


class Table:
    """The rows of a text file as ``(line number, cells)``. Any other line is blank, a ``#`` remark or the title.

    Args:
        is_header: Tells the header from its column names.
        fits: For tables that may have no header: tells a row split at the right separator.
        aliases: Other spellings of column names.
        damaged: Matches a line that was meant as a row, and must not pass for a title.
    """

    def __init__(
        self,
        path: PathLike,
        is_header: Callable[[list[str]], bool],
        fits: Callable[[list[str]], bool] = lambda cells: False,
        aliases: Mapping[str, str] | None = None,
        damaged: str = '(?!)',
    ) -> None:
        self.path, self._lines = Path(path), _read_lines(Path(path))
        self.header: list[str] | None = None
        self.remarks = [line for line in self._lines if '#' in line and _REMARK.match(line)]
        self._separator, self._skipped = ' ', 0
        aliases, stray = aliases or {}, None
        for number, line in islice(((n, line) for n, line in enumerate(self._lines, 1) if line.strip()), _TOP):
            splits = {}
            for separator in _SEPARATORS:
                with suppress(csv.Error):
                    splits[separator] = _cells(line.removeprefix('# '), separator)
            for separator, cells in splits.items():
                names = [aliases.get(name, name) for name in map(column_name, cells)]
                # NumPy writes its header as a remark, but a remark in prose is no header.
                if is_header(names) and (not line.startswith('# ') or set(names) <= set(aliases.values())):
                    if twice := sorted({name for name in names if name and names.count(name) > 1}):
                        raise self.error(number, f'the header has more than one column for {", ".join(twice)}')
                    self.header, self._separator, self._skipped = names, separator, number
                    return
            if _REMARK.match(line):
                continue
            if fitting := [separator for separator, cells in splits.items() if fits(cells)]:
                if stray:
                    raise self.error(stray, f'{self._lines[stray - 1]!r} is neither a whole row nor a title')
                self._separator, self._skipped = max(fitting, key=lambda one: len(splits[one])), number - 1
                return
            if not stray and re.search(damaged, line, re.IGNORECASE):
                stray = number

    def rows(self, hashed: bool = False) -> Iterator[tuple[int, list[str]]]:
        """``hashed`` also gives the remarks that have a whole row's cells."""
        lines, width = islice(enumerate(self._lines, 1), self._skipped, None), len(self.header or ())
        for number, line in lines:
            if '#' in line and _REMARK.match(line) and not (hashed and line.count(self._separator) >= width - 1):
                continue
            if '\0' in line:
                raise self.error(number, 'a NUL character; save the file as plain text')
            try:
                cells = _cells(line, self._separator, self._continued(lines, number) if '"' in line else ())
            except csv.Error as error:
                cause = 'a cell is too long' if 'limit' in str(error) else 'a quotation mark does not end its cell'
                raise self.error(number, cause) from None
            if width and any(cells[width:]):
                raise self.error(number, f'{len(cells)} cells where {width} were expected')
            if any(cells):
                yield number, cells

    def _continued(self, lines: Iterator[tuple[int, str]], number: int) -> Iterator[str]:
        for _, line in lines:
            # Two stray quotation marks would swallow the rows between them.
            if self.header is None or line.count(self._separator) >= len(self.header) - 1:
                raise self.error(number, 'a quotation mark is not closed')
            yield f' {line}'

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Rows by column name, with every column."""
        for number, cells in self.rows():
            yield number, dict(zip(self.header or (), chain(map(unprotect, cells), repeat('')), strict=False))

    def error(self, line: int, cause: str) -> MMDAError:
        return MMDAError(f'{self.path}, line {line}: {cause}.')


def open_table(path: PathLike, *columns: str, aliases: Mapping[str, str] | None = None) -> Table:
    """A table whose header must name ``columns``."""
    table = Table(path, set(columns).issubset, aliases=aliases)
    if table.header is None:
        raise MMDAError(f'{path}: found no header with the columns {", ".join(columns)}.')
    return table


def protect(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula, and us from reading it as a remark."""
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
