"""A protocol's results as Markdown, CSV and LaTeX."""

import re
from pathlib import Path

import numpy as np

from ..evaluation.summary import SYNTHETIC_NOTE, show
from ..files import write_text
from ..tables import align, write_csv
from .protocol_plans import Row
from .protocols import Outcome

_TITLES = {
    'hter': 'HTER',
    'eer': 'EER',
    'auc': 'AUC',
    'eer_on_test': 'EER (epoch chosen on the test set)',
    'auc_on_test': 'AUC (epoch chosen on the test set)',
}
_LATEX = {'\\': r'\textbackslash{}', '~': r'\textasciitilde{}', '^': r'\textasciicircum{}', '±': r'$\pm$'}
_LATEX |= {'<': r'\textless{}', '>': r'\textgreater{}'} | {mark: '\\' + mark for mark in '&%$#_{}'}


def _statistics(row: Row, outcome: Outcome, metric: str) -> tuple[int, float | None, float | None]:
    """The seeds on which every job of the row finished, and the mean and sample deviation over them."""
    seeds = [seed for seed in outcome.seeds if all((job, seed) in outcome.metrics for job in row.jobs)]
    values = [np.mean([outcome.metrics[job, seed][metric] for job in row.jobs]) for seed in seeds]
    return len(seeds), float(np.mean(values)) if values else None, float(np.std(values, ddof=1)) if values[1:] else None


def _notes(outcome: Outcome) -> list[str]:
    notes = [
        f'Percent; mean ± deviation over seeds; {outcome.recipe} recipe.',
        'HTER uses the epoch and the threshold from source validation.',
    ]
    if any(metrics['synthetic'] for metrics in outcome.metrics.values()):
        notes.append(SYNTHETIC_NOTE)
    if outcome.on_published_lists:
        notes.append("The papers' HTER is the EER on the test set, at the best epoch on that same set.")
    else:
        notes.append("The lists are not the benchmark's, so the papers' figures are left out.")
    return notes + [f'{len(outcome.failures)} runs failed and are left out.'] * bool(outcome.failures)


def latex(table: list[list[str]], notes: list[str]) -> str:
    def escape(text: str) -> str:
        return re.sub('.', lambda mark: _LATEX.get(mark[0], mark[0]), text)

    header, *rows = [' & '.join(map(escape, cells)) + r' \\' for cells in table]
    lines = [r'\begin{table}', r'\centering', rf'\caption{{{escape(" ".join(notes))}}}']
    lines += [rf'\begin{{tabular}}{{l{"r" * (len(table[0]) - 1)}}}', r'\hline', header, r'\hline', *rows, r'\hline']
    return '\n'.join([*lines, r'\end{tabular}', r'\end{table}', ''])


def write_tables(rows: list[Row], outcome: Outcome, stem: Path) -> str:
    """Write ``stem``.md, .csv and .tex, and return the Markdown."""
    metrics = [name for name in _TITLES if all(name in found for found in outcome.metrics.values())]
    theirs = ["papers' HTER", "papers' AUC"] * outcome.on_published_lists
    table, numbers = [['run', 'seeds', *[_TITLES[name] for name in metrics], *theirs]], []
    for row in rows:
        figures = [_statistics(row, outcome, name) for name in metrics]
        published = row.published[: len(theirs)]
        cells = [show(mean) + ('' if deviation is None else f' ± {deviation:.2f}') for _, mean, deviation in figures]
        table.append([row.label, str(figures[0][0]), *cells, *map(show, published)])
        numbers.append([row.label, figures[0][0], *[value for figure in figures for value in figure[1:]], *published])

    notes = _notes(outcome)
    header = [
        'run',
        'seeds',
        *[f'{_TITLES[name]} {part}' for name in metrics for part in ('mean', 'deviation')],
        *theirs,
    ]
    write_csv(stem.with_suffix('.csv'), [*header, 'notes'], [[*cells, ' '.join(notes)] for cells in numbers])
    write_text(stem.with_suffix('.tex'), latex(table, notes))
    markdown = '\n'.join([align(table), '', *notes, ''])
    write_text(stem.with_suffix('.md'), markdown)
    return markdown
