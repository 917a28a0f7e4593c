"""A table as Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..files import write_text
from ..tables import align, write_csv

_LATEX = {'\\': r'\textbackslash{}', '~': r'\textasciitilde{}', '^': r'\textasciicircum{}', '±': r'$\pm$'}
_LATEX |= {'<': r'\textless{}', '>': r'\textgreater{}', '|': r'\textbar{}'}
_LATEX |= {mark: '\\' + mark for mark in '&%$#_{}'}
_LATEX |= {mark: '{' + mark + '}' for mark in '[*'}  # after a row's end, either would be its option


class Best(str):
    """A cell to set in bold."""


def _latex_cell(text: str) -> str:
    escaped = re.sub('.', lambda mark: _LATEX.get(mark[0], mark[0]), text)
    return rf'\textbf{{{escaped}}}' if isinstance(text, Best) else escaped


def _markdown_cell(text: str) -> str:
    escaped = re.sub(r'[\\|*<`\[]', r'\\\g<0>', text)
    return f'**{escaped}**' if isinstance(text, Best) else escaped


def latex(table: list[list[str]], notes: list[str], groups: Sequence[str] = ()) -> str:
    """It needs no package."""
    header, *rows = [' & '.join(map(_latex_cell, cells)) + r' \\' for cells in table]
    lines = [r'\begin{table}', r'\centering', rf'\caption{{{_latex_cell(" ".join(notes))}}}']
    lines += [rf'\begin{{tabular}}{{l{"r" * (len(table[0]) - 1)}}}', r'\hline']
    if groups:
        span = (len(table[0]) - 1) // len(groups)
        lines.append(''.join(rf' & \multicolumn{{{span}}}{{c}}{{{_latex_cell(name)}}}' for name in groups) + r' \\')
    return '\n'.join([*lines, header, r'\hline', *rows, r'\hline', r'\end{tabular}', r'\end{table}', ''])


def grouped(header: list[str], groups: Sequence[str]) -> list[str]:
    """A header whose columns after the first fall evenly under ``groups``, with those in the names."""
    span = (len(header) - 1) // max(len(groups), 1)
    return [header[0], *[f'{groups[n // span]}: {name}' for n, name in enumerate(header[1:])]] if groups else header


def write_table(
    stem: Path, table: list[list[str]], numbers: list[list], notes: list[str], groups: Sequence[str] = ()
) -> str:
    """Write ``stem``.md and .tex from ``table``, and .csv from ``numbers``; each has its header first.

    Returns the Markdown.
    """
    rows = [[*cells, ' '.join(notes)] for cells in numbers[1:]]
    write_csv(stem.with_suffix('.csv'), [*grouped(numbers[0], groups), 'notes'], rows)
    write_text(stem.with_suffix('.tex'), latex(table, notes, groups))
    cells = [list(map(_markdown_cell, row)) for row in (grouped(table[0], groups), *table[1:])]
    markdown = '\n'.join([align(cells), '', *notes, ''])
    write_text(stem.with_suffix('.md'), markdown)
    return markdown
