"""Finding two methods' results, and saying how they differ."""

from pathlib import Path
from typing import Any

from ..errors import MMDAError
from ..evaluation.comparison import Pair, align_with, compare
from ..evaluation.score_files import read_results
from ..evaluation.scores import Scores
from ..evaluation.summary import notes, show
from ..tables import align


def _runs(place: Path) -> dict[str, list[Path]]:
    """The score files of each run's seeds: of a file, a work directory, a protocol's run, or all of a protocol's."""
    if place.is_file() or (place / 'scores.csv').is_file():
        return {'': [place]}
    if seeds := sorted(place.glob('seed_*/scores.csv')):
        return {'': seeds}
    runs: dict[str, list[Path]] = {}
    for path in sorted(place.glob('*/seed_*/scores.csv')):
        runs.setdefault(path.parent.parent.name, []).append(path)
    if not runs:
        raise MMDAError(f"{place} is not a score file, a tested work directory, or a protocol's folder of those.")
    return runs


def _shared_runs(first: dict[str, list[Path]], second: dict[str, list[Path]], pattern: str) -> list[str]:
    names = [name for name in first if name in second and name.startswith(pattern)]
    if not names:
        found = ' against '.join(', '.join(filter(None, runs)) or 'one run' for runs in (first, second))
        raise MMDAError(f'The two have no run in common: {found}.')
    if len(tables := sorted({name.partition('_')[0] for name in names})) > 1:
        raise MMDAError(
            f'The two share runs of several tables. Choose by how their names start, as in --runs {tables[0]}.'
        )
    for runs in (first, second):
        for name in names:
            if [path.parent.name for path in runs[name]] != [path.parent.name for path in runs[names[0]]]:
                raise MMDAError(f'{runs[name][0].parent.parent} has other seeds than {names[0]}. Finish the protocol.')
    return names


def compare_results(first: Path, second: Path, pattern: str, resamples: int, seed: int) -> dict[str, Any]:
    sides, flags, pairs = (_runs(first), _runs(second)), {}, []
    names = _shared_runs(*sides, pattern)
    for name in names:
        paths, aligned = [*sides[0][name], *sides[1][name]], list[Scores]()
        for path in paths:
            scores, found = read_results(path)
            flags.update(found)
            try:
                aligned.append(align_with(aligned[0], scores) if aligned else scores)
            except MMDAError as error:
                raise MMDAError(f'{paths[0]} and {path} are not of the same captures: {error}.') from None
        pairs.append(Pair(aligned[: len(sides[0][name])], aligned[len(sides[0][name]) :]))
    if not (figures := compare(pairs, resamples, seed)):
        raise MMDAError('Both live faces and attacks are needed, but the scores are of one class.')
    facts = dict(first=str(first), second=str(second), runs=list(filter(None, names)), seeds=list(map(len, pairs[0])))
    return facts | flags | {'figures': figures}


def _span(bounds: list[float] | None) -> str:
    return '-' if bounds is None else f'{bounds[0]:+.2f} to {bounds[1]:+.2f}'


def _better(name: str, figure: dict[str, Any]) -> str:
    bounds = [*figure['over_videos'], *(figure['over_seeds'] or ())]
    if min(bounds) <= 0 <= max(bounds):
        return 'not shown'
    return 'B' if (figure['difference'] > 0) == (name == 'auc') else 'A'


def format_comparison(found: dict[str, Any]) -> str:
    table = [['%', 'A', 'B', 'B - A', '95% over videos', '95% over seeds', 'better']]
    for name, figure in found['figures'].items():
        values = show(figure['first']), show(figure['second']), f'{figure["difference"]:+.2f}'
        table.append(
            [name.upper(), *values, _span(figure['over_videos']), _span(figure['over_seeds']), _better(name, figure)]
        )
    lines = [f'A is {found["first"]}, and B is {found["second"]}.']
    if found['runs']:
        lines.append(f'Means over {", ".join(found["runs"])}.')
    if min(found['seeds']) < 2:
        lines.append('This compares these models. To compare their methods, give each two seeds or more.')
    else:
        lines.append(
            'Means over {} and {} seeds. One is better only where both intervals say so.'.format(*found['seeds'])
        )
    return '\n'.join([align(table), '', *lines, *notes(found)])
