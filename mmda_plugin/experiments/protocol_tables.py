"""A protocol's results: of one recipe in full, or of several side by side."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..evaluation.summary import SYNTHETIC_NOTE, show
from .protocol_plans import Row
from .protocols import Outcome
from .typesetting import Best, write_table

_TITLES = {
    'hter': 'HTER',
    'eer': 'EER',
    'auc': 'AUC',
    'eer_on_test': 'EER (epoch chosen on the test set)',
    'auc_on_test': 'AUC (epoch chosen on the test set)',
}


class Figure(NamedTuple):
    mean: float | None
    deviation: float | None = None

    def __str__(self) -> str:
        return show(self.mean) + ('' if self.deviation is None else f' ± {self.deviation:.2f}')


def _seeds(row: Row, outcome: Outcome) -> list[int]:
    """Those on which every job of the row finished."""
    return [seed for seed in outcome.seeds if all((job, seed) in outcome.metrics for job in row.jobs)]


def _figure(row: Row, outcome: Outcome, metric: str) -> Figure:
    values = [np.mean([outcome.metrics[job, seed][metric] for job in row.jobs]) for seed in _seeds(row, outcome)]
    return Figure(float(np.mean(values)) if values else None, float(np.std(values, ddof=1)) if values[1:] else None)


def _metrics(outcome: Outcome) -> list[str]:
    return [name for name in _TITLES if all(name in found for found in outcome.metrics.values())]


def _notes(outcomes: list[Outcome]) -> list[str]:
    rows = [row for outcome in outcomes for row in outcome.rows]
    notes = ['HTER uses the epoch and the threshold from source validation.']
    if any(metrics['synthetic'] for outcome in outcomes for metrics in outcome.metrics.values()):
        notes.append(SYNTHETIC_NOTE)
    if lacking := sorted({name for row in rows for job in row.jobs for name in job.lacks}):
        notes.append(f'Where a domain has no {" or ".join(lacking)}, the models go without.')
    if any(row.published != (None, None) for row in rows):
        if outcomes[0].on_published_lists:
            notes.append("The papers' HTER is the EER on the test set, at the best epoch on that same set.")
        else:
            notes.append("The lists are not the benchmark's, so the papers' figures are left out.")
    if failures := sum(len(outcome.failures) for outcome in outcomes):
        notes.append(f'{failures} runs failed and are left out.')
    return notes


def _has_published(outcome: Outcome) -> bool:
    return outcome.on_published_lists and any(row.published != (None, None) for row in outcome.rows)


def write_tables(outcome: Outcome, stem: Path) -> str:
    """One recipe, with a line for each row of its plan. Returns the Markdown."""
    titles = [_TITLES[name] for name in _metrics(outcome)]
    theirs = ["papers' HTER", "papers' AUC"] if _has_published(outcome) else []
    table = [['run', 'seeds', *titles, *theirs]]
    numbers: list[list] = [
        ['run', 'seeds', *[f'{title} {part}' for title in titles for part in Figure._fields], *theirs]
    ]
    for row in outcome.rows:
        figures = [_figure(row, outcome, name) for name in _metrics(outcome)]
        seeds, published = len(_seeds(row, outcome)), row.published[: len(theirs)]
        table.append([row.label, str(seeds), *map(str, figures), *map(show, published)])
        numbers.append([row.label, seeds, *[value for figure in figures for value in figure], *published])
    notes = [f'Percent; mean ± deviation over seeds; {outcome.recipe} recipe.', *_notes([outcome])]
    return write_table(stem, table, numbers, notes)


def write_methods_table(outcomes: list[Outcome], stem: Path) -> str:
    """A line for each recipe, with HTER and AUC under each row of the plan. Returns the Markdown."""

    def line(outcome: Outcome, *metrics: str) -> list[Figure]:
        return [_figure(row, outcome, metric) for row in outcome.rows for metric in metrics]

    lines = {outcome.recipe: line(outcome, 'hter', 'auc') for outcome in outcomes}
    columns = [
        [figure.mean for figure in column if figure.mean is not None] for column in zip(*lines.values(), strict=True)
    ]
    best = [show((max if n % 2 else min)(column)) if column else None for n, column in enumerate(columns)]
    cells = {
        name: [Best(one) if show(one.mean) == top else str(one) for one, top in zip(figures, best, strict=True)]
        for name, figures in lines.items()
    }
    # Figures by other rules stand below, and do not compete.
    for outcome in outcomes:
        if outcome.metrics and 'eer_on_test' in _metrics(outcome):
            lines[f'{outcome.recipe} (EER; epoch chosen on the test set)'] = line(outcome, 'eer_on_test', 'auc_on_test')
    for outcome in filter(_has_published, outcomes):
        lines[f"{outcome.recipe} (the papers')"] = [Figure(value) for row in outcome.rows for value in row.published]

    groups = [row.label for row in outcomes[0].rows]
    table = [['method', *['HTER', 'AUC'] * len(groups)]]
    table += [[name, *cells.get(name, map(str, figures))] for name, figures in lines.items()]
    numbers: list[list] = [['method', *[f'{title} {part}' for title in table[0][1:] for part in Figure._fields]]]
    numbers += [[name, *[value for figure in figures for value in figure]] for name, figures in lines.items()]
    seeds = ', '.join(map(str, outcomes[0].seeds))
    notes = [f'Percent; mean ± deviation over the seeds {seeds}; the best in bold.', *_notes(outcomes)]
    return write_table(stem, table, numbers, notes, groups)
