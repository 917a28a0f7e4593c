"""Adapting a checkpoint to another camera, without training."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from ..datasets.capture_set import CaptureSet, Faces
from ..decision.calibration import Calibration, up_to_fp32
from ..decision.subsets import subset_names
from ..engine.calibration import Embedded, by_subset, score_all
from ..errors import MMDAError
from ..evaluation.rates import allowed_errors, eer_threshold
from ..files import PathLike, require_new
from ..labels import UNLABELLED
from ..models import FASModel
from ..runtime.checkpoints.format import fingerprints_in, model_only, plain, write_checkpoint
from ..runtime.checkpoints.loading import Loaded
from ..runtime.checkpoints.scorer import CheckpointScorer

DEFAULT_BPCER = 5.0
FEWEST_FOR_MAP = 10
FEWEST_FOR_EER = 5


@dataclass(frozen=True)
class Goal:
    """What the captures are used for: ``map``, ``bpcer``, ``apcer`` or ``eer``, and the rate in percent."""

    name: str
    percent: float = 0.0

    @classmethod
    def choose(cls, labels: np.ndarray, bpcer: float | None, apcer: float | None) -> 'Goal':
        classes = set(labels.tolist())
        rates = [rate for rate in (bpcer, apcer) if rate is not None]
        if len(rates) > 1 or not all(0 < rate < 100 for rate in rates):
            raise MMDAError('Choose one of BPCER and APCER, as a percentage between 0 and 100.')
        if classes == {UNLABELLED} and not rates:
            return cls('map')
        if UNLABELLED in classes:
            raise MMDAError('A threshold needs a label on every capture. If all are live, say so with --live.')
        if 1 not in classes or (apcer and 0 not in classes):
            raise MMDAError(f'There are no {"attacks" if 1 in classes else "live faces"} among the captures.')
        if apcer:
            return cls('apcer', apcer)
        return cls('eer') if 0 in classes and not bpcer else cls('bpcer', bpcer or DEFAULT_BPCER)

    def shortfall(self, labels: np.ndarray, attack_types: np.ndarray, videos: np.ndarray) -> str:
        """Why these captures are too few, or '' if they are enough."""
        live, attacks = int((labels == 1).sum()), int((labels == 0).sum())
        if self.name == 'map':
            needed, counts = FEWEST_FOR_MAP, {'captures': len(labels)}
        elif self.name == 'eer':
            needed, counts = FEWEST_FOR_EER, {'live captures': live, 'attacks': attacks}
        else:
            # Below this, one error is already more than the rate.
            needed, counts = math.ceil(100 / self.percent - 1e-9), {'live captures': live}
            if self.name == 'apcer':
                # Frames of one video pass or fail together, so they are no new evidence against an attack.
                kinds = Counter(dict(zip(videos[labels == 0], attack_types[labels == 0], strict=True)).values())
                counts = {f'videos or lone captures of {kind}': size for kind, size in kinds.items()} or {'attacks': 0}
        what, count = min(counts.items(), key=lambda item: item[1])
        return f'{self} needs {needed} {what} or more, but there are {count}' if count < needed else ''

    def threshold(self, scores: np.ndarray, labels: np.ndarray, attack_types: np.ndarray) -> float:
        if self.name == 'eer':
            return eer_threshold(labels, scores)

        def limit(ordered: np.ndarray) -> float:
            # A new capture falls beyond the k-th of n with probability k / (n + 1).
            return float(ordered[allowed_errors(self.percent / 100, len(ordered) + 1) - 1])

        if self.name == 'bpcer':
            return limit(np.sort(scores[labels == 1]))
        groups = [scores[(labels == 0) & (attack_types == kind)] for kind in set(attack_types[labels == 0])]
        return math.nextafter(max(limit(np.sort(group)[::-1]) for group in groups), math.inf)

    def __str__(self) -> str:
        return {'map': "MD2A's map", 'eer': 'The EER'}.get(self.name, f'{self.name.upper()} {self.percent:g}%')


@torch.no_grad()
def adapt(
    model: FASModel, old: Calibration, data: Embedded, attack_types: np.ndarray, videos: np.ndarray, goal: Goal
) -> tuple[Calibration, list[str]]:
    """A new calibration in place of ``old``, and a line for each subset of modalities."""
    thresholds = old.thresholds.copy()
    names = subset_names(model.modalities)
    lines = dict.fromkeys(names, 'unchanged, as too few captures have these modalities')
    changed = False
    for subset, rows, part in by_subset(model, data):
        labels, kinds = part.labels.numpy(), attack_types[rows.numpy()]
        if goal.shortfall(labels, kinds, videos[rows.numpy()]):
            continue
        changed, before = True, thresholds[subset]
        # Live faces alone would bias the map, which is a mean over both classes.
        if not (labels == 1).all():
            model.estimate_statistics(part.tokens, part.present, subset)
        if goal.name == 'map':
            lines[names[subset]] = f'map from {len(labels)} captures; the threshold stays {before:.4f}'
        else:
            thresholds[subset] = up_to_fp32(goal.threshold(score_all(model, part), labels, kinds))
            lines[names[subset]] = f'threshold {before:.4f} -> {thresholds[subset]:.4f}, from {len(labels)} captures'
    if not changed:
        raise MMDAError('Too few of the captures have the same modalities.')
    precision = old.precision if goal.name == 'map' else model.tower_precision()
    origin = {'source': 'calibrate', 'goal': str(goal), 'captures': len(data.labels)}
    new = Calibration(model.modalities, thresholds, model.statistics(), precision, origin)
    return new, [f'{name}: {line}' for name, line in lines.items()]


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
    require_new(Path(out))
    labels = _labels(captures, all_live)
    goal = Goal.choose(labels, bpcer, apcer)
    if goal.name == 'map' and 'maps' not in loaded.calibration.statistics:
        raise MMDAError('This model has no MD2A map, so unlabelled captures would change nothing.')

    with loaded.model.scoring(loaded.calibration):
        precision = loaded.model.tower_precision()
    # The captures are scored as deployment will score by the new thresholds, and not as it did by the old.
    scorer = CheckpointScorer(loaded._replace(calibration=replace(loaded.calibration, precision=precision)))
    faces = Faces(captures, loaded.reader)
    data = _embed(scorer, faces, labels)
    rows = [captures.rows[row] for row in faces.rows]
    attack_types, videos = np.array([row.attack_type for row in rows]), np.array([row.video for row in rows])
    if cause := goal.shortfall(data.labels.numpy(), attack_types, videos):
        raise MMDAError(' '.join([f'{cause}.', *faces.notes()]))
    calibration, changes = adapt(scorer.model, loaded.calibration, data, attack_types, videos, goal)
    forms = loaded.calibration.depth_forms
    if faces.depth_forms and goal.name != 'map':
        forms = sorted(faces.depth_forms)
    calibration = replace(calibration, origin={**calibration.origin, 'depth': forms})
    kinds = Counter(
        kind or ('live' if label == 1 else 'unlabelled')
        for kind, label in zip(attack_types, data.labels.tolist(), strict=True)
    )
    used = f'From {len(set(videos))} videos or lone captures: {", ".join(f"{n} {kind}" for kind, n in kinds.items())}.'
    lines = [f'Calibrated for: {goal}, in {precision}.', used, *faces.notes(), *changes]
    checkpoint = model_only(loaded.checkpoint)
    checkpoint.update(state_dict=scorer.model.state_dict(), calibration=calibration.to_plain())
    seen = np.union1d(fingerprints_in(checkpoint), faces.fingerprints)
    checkpoint['meta'] = checkpoint['meta'] | {'seen': torch.from_numpy(seen)}
    write_checkpoint(plain(checkpoint), out)
    if (labels == 1).all():
        lines.append('APCER is unmeasured: with no attacks among the captures, nothing shows how many would pass.')
    return '\n'.join(lines)
