"""A table of scores, and our score file, which ``bob pad metrics`` reads."""

from dataclasses import dataclass, fields

import numpy as np

from ..errors import EXCUSED_REASONS, MMDAError
from ..files import PathLike
from ..names import describe
from ..tables import write_csv

COLUMNS = ('claimed_id', 'test_label', 'is_bonafide', 'attack_type', 'score', 'domain')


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
    no_verdict: np.ndarray  # why a sample was refused, and so has the score 0; empty for the rest

    def __post_init__(self) -> None:
        self.attack_type = np.where(self.live, '', np.where(self.attack_type == '', 'attack', self.attack_type))

    @classmethod
    def from_rows(cls, rows: list[tuple]) -> Scores:
        table = np.array(rows, dtype=object).reshape(len(rows), len(fields(cls)))
        score, live, *names, threshold, no_verdict = table.T
        attack_type, domain, path, subject, video = names
        return cls(
            score.astype(float),
            live.astype(bool),
            attack_type,
            domain,
            path,
            subject,
            video,
            threshold.astype(float),
            no_verdict,
        )

    @classmethod
    def join(cls, parts: list[Scores]) -> Scores:
        if len(parts) == 1:
            return parts[0]
        return cls(*[np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)])

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: np.ndarray) -> Scores:
        return Scores(*[getattr(self, column.name)[rows] for column in fields(self)])

    def video_ids(self) -> np.ndarray:
        """A number (N,) for each video. A sample with no name is a video of its own."""
        names = zip(self.domain, self.video, self.path, strict=True)
        keys = [(domain, video or describe(path).video or row) for row, (domain, video, path) in enumerate(names)]
        return factorize(keys)[1]

    def by_video(self) -> Scores:
        """One row a video, with the mean of its frames' scores. Frames with no verdict count as at a door."""
        ids = self.video_ids()
        if (mixed := self.live != self.live[np.unique(ids, return_index=True)[1]][ids]).any():
            raise MMDAError(f'The video of {self.path[mixed][0]} has both live and attack frames.')
        excused = np.isin(self.no_verdict, EXCUSED_REASONS)
        excused &= (2 * np.bincount(ids, excused) <= np.bincount(ids))[ids]
        frames, ids = self[~excused], ids[~excused]
        videos, counts = frames[np.unique(ids, return_index=True)[1]], np.bincount(ids)
        videos.score = np.bincount(ids, frames.score) / counts
        videos.threshold = videos.threshold + np.bincount(ids, frames.threshold - videos.threshold[ids]) / counts
        refused = np.flatnonzero(frames.no_verdict != '')
        videos.no_verdict[ids[refused]], videos.score[ids[refused]] = frames.no_verdict[refused], 0
        return videos

    def write(self, path: PathLike) -> None:
        """Three columns follow bob's only where they are needed: ``video``, ``threshold`` and ``no_verdict``."""
        subjects = np.where(self.subject == '', 'unknown', self.subject)
        values = [subjects, self.path, self.live, self.attack_type, self.score, self.domain]
        columns = dict(zip(COLUMNS, values, strict=True))
        names = zip(self.video, self.path, strict=True)
        if any(video and video != describe(name.replace('\\', '/')).video for video, name in names):
            columns['video'] = self.video
        if len(np.unique(self.threshold)) > 1:
            columns['threshold'] = self.threshold
        if (self.no_verdict != '').any():
            columns['no_verdict'] = self.no_verdict
        write_csv(path, list(columns), zip(*[column.tolist() for column in columns.values()], strict=True))


def factorize(names: list | np.ndarray) -> tuple[list, np.ndarray]:
    """The distinct names in order of appearance, and each entry's place among them."""
    places: dict = {}
    ids = np.array([places.setdefault(name, len(places)) for name in names], np.int64)
    return list(places), ids
