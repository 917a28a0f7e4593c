"""The report's figures, as PNG bytes."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..evaluation.rates import error_curve
from ..evaluation.scores import Scores
from .canvas import ATTACK, LIVE, drawing

_DET_TICKS = (0.1, 1, 5, 20, 50, 80, 95)
_MOST_BARS = 20


def _probit(rates: Any) -> np.ndarray:
    return ndtri(np.clip(rates, 1e-6, 1 - 1e-6))


def score_curves(scores: Scores, summary: dict[str, Any]) -> bytes:
    """Histograms with the threshold, and ROC and DET curves with its operating point."""
    has_curve = summary['auc'] is not None
    with drawing(1, 3 if has_curve else 1) as canvas:
        histogram = canvas.axes[0]
        bins = np.histogram_bin_edges(scores.score, 40)
        for rows, name, colour in ((scores.live, 'live', LIVE), (~scores.live, 'attack', ATTACK)):
            histogram.hist(scores.score[rows], bins, color=colour, alpha=0.6, label=name)
        for number, threshold in enumerate(np.unique(scores.threshold[np.isfinite(scores.threshold)])[:_MOST_BARS]):
            histogram.axvline(threshold, color='black', linestyle='--', label=None if number else 'threshold')
        histogram.set(title='Scores', xlabel='score', ylabel='samples', ylim=(0, 1.3 * histogram.get_ylim()[1]))
        histogram.legend(frameon=True)
        if has_curve:
            roc, det = canvas.axes[1:]
            curve = error_curve(scores.live, scores.score)
            roc.plot(100 * curve.far, 100 * (1 - curve.frr), color=LIVE)
            det.plot(_probit(curve.far), _probit(curve.frr), color=LIVE)
            if summary['hter'] is not None:
                frr = summary['bpcer']
                far = 2 * summary['hter'] - frr
                roc.plot(far, 100 - frr, 'ko', label='at the threshold')
                det.plot(_probit(far / 100), _probit(frr / 100), 'ko')
                roc.legend(loc='lower right')
            roc.set(title=f'ROC, AUC {summary["auc"]:.1f}%', xlabel='attacks accepted %', ylabel='live accepted %')
            ticks = _probit(np.array(_DET_TICKS) / 100)
            det.set(title=f'DET, EER {summary["eer"]:.1f}%', xlabel='attacks accepted %', ylabel='live rejected %')
            det.set(xticks=ticks, yticks=ticks, xticklabels=_DET_TICKS, yticklabels=_DET_TICKS)
            det.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
    return canvas.png


def errors(summary: dict[str, Any]) -> bytes:
    """The error rate of each class and of each domain; the worst, if there are many."""
    attacks = [(name, found['apcer'], ATTACK) for name, found in summary['by_attack_type'].items()]
    domains = [
        (f'{domain}: {name}', found[key], colour)
        for domain, found in summary['by_domain'].items()
        for name, key, colour in (('live', 'bpcer', LIVE), ('worst attack', 'apcer', ATTACK))
    ]
    panels = {'Errors by class': [('live', summary['bpcer'], LIVE), *attacks], 'Errors by domain': domains}
    with drawing(1, 2) as canvas:
        for axes, (title, bars) in zip(canvas.axes, panels.items(), strict=True):
            known = sorted((bar for bar in bars if bar[1] is not None), key=lambda bar: bar[1])[-_MOST_BARS:]
            names, rates, colours = zip(*known, strict=True)
            axes.bar_label(axes.barh(range(len(rates)), rates, color=colours), fmt='%.1f', padding=2)
            axes.set(title=title, xlabel='wrongly judged %', xlim=(0, 1.15 * max(*rates, 1)))
            axes.set_yticks(range(len(rates)), [name[:30] for name in names])
    return canvas.png


def training(history: list[dict[str, float]]) -> bytes:
    """Each loss has a panel of its own, as their sizes differ widely. A line marks what ``best.pth`` holds."""
    unit = 'iter' if history and 'iter' in history[0] else 'epoch'
    parts = [key for key in (history[-1] if history else ()) if key.startswith('train_') and key != 'train_loss']
    panels = {f'Training: {key.removeprefix("train_")}': {key: None} for key in parts or ['train_loss']}
    lines: dict[str, Any] = panels | {'Source validation: loss': {'val_loss': None}}
    lines['Source validation, %'] = {'val_eer': 'EER', 'val_acer': 'ACER'}
    chosen = [period[unit] for period in history if period.get('chosen')]
    with drawing(math.ceil(len(lines) / 3), 3) as canvas:
        for axes, (title, labels) in zip(canvas.axes, lines.items(), strict=False):
            for (key, label), colour in zip(labels.items(), (LIVE, ATTACK), strict=False):
                known = [period for period in history if key in period]
                axes.plot([one[unit] for one in known], [one[key] for one in known], '.-', color=colour, label=label)
            for place in chosen:
                axes.axvline(place, color='black', linestyle='--', label=f'chosen: {unit} {place}')
            axes.set(title=title, xlabel=unit)
            axes.xaxis.get_major_locator().set_params(integer=True)
        canvas.axes[len(lines) - 1].legend()
        for axes in canvas.axes[len(lines) :]:
            axes.set_visible(False)
    return canvas.png
