"""How far a camera lies from those that trained a model, going by where its live faces score."""

import numpy as np

from ..datasets.capture_set import CaptureSet, Faces
from ..decision.calibration import live_statistics
from ..decision.subsets import subset_ids, subset_names
from ..decision.verdicts import is_live
from ..errors import MMDAError
from ..labels import UNLABELLED
from ..runtime.checkpoints.loading import Loaded
from ..runtime.checkpoints.scorer import CheckpointScorer
from .goals import FEWEST_FOR_SHIFT

_FAR = 1.0  # deviations of the source's live faces
_MOST_ACCEPTED = 25  # percent of a camera's attacks, past which it needs a refit however its live faces score


def check_camera(loaded: Loaded, captures: CaptureSet) -> str:
    """Of the subset of modalities that most captures have. Unlabelled captures are taken to be live."""
    scorer, faces, calibration = CheckpointScorer(loaded), Faces(captures, loaded.reader), loaded.calibration
    scores, subsets = map(np.concatenate, zip(*[(scorer(one), subset_ids(one.present)) for one in faces], strict=True))
    labels, subset = captures.rows.labels[faces.rows], int(np.bincount(subsets).argmax())
    name, threshold = subset_names(calibration.modalities)[subset], calibration.thresholds[subset]
    live, attacks = (scores[(subsets == subset) & rows] for rows in (labels != 0, labels == 0))
    if len(live) < FEWEST_FOR_SHIFT:
        raise MMDAError(f'Placing a camera needs {FEWEST_FOR_SHIFT} live captures or more, but there are {len(live)}.')
    if np.isnan(threshold):
        return f'The model has no threshold for {name}. Run `mmda calibrate`, with attacks.'

    rejected = 100 * np.mean(~is_live(live, threshold))
    lines = [*faces.notes(), f'With {name}, {rejected:.0f}% of {len(live)} live captures are rejected.']
    if (labels == UNLABELLED).any():
        lines.append('Unlabelled captures were taken to be live.')
    accepted = 100 * np.mean(is_live(attacks, threshold)) if len(attacks) else 0
    if len(attacks):
        lines.append(f'{accepted:.0f}% of {len(attacks)} attacks are accepted.')
    mean, deviation = calibration.statistics.get('live', np.zeros((subset + 1, 2)))[subset].tolist()
    if not deviation:
        return '\n'.join([*lines, 'This checkpoint does not record how its own live faces scored, so cannot compare.'])
    shift = (live_statistics(live, threshold)[0] - mean) / deviation
    side = 'above' if shift > 0 else 'below'
    lines.append(
        f"The live captures score {abs(shift):.1f} deviations {side} the live faces that set the model's threshold."
    )
    if abs(shift) > _FAR:
        advice = 'The camera is far from those: calibrate, with attacks if you can.'
    elif not faces.depth_forms <= set(calibration.depth_forms):
        advice = 'Its depth is in a form that is new to the model: calibrate, with attacks if you can.'
    elif accepted > _MOST_ACCEPTED:
        advice = 'That is near, but too many attacks pass: calibrate with both classes.'
    else:
        advice = 'The camera is near those. Calibrating with attacks may still help; without, it will not.'
    return '\n'.join([*lines, advice])
