"""Every figure of a set of scores, in percent, and the table that shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..tables import align
from .rates import allowed_errors, apcer_threshold, error_curve, require_finite
from .scores import Scores, factorize

HEADLINE = ('hter', 'eer', 'auc', 'apcer', 'bpcer', 'acer')
OPERATING_POINTS = {
    'bpcer_at_apcer_1': 'BPCER at APCER 1%',
    'bpcer_at_apcer_5': 'BPCER at APCER 5%',
    'tpr_at_fpr_1': 'TPR at FPR 1%',
    'tpr_at_fpr_0.1': 'TPR at FPR 0.1%',
}
SYNTHETIC_NOTE = 'The data is synthetic: these figures say nothing about real faces.'
CHOSEN_ON_TEST_NOTE = 'The epoch was chosen on the test set, as in the papers: deployment would do worse.'


def _percent(flags: np.ndarray) -> float:
    return 100 * float(flags.mean())


def groups_of(names: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each name, in the names' order."""
    distinct, ids = factorize(names)
    rows = np.split(np.argsort(ids, kind='stable'), np.cumsum(np.bincount(ids))[:-1])
    return dict(sorted(zip(distinct, rows, strict=False), key=lambda group: group[0]))


def threshold_figures(bpcer: float | None, apcers: Sequence[float], counts: Sequence[float]) -> dict[str, float]:
    """Those that follow from the error of live faces, and from each attack type's error and count."""
    figures = ({} if bpcer is None else {'bpcer': bpcer}) | ({'apcer': max(apcers)} if len(apcers) else {})
    if bpcer is not None and len(apcers):
        far = float(np.dot(apcers, counts)) / sum(counts)
        figures.update(acer=(max(apcers) + bpcer) / 2, hter=(far + bpcer) / 2)
    return figures


def _figures(scores: Scores) -> dict[str, Any]:
    live, accepted = scores.live, scores.score >= scores.threshold
    types = {name: rows for name, rows in groups_of(scores.attack_type).items() if name}
    figures: dict[str, Any] = dict.fromkeys([*HEADLINE, 'eer_threshold', *OPERATING_POINTS])
    by_type: dict[str, Any] = {name: {'count': len(rows), 'apcer': None} for name, rows in types.items()}
    if not np.isnan(scores.threshold).any():
        by_type = {name: {'count': len(rows), 'apcer': _percent(accepted[rows])} for name, rows in types.items()}
        apcers = [entry['apcer'] for entry in by_type.values()]
        bpcer = _percent(~accepted[live]) if live.any() else None
        figures.update(threshold_figures(bpcer, apcers, [len(rows) for rows in types.values()]))
    if types and live.any():
        curve = error_curve(live, scores.score)
        eer, figures['eer_threshold'] = curve.equal_error()
        figures.update(eer=100 * eer, auc=100 * curve.auc)
        genuine, attacks = scores.score[live], [scores.score[rows] for rows in types.values()]
        for percent in (1, 5):
            figures[f'bpcer_at_apcer_{percent}'] = _percent(genuine < apcer_threshold(attacks, percent / 100))
        for share in (1, 0.1):
            figures[f'tpr_at_fpr_{share}'] = _percent(genuine >= apcer_threshold([scores.score[~live]], share / 100))
    return figures | {'live': int(live.sum()), 'attacks': int((~live).sum()), 'by_attack_type': by_type}


def summarize(scores: Scores, by_domain: bool = True) -> dict[str, Any]:
    """The contents of ``metrics.json``. A figure is None where it needs an absent class or threshold."""
    require_finite(scores.score)
    summary = _figures(scores)
    shared = (scores.threshold == scores.threshold[0]).all()
    summary['threshold'] = float(scores.threshold[0]) if shared else None
    summary['no_verdict'] = {
        reason: {'live': int(scores.live[rows].sum()), 'attacks': int((~scores.live[rows]).sum())}
        for reason, rows in groups_of(scores.no_verdict).items()
        if reason
    }
    if by_domain:
        domains = groups_of(scores.domain)
        summary['by_domain'] = {
            name: _figures(scores[rows]) if len(domains) > 1 else dict(summary) for name, rows in domains.items()
        }
    return summary


def notes(summary: dict[str, Any]) -> list[str]:
    flags = {'synthetic': SYNTHETIC_NOTE, 'chosen_on_test_set': CHOSEN_ON_TEST_NOTE}
    refused = [
        f'No verdict, and so rejected, for {reason}: {counts["live"]} live, {counts["attacks"]} attacks.'
        for reason, counts in summary.get('no_verdict', {}).items()
    ]
    found = [note for flag, note in flags.items() if summary.get(flag)]
    if seen := summary.get('seen_before'):
        found.append(f'{seen} of the captures trained or calibrated this model, so these figures flatter it.')
    return found + refused


def show(value: float | None) -> str:
    return '-' if value is None else f'{value:.2f}'


def _supports(summary: dict[str, Any], point: str) -> bool:
    """Whether there are so many attacks that the point's rate allows one error. APCER is that of the worst type."""
    counts = [entry['count'] for entry in summary['by_attack_type'].values()]
    attacks = min(counts, default=0) if 'apcer' in point else sum(counts)
    return allowed_errors(float(point.rpartition('_')[2]) / 100, attacks) > 0


def summary_tables(summary: dict[str, Any]) -> list[list[list[str]]]:
    """Tables of text, header first: by domain, by attack type, and at the operating points that the data supports."""
    domains = summary['by_domain'] | ({'all': summary} if len(summary['by_domain']) > 1 else {})
    by_domain = [['domain', *[f'{name.upper()} %' for name in HEADLINE]]]
    by_domain += [[domain, *[show(figures[name]) for name in HEADLINE]] for domain, figures in domains.items()]
    if intervals := summary.get('intervals'):
        by_domain.append(['95% interval', *['-'.join(map(show, intervals.get(name, [None]))) for name in HEADLINE]])
    by_type = [['class', 'samples', 'error %'], ['live (rejected)', str(summary['live']), show(summary['bpcer'])]]
    for name, figures in summary['by_attack_type'].items():
        by_type.append([f'{name} (accepted)', str(figures['count']), show(figures['apcer'])])
    points = [[title, show(summary[name])] for name, title in OPERATING_POINTS.items() if _supports(summary, name)]
    return [by_domain, by_type, [['operating point', '%'], *points]] if points else [by_domain, by_type]


def format_summary(summary: dict[str, Any]) -> str:
    lines = notes(summary)
    if summary['threshold'] is not None:
        lines.insert(0, f'Live means score >= {summary["threshold"]:.6g}.')
    elif summary['bpcer'] is None and summary['apcer'] is None:
        lines.append('HTER, APCER and BPCER need a threshold: give --threshold, or --val with validation scores.')
    if summary['auc'] is not None and summary['auc'] < 30:
        lines.append('Attacks outscore live faces. Are the labels reversed, or is this a spoof score?')
    return '\n\n'.join([*map(align, summary_tables(summary)), '\n'.join(lines)]).rstrip()
