"""What a teacher makes of the user's captures, which is all that a student learns from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datasets.capture_set import CaptureSet, Faces
from ..datasets.captures import fingerprint
from ..decision.calibration import log_odds
from ..decision.subsets import subset_ids, subset_masks
from ..errors import MMDAError
from ..evaluation.scores import factorize
from ..runtime.captures import Pixels, Reader
from ..runtime.checkpoints.scorer import CheckpointScorer

MOST_CAPTURES = 100_000  # their pixels are held in memory, 37 KB each at the student's size
FEWEST_OF_A_VERDICT = 10
_HELD_OUT = 5  # one group in so many


class Lessons(NamedTuple):
    images: Tensor  # uint8 (N, M, 3, S, S), at the student's size
    present: Tensor  # (N, M)
    margins: np.ndarray  # (N, subsets): the teacher's log odds above its threshold; NaN where it gives no verdict
    labels: np.ndarray  # (N,), for the report alone
    held_out: np.ndarray  # (N,)


def _margins(teacher: CheckpointScorer, batch: Pixels) -> np.ndarray:
    tokens, thresholds = teacher.embed_subsets(batch), teacher.calibration.thresholds
    margins = np.full((len(tokens), len(thresholds)), np.nan, np.float32)
    for subset, mask in enumerate(subset_masks(batch.present.shape[1])):
        if (rows := (batch.present >= mask).all(axis=1)).any():
            scores = teacher.score_subset(tokens[torch.from_numpy(rows)], np.tile(mask, (int(rows.sum()), 1)))
            margins[rows, subset] = log_odds(scores) - log_odds(thresholds[subset])
    return margins


def _ask(teacher: CheckpointScorer, faces: Faces, known: dict[int, Tensor], save: Callable[[], None]) -> np.ndarray:
    """The margins (N, subsets). ``known`` has each batch's by its pixels, so a resumed run asks nothing twice."""
    found = []
    for batch in faces:
        if (key := fingerprint(batch.images)) not in known:
            known[key] = torch.from_numpy(_margins(teacher, batch))
            save()
        found.append(known[key].numpy())
        if len(faces.rows) > MOST_CAPTURES:
            raise MMDAError(f'The limit is {MOST_CAPTURES:,} captures and frames. Lower --fps.')
    return np.concatenate(found)


def _hold_out(captures: CaptureSet, rows: list[int]) -> np.ndarray:
    """Whole subjects, or else videos, as the frames of one are near copies."""
    used = [captures.rows[row] for row in rows]
    groups = np.arange(len(used))
    for names in ([row.video for row in used], [row.subject for row in used]):
        if all(names) and len(set(names)) >= _HELD_OUT:
            groups = factorize(names)[1]
    return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _HELD_OUT == 0


def teachable(margins: np.ndarray) -> np.ndarray:
    """The subsets (subsets,) in which the teacher both accepts and rejects enough to show where its line runs."""
    return np.minimum((margins >= 0).sum(axis=0), (margins < 0).sum(axis=0)) >= FEWEST_OF_A_VERDICT


def gather_lessons(
    teacher: CheckpointScorer, captures: CaptureSet, reader: Reader, known: dict[int, Tensor], save: Callable[[], None]
) -> tuple[Lessons, Faces]:
    """``reader`` is the student's. Each model reads the files itself, as it will at a door."""
    if len(captures) > MOST_CAPTURES:
        raise MMDAError(f'The limit is {MOST_CAPTURES:,} captures, and there are {len(captures):,}.')
    asked, faces = Faces(captures, teacher.reader), Faces(captures, reader)
    margins = _ask(teacher, asked, known, save)
    images, present = (torch.from_numpy(np.concatenate(column)) for column in zip(*faces, strict=True))
    if faces.rows != asked.rows:
        raise MMDAError('The captures changed while they were read. Run the command again.')
    held_out = _hold_out(captures, faces.rows)
    subsets = teachable(margins[~held_out])
    if not subsets[subset_ids(present.numpy())].any():
        own = margins[np.arange(len(margins)), subset_ids(present.numpy())]
        raise MMDAError(
            f'The teacher calls {(own >= 0).sum()} of these captures live and {(own < 0).sum()} attacks. A student '
            f'needs {FEWEST_OF_A_VERDICT} or more of each, besides the fifth that is held out.'
        )
    margins[:, ~subsets] = np.nan
    return Lessons(images, present, margins, captures.rows.labels[faces.rows], held_out), faces
