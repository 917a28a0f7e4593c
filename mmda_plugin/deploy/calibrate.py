"""Adapting a checkpoint to another camera, with none of the images that trained it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..datasets.capture_set import CaptureSet, Faces
from ..engine.calibration import Embedded
from ..errors import MMDAError
from ..files import PathLike
from ..runtime.checkpoints.format import fingerprints_in, model_only, plain, require_new_checkpoint, write_checkpoint
from ..runtime.checkpoints.loading import Loaded
from ..runtime.checkpoints.scorer import CheckpointScorer
from .adaptation import Names, adapt
from .goals import Goal


def _embed(scorer: CheckpointScorer, faces: Faces, labels: np.ndarray) -> Embedded:
    tokens, present = [], []
    for batch in faces:
        tokens.append(scorer.embed_subsets(batch))
        present.append(torch.from_numpy(batch.present))
    columns = (torch.from_numpy(column[faces.rows]) for column in (labels, faces.captures.rows.domain_ids))
    return Embedded(torch.cat(tokens), torch.cat(present), *columns)


def _labels(captures: CaptureSet, all_live: bool) -> np.ndarray:
    labels = captures.rows.labels
    if captures.unclear:
        raise MMDAError(f'{captures.unclear[0]}: its folders could mean a live face or an attack. Rename them.')
    if all_live and (labels == 0).any():
        attack = captures.rows[int((labels == 0).argmax())]
        raise MMDAError(f'--live says that every capture is live, but {attack.origin} is {attack.attack_type}.')
    return np.ones_like(labels) if all_live else labels


def calibrate_checkpoint(
    loaded: Loaded,
    captures: CaptureSet,
    out: PathLike,
    all_live: bool = False,
    bpcer: float | None = None,
    apcer: float | None = None,
) -> str:
    """Write an adapted checkpoint to ``out``, a new file, and return what changed."""
    require_new_checkpoint(Path(out))
    labels = _labels(captures, all_live)
    goal = Goal.choose(labels, bpcer, apcer)
    if goal.name == 'map' and 'maps' not in loaded.calibration.statistics:
        raise MMDAError('This model has no MD2A map, so unlabelled captures would change nothing.')
    if goal.name == 'shift' and not np.any(loaded.calibration.statistics.get('live', 0)):
        raise MMDAError('This checkpoint does not record how its own live faces scored. Choose a rate: --bpcer 5.')

    with loaded.model.scoring(loaded.calibration):
        precision = loaded.model.tower_precision()
    # The captures are scored as deployment will score by the new thresholds, and not as it did by the old.
    scorer = CheckpointScorer(loaded._replace(calibration=replace(loaded.calibration, precision=precision)))
    faces = Faces(captures, loaded.reader)
    data = _embed(scorer, faces, labels)
    rows = [captures.rows[row] for row in faces.rows]
    names = Names(*np.array([(row.attack_type, row.video, row.subject) for row in rows]).T)
    if cause := goal.shortfall(data.labels.numpy(), names.attack_types, names.videos):
        raise MMDAError(' '.join([f'{cause}.', *faces.notes()]))
    calibration, changes = adapt(scorer.model, loaded.calibration, data, names, goal)
    if faces.depth_forms and (data.labels == 0).any():  # only attacks can show that a form of depth is safe
        calibration = replace(calibration, origin={**calibration.origin, 'depth': sorted(faces.depth_forms)})

    checkpoint = model_only(loaded.checkpoint)
    checkpoint.update(state_dict=scorer.model.state_dict(), calibration=calibration.to_plain())
    seen = np.union1d(fingerprints_in(checkpoint), faces.fingerprints)
    checkpoint['meta'] = checkpoint['meta'] | {'seen': torch.from_numpy(seen)}
    write_checkpoint(plain(checkpoint), out)

    kinds = Counter(kind or ('unlabelled' if goal.name == 'map' else 'live') for kind in names.attack_types)
    counts = ', '.join(f'{count} {kind}' for kind, count in kinds.items())
    lines = [
        f'Calibrated for: {goal}, in {precision}.',
        f'Captures: {counts}, from {len(set(names.videos))} videos or lone images.',
    ]
    lines += [*faces.notes(), *changes]
    if (data.labels == 1).all():
        lines.append('APCER is unmeasured: with no attacks among the captures, nothing shows how many would pass.')
    return '\n'.join(lines)
