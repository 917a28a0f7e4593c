"""Reading score files: ours, those of ``mmda infer --csv``, and other methods'."""

import json
import math
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import MMDAError
from ..files import PathLike
from ..labels import UNLABELLED, declared_live_label, parse_label, read_label
from ..tables import Table, fold, unprotect
from .scores import COLUMNS, Scores

_ALIASES = {
    **dict.fromkeys(['label', 'live', 'gt', 'target'], 'is_bonafide'),
    **dict.fromkeys(['path', 'rgb', 'file', 'name'], 'test_label'),
    **dict.fromkeys(['scores', 'prob', 'probability'], 'score'),
    'subject': 'claimed_id',
    'attack': 'attack_type',
    'reason': 'no_verdict',
}
# It starts as a number does, or is one word and a label.
_DAMAGED_ROW = r'^\W*(\d|nan\b|inf\b|\S+[\s,;|]+[01]\s*$)'


def _number(cell: str, name: str) -> float:
    try:
        number = float(cell.replace(',', '.'))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise MMDAError(f'{cell!r} is not a finite {name}')
    return number


def _is_bare_row(cells: list[str]) -> bool:
    try:
        float(cells[0].replace(',', '.'))
    except ValueError:
        return False
    return len(cells) == 2 and parse_label(cells[1]) is not None


def _is_commented_out(subject: str, path: str, subjects: set[str]) -> bool:
    """The first of our files left a subject such as ``#7`` bare, so only what follows the ``#`` can tell."""
    mark, rest = subject[:1], subject[1:]
    is_in_path = not rest.isdigit() and rest in path and subject not in path
    return mark == '#' and (rest[:1] in ' ' or rest in subjects or is_in_path)


def read_scores(path: PathLike, live_label: int | None = None) -> Scores:
    """Read a table with ``score`` and ``is_bonafide`` (or ``label``) columns, or bare ``score label`` rows."""
    table = Table(path, {'score', 'is_bonafide'}.issubset, _is_bare_row, _ALIASES, _DAMAGED_ROW)
    declared, header = declared_live_label(table), table.header or ['score', 'is_bonafide']
    live_label = live_label if declared is None else declared
    is_ours = tuple(header[: len(COLUMNS)]) == COLUMNS
    names = ['score', 'is_bonafide', 'attack_type', 'domain', 'test_label', 'claimed_id', 'video', 'threshold']
    pick = itemgetter(*[header.index(name) if name in header else -1 for name in [*names, 'no_verdict']])
    rows, domains, padding = [], {'': Path(path).stem}, [''] * len(header)
    for line, cells in table.rows(hashed=is_ours):
        try:
            if table.header is None and any(cells[2:]):
                raise MMDAError(f'{len(cells)} cells')
            score, label, kind, domain, name, subject, video, threshold, refusal = pick(cells + padding)
            label, kind = read_label(label, live_label, unprotect(kind))
            if label == UNLABELLED:
                raise MMDAError('no label')
            # With no verdict, a capture is rejected at any threshold.
            score = 0.0 if refusal and not score else _number(score, 'score')
            has_threshold = threshold or ('threshold' in header and not refusal)
            threshold = _number(threshold, 'threshold') if has_threshold else math.nan
        except MMDAError as error:
            hint = '' if table.header else ' (expected `score label` rows, or a header with those two columns)'
            raise table.error(line, f'{error}{hint}') from None
        domain = domains.setdefault(fold(domain), unprotect(domain))
        rows.append((score, label, kind, domain, unprotect(name), subject, unprotect(video), threshold, refusal))
    if is_ours:
        subjects = {row[5] for row in rows} | {'unknown'}
        rows = [row for row in rows if not _is_commented_out(row[5], row[4], subjects)]
    if not rows:
        raise MMDAError(f'{path}: there are no scores.')
    scores = Scores.from_rows(rows)
    scores.subject[:] = list(map(unprotect, scores.subject))
    if (unknown := np.isnan(scores.threshold)).any() and not unknown.all():
        scores.threshold[unknown] = scores.threshold[~unknown].max()
    return scores


def read_results(path: Path, live_label: int | None = None) -> tuple[Scores, dict[str, Any]]:
    """A score file or a work directory's. Our own take their threshold and their flags from ``metrics.json``."""
    path = path / 'scores.csv' if path.is_dir() else path
    scores, beside = read_scores(path, live_label), path.with_name('metrics.json')
    if path.name != 'scores.csv' or not beside.is_file():
        return scores, {}
    try:
        stored = json.loads(beside.read_text(encoding='utf-8'))
    except ValueError as error:
        raise MMDAError(f'{beside}: {error}.') from None
    if stored.get('threshold') is not None:
        scores.threshold[:] = stored['threshold']
    return scores, {
        flag: stored[flag] for flag in ('synthetic', 'chosen_on_test_set', 'seen_before') if stored.get(flag)
    }


def require_disjoint(parts: dict[Path, Scores]) -> None:
    """Pooling two models' scores of the same captures would describe neither model."""
    owners: dict[object, Path] = {}
    for path, scores in parts.items() if len(parts) > 1 else ():
        # A file without domains has its own name for one, and without names it is known only by its labels.
        domains = np.where(scores.domain == path.stem, '', scores.domain)
        is_named = (scores.path != '').all()
        for key in zip(domains, scores.path, strict=True) if is_named else [(*domains[:1], scores.live.tobytes())]:
            if owners.setdefault(key, path) != path:
                example = f'such as {key[1]!s}' if is_named else 'as their labels are the same, row for row'
                raise MMDAError(f'{owners[key]} and {path} score the same captures, {example}. Give one at a time.')
