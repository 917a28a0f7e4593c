"""A work directory's results as one self-contained HTML page."""

import base64
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..datasets.lists import padisi_image
from ..errors import MMDAError
from ..evaluation.provenance import require_current
from ..evaluation.resampling import bootstrap
from ..evaluation.score_files import read_results
from ..evaluation.scores import Scores
from ..evaluation.summary import notes, summarize, summary_tables
from ..files import require_replaceable, write_text
from ..runtime.images import read_image
from . import plots

_WORST = 6  # of each class

type HeatMap = Callable[[str], bytes]  # from a capture's name to a PNG


def _inline(png: bytes) -> str:
    return f'data:image/png;base64,{base64.b64encode(png).decode()}'


def _thumbnail(root: Path, name: str) -> str:
    image = read_image(root / (padisi_image(name) or name.replace('\\', '/')), 'rgb')
    image.thumbnail((112, 112))
    png = io.BytesIO()
    image.save(png, 'PNG')
    return _inline(png.getvalue())


def _worst_errors(scores: Scores, faces: Path | None, heat_map: HeatMap | None) -> list[dict[str, Any]]:
    margins = np.where(scores.live, -1, 1) * (scores.score - scores.threshold)
    wrong = np.isfinite(margins) & (scores.live != (scores.score >= scores.threshold))
    classes = [np.flatnonzero(wrong & (scores.live == live)) for live in (False, True)]
    return [
        {
            'path': scores.path[row],
            'kind': scores.attack_type[row] or 'live',
            'domain': scores.domain[row],
            'score': f'{scores.score[row]:.4f}',
            'thumbnail': faces and _thumbnail(faces, scores.path[row]),
            'heat_map': heat_map and _inline(heat_map(scores.path[row])),
        }
        for rows in classes
        for row in rows[np.argsort(-margins[rows])[:_WORST]]
    ]


def _run_name(folder: Path) -> str:
    """A protocol keeps a run in ``<run>/seed_N``."""
    return f'{folder.parent.name}, {folder.name.replace("_", " ")}' if folder.name.startswith('seed_') else folder.name


def write_report(
    work_dir: Path, out: Path | None = None, faces: Path | None = None, heat_map: HeatMap | None = None
) -> Path:
    """Write the page, and return its path. Only ``faces``, a data root, or ``heat_map`` puts faces on it."""
    if not (work_dir / 'scores.csv').is_file():
        raise MMDAError(f'{work_dir} has no scores.csv. Run `mmda test` with this --work-dir first.')
    require_current(work_dir)
    scores, flags = read_results(work_dir)
    summary = summarize(scores) | flags | {'intervals': bootstrap(scores)}
    figures = {'Scores and curves': plots.score_curves(scores, summary)}
    if np.isfinite(scores.threshold).all():
        figures['Errors at the threshold'] = plots.errors(summary)
    if (history := work_dir / 'history.json').is_file():
        figures['Training'] = plots.training(json.loads(history.read_text()))

    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = pages.get_template('report.html').render(
        name=_run_name(work_dir.resolve()),
        summary=summary,
        notes=notes(summary),
        tables=summary_tables(summary),
        figures={title: _inline(png) for title, png in figures.items()},
        worst=_worst_errors(scores, faces, heat_map),
        shows_faces=faces is not None,
        shows_heat=heat_map is not None,
    )
    out = out or work_dir / 'report.html'
    require_replaceable(out, ': anti-spoofing report</title>')
    write_text(out, page)
    return out
