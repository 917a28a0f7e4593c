"""Score files: ours, which ``bob pad metrics`` reads, and other methods'."""

import json
import math
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from ..errors import MMDAError
from ..files import PathLike
from ..labels import parse_label
from ..names import describe
from ..tables import Table, fold, unprotect, write_csv

COLUMNS = ('claimed_id', 'test_label', 'is_bonafide', 'attack_type', 'score', 'domain')
_ALIASES = {
    **dict.fromkeys(['label', 'live', 'gt', 'target'], 'is_bonafide'),
    **dict.fromkeys(['path', 'rgb', 'file', 'name'], 'test_label'),
    **dict.fromkeys(['scores', 'prob', 'probability'], 'score'),
    'subject': 'claimed_id',
    'attack': 'attack_type',
}


@dataclass
class Scores:
    """One entry (N,) for each sample in every column."""

    score: np.ndarray
    live: np.ndarray
    attack_type: np.ndarray
    domain: np.ndarray
    path: np.ndarray
    subject: np.ndarray
    video: np.ndarray  # empty where it follows from the path
    threshold: np.ndarray  # NaN where it is not known

    def __post_init__(self) -> None:
        self.attack_type = np.where(self.live, '', np.where(self.attack_type == '', 'attack', self.attack_type))

    @classmethod
    def from_rows(cls, rows: list[tuple]) -> 'Scores':
        table = np.array(rows, dtype=object).reshape(len(rows), len(fields(cls)))
        score, live, attack_type, domain, path, subject, video, threshold = table.T
        return cls(
            score.astype(float), live.astype(bool), attack_type, domain, path, subject, video, threshold.astype(float)
        )

    @classmethod
    def join(cls, parts: list['Scores']) -> 'Scores':
        if len(parts) == 1:
            return parts[0]
        return cls(*[np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)])

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: np.ndarray) -> 'Scores':
        return Scores(*[getattr(self, column.name)[rows] for column in fields(self)])

    def video_ids(self) -> np.ndarray:
        """A number (N,) for each video. A sample with no name is a video of its own."""
        names = zip(self.domain, self.video, self.path, strict=True)
        keys = [(domain, video or describe(path).video or row) for row, (domain, video, path) in enumerate(names)]
        return factorize(keys)[1]

    def by_video(self) -> 'Scores':
        """One row a video, with the mean of its frames' scores."""
        ids = self.video_ids()
        videos = self[np.unique(ids, return_index=True)[1]]
        if (mixed := self.live != videos.live[ids]).any():
            raise MMDAError(f'The video of {self.path[mixed][0]} has both live and attack frames.')
        frames = np.bincount(ids)
        videos.score = np.bincount(ids, self.score) / frames
        videos.threshold = videos.threshold + np.bincount(ids, self.threshold - videos.threshold[ids]) / frames
        return videos

    def write(self, path: PathLike) -> None:
        """Two columns follow bob's only where they are needed: ``video`` and ``threshold``."""
        subjects = np.where(self.subject == '', 'unknown', self.subject)
        values = [subjects, self.path, self.live, self.attack_type, self.score, self.domain]
        columns = dict(zip(COLUMNS, values, strict=True))
        names = zip(self.video, self.path, strict=True)
        if any(video and video != describe(name.replace('\\', '/')).video for video, name in names):
            columns['video'] = self.video
        if len(np.unique(self.threshold)) > 1:
            columns['threshold'] = self.threshold
        write_csv(path, list(columns), zip(*[column.tolist() for column in columns.values()], strict=True))


def factorize(names: list | np.ndarray) -> tuple[list, np.ndarray]:
    """The distinct names in order of appearance, and each entry's place among them."""
    places: dict = {}
    ids = np.array([places.setdefault(name, len(places)) for name in names], np.int64)
    return list(places), ids


def _number(cell: str) -> float:
    try:
        return float(cell.replace(',', '.'))
    except ValueError:
        return math.nan


def _is_bare_row(cells: list[str]) -> bool:
    return len(cells) == 2 and not math.isnan(_number(cells[0])) and parse_label(cells[1]) is not None


def read_scores(path: PathLike, live_label: int = 1) -> Scores:
    """Read a table with ``score`` and ``is_bonafide`` (or ``label``) columns, or bare ``score label`` rows."""
    table = Table(path, {'score', 'is_bonafide'}.issubset, _is_bare_row, _ALIASES)
    header = table.header or ['score', 'is_bonafide']
    if table.header is None and (stray := [line for line in table.title if line[0] in '-.0123456789']):
        raise MMDAError(f'{path}: cannot read {stray[0]!r} as `score label`.')
    wanted = ['score', 'is_bonafide', 'attack_type', 'domain', 'test_label', 'claimed_id', 'video', 'threshold']
    cells = table.columns(header, wanted)
    if not len(cells['line']):
        raise MMDAError(f'{path}: there are no scores.')

    def check(faulty: np.ndarray, column: str, cause: str) -> None:
        if faulty.any():
            row = faulty.argmax()
            hint = '' if table.header else ' (expected `score label` rows, or a header with those two columns)'
            raise table.error(cells['line'][row], f'{cells[column][row]!r} {cause}{hint}')

    def text(column: str) -> np.ndarray:
        return np.array([unprotect(cell) if cell[:1] == "'" else cell for cell in cells[column]], dtype=object)

    score = np.array(list(map(_number, cells['score'])))
    check(~np.isfinite(score), 'score', 'is not a finite score')
    spellings, ids = factorize(cells['is_bonafide'])
    labels = [parse_label(spelling) for spelling in spellings]
    check(np.array([label is None for label in labels])[ids], 'is_bonafide', 'is not a label')
    live = np.array([label[0] == (live_label if label[1] else 1) for label in labels if label])[ids]
    threshold = np.full(len(score), np.nan)
    if 'threshold' in header:
        threshold = np.array(list(map(_number, cells['threshold'])))
        check(~np.isfinite(threshold), 'threshold', 'is not a finite threshold')
    spellings, ids = factorize(text('attack_type'))
    attack_type, domain = np.array(list(map(fold, spellings)), dtype=object)[ids], text('domain')
    domain = np.where(domain == '', Path(path).stem, domain)
    return Scores(score, live, attack_type, domain, text('test_label'), text('claimed_id'), text('video'), threshold)


def read_results(path: Path, live_label: int = 1) -> tuple[Scores, list[str]]:
    """A score file or a work directory's. Our own take their threshold and their flags from ``metrics.json``."""
    path = path / 'scores.csv' if path.is_dir() else path
    scores, beside = read_scores(path, live_label), path.with_name('metrics.json')
    if path.name != 'scores.csv' or not beside.is_file():
        return scores, []
    try:
        stored = json.loads(beside.read_text(encoding='utf-8'))
    except ValueError as error:
        raise MMDAError(f'{beside}: {error}.') from None
    if stored.get('threshold') is not None:
        scores.threshold[:] = stored['threshold']
    return scores, [flag for flag, value in stored.items() if value is True]
