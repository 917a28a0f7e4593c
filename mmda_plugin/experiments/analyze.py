"""The diagnostics as figures and JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.manifold import TSNE

from ..engine.calibration import Embedded
from ..errors import MMDAError
from ..files import require_new, require_replaceable, write_text
from ..models import MMDAClassifier
from ..models.layers.pairing import PAIRINGS
from . import diagnostics
from .canvas import ATTACK, LIVE, Canvas, drawing

_MOST_POINTS = 1200  # in a t-SNE panel; more would cover each other, and take most of the time


def _draw_shift(canvas: Canvas, shift: dict[str, Any]) -> None:
    ratios, *distances = canvas.axes
    places = np.arange(len(shift))
    for name, colour, offset in (('live', LIVE, -0.2), ('spoof', ATTACK, 0.2)):
        stages = [stage[name] for stage in shift.values()]
        ratios.bar(places + offset, [stage['variance_ratio'] for stage in stages], 0.4, color=colour, label=name)
        for axes, metric in zip(distances, ('l2', 'cosine'), strict=True):
            for pairs, marker, nudge in (('same', 'o', -0.08), ('cross', '^', 0.08)):
                found = [stage[metric].get(pairs, {'mean': np.nan, 'interval': [np.nan] * 2}) for stage in stages]
                x = places + offset + nudge
                axes.plot(x, [one['mean'] for one in found], marker, color=colour, label=f'{name}, {pairs} domain')
                axes.vlines(x, *np.transpose([one['interval'] for one in found]), color=colour)
    titles = ('Between-domain share of variance', 'L2 distance of pairs', 'Cosine distance of pairs')
    for axes, title in zip(canvas.axes, titles, strict=True):
        axes.set(title=title, ylim=(0, 1.35 * axes.get_ylim()[1]))  # room for the legend
        axes.set_xticks(places, [name.replace(' ', '\n') for name in shift])
        axes.legend(fontsize=7)


def _draw_swap(canvas: Canvas, swap: dict[str, Any]) -> None:
    for axes, measure in zip(canvas.axes, swap['same'], strict=True):
        axes.bar(PAIRINGS, [swap[pairing][measure] for pairing in PAIRINGS], color=LIVE)
        axes.set(title=measure.replace('_', ' ').replace('hsic after', 'HSIC after MD2A'), xlabel="partner's domain")
    canvas.axes[-1].axhline(swap['hsic_before'], color=ATTACK, label='before MD2A')
    canvas.axes[-1].set_ylim(0, 1.2 * canvas.axes[-1].get_ylim()[1])
    canvas.axes[-1].legend()


def _draw_layers(canvas: Canvas, by_domain: dict[str, Any]) -> None:
    for axes, reader in zip(canvas.axes, ('classifier', 'prompts'), strict=True):
        for domain, readers in by_domain.items():
            axes.plot(list(readers[reader]), list(readers[reader].values()), '.-', label=domain)
        axes.set(title=f'Read by the {reader}', xlabel='down, then up', ylabel='AUC %')
        axes.tick_params(axis='x', labelsize=7)
        axes.legend()


def _draw_tsne(canvas: Canvas, stages: dict[str, np.ndarray], data: Embedded, domains: list[str]) -> None:
    shown = np.sort(np.random.default_rng(0).permutation(len(data.labels))[:_MOST_POINTS])
    data = data.select(shown)
    for column, (title, features) in enumerate(stages.items()):
        points = TSNE(perplexity=min(30, (len(shown) - 1) / 3), random_state=0).fit_transform(features[shown])
        by_class, by_domain = canvas.axes[column], canvas.axes[column + len(stages)]
        for label, name, colour in ((0, 'spoof', ATTACK), (1, 'live', LIVE)):
            by_class.scatter(*points[data.labels.numpy() == label].T, s=6, color=colour, label=name)
        for number, name in enumerate(domains):
            by_domain.scatter(*points[data.domains.numpy() == number].T, s=6, label=name)
        for axes in (by_class, by_domain):
            axes.set(title=title, xticks=[], yticks=[])
    for axes in canvas.axes[:: len(stages)]:
        axes.legend(markerscale=2, frameon=True)


@torch.no_grad()
def analyze(model: MMDAClassifier, data: Embedded, domains: list[str], synthetic: bool, out: Path) -> list[Path]:
    """Write ``analysis.json`` and a figure for each diagnostic, and return their paths."""
    if len(domains) < 2 or torch.bincount(data.labels, minlength=2).min() < 2:
        raise MMDAError('The diagnostics need two domains or more, and two samples or more of each class.')
    stages = diagnostics.stages(model, data)
    parts = {name: data.select(data.domains == number) for number, name in enumerate(domains)}
    found: dict[str, Any] = {
        'domain_shift': {name: diagnostics.domain_shift(features, data) for name, features in stages.items()},
        'layer_auc': {
            name: diagnostics.layer_aucs(model, part) for name, part in parts.items() if len(part.labels.unique()) == 2
        },
    }
    figures = {
        'domain_shift': ((1, 3), lambda canvas: _draw_shift(canvas, found['domain_shift'])),
        'layer_auc': ((1, 2), lambda canvas: _draw_layers(canvas, found['layer_auc'])),
        'tsne': ((2, len(stages)), lambda canvas: _draw_tsne(canvas, stages, data, domains)),
    }
    if model.has_maps():
        found['pairing_swap'] = diagnostics.pairing_swap(model, data)
        figures['pairing_swap'] = ((1, 4), lambda canvas: _draw_swap(canvas, found['pairing_swap']))

    samples = {name: len(part.labels) for name, part in parts.items()}
    written = [out / 'analysis.json']
    require_replaceable(written[0], '"samples"')
    if not written[0].exists():
        for name in figures:
            require_new(out / f'{name}.png')
    write_text(written[0], json.dumps({'synthetic': synthetic, 'samples': samples} | found, indent=1))
    for name, (shape, draw) in figures.items():
        with drawing(*shape) as canvas:
            draw(canvas)
            if synthetic:
                canvas.figure.supxlabel('Synthetic data', fontsize=8, x=0.99, ha='right')
        written.append(out / f'{name}.png')
        written[-1].write_bytes(canvas.png)
    return written
