"""Training a student on a teacher's lessons, and setting its thresholds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.optim import build_optim_wrapper
from mmpretrain.structures import DataSample
from tqdm import tqdm

from ..decision.calibration import Calibration, live_statistics, up_to_fp32
from ..decision.subsets import subset_ids, subset_names
from ..decision.verdicts import is_live
from ..engine.calibration import Embedded, by_subset, score_all
from ..errors import MMDAError
from ..evaluation.rates import error_curve
from ..labels import UNLABELLED
from ..models import MMDAClassifier
from ..tables import align
from .lessons import Lessons

_SOFTNESS = 0.5  # of the deviation of the teacher's margins; what lies nearer to its line is taught as doubtful
_BATCH = 64


def soft_labels(margins: np.ndarray) -> torch.Tensor:
    """Margins (N, subsets) to 0..1, with a half on the teacher's threshold. NaN stays."""
    scales = _SOFTNESS * np.ma.masked_invalid(margins).std(axis=0).filled(1)
    return torch.from_numpy((1 + np.tanh(margins / scales)) / 2).float()


def train_student(
    model: MMDAClassifier, config: Config, lessons: Lessons, steps: int, state: dict[str, Any], save: Callable[[], None]
) -> None:
    """The student sees each capture as other cameras would, and must say what the teacher said of the plain one.

    It goes on from ``state``, and keeps that up to date for ``save``.
    """
    optimizer = build_optim_wrapper(model, config.optim_wrapper.to_dict() | {'type': 'OptimWrapper'}).optimizer
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    parts: dict[str, Any] = dict(model=model, optimizer=optimizer, schedule=schedule)
    for name in parts.keys() & state.keys():
        parts[name].load_state_dict(state[name])
    targets, pool = soft_labels(lessons.margins), torch.from_numpy(np.flatnonzero(~lessons.held_out))
    model.train()
    done = state.get('step', 0)
    for step in tqdm(range(done, steps), 'Teaching', steps, initial=done, unit='step', delay=1):
        torch.manual_seed(config.randomness.seed * steps + step)  # so that a resumed run draws the same
        rows = pool[torch.randint(len(pool), (config.train_dataloader.batch_size,))]
        batch = dict(inputs=lessons.images[rows], present=lessons.present[rows], data_samples=[])
        batch = model.data_preprocessor(batch, training=True)
        taught = targets[rows, subset_ids(batch['present'])]
        if (kept := taught.isfinite()).any():
            samples = [DataSample(gt_label=label) for label in taught[kept, None].to(model.device)]
            loss = model.parse_losses(model(batch['inputs'][kept], samples, 'loss', batch['present'][kept]))[0]
            if not loss.isfinite():
                raise MMDAError(f'The loss is not finite at step {step}. Lower optim_wrapper.optimizer.lr.')
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
        state.update({name: part.state_dict() for name, part in parts.items()}, step=step + 1)
        save()


def _scores(model: MMDAClassifier, lessons: Lessons) -> np.ndarray:
    """The student's (N, subsets), with NaN where a capture lacks a subset."""
    tokens = [
        model.embed(model.data_preprocessor.normalize(images.to(model.device)), present)
        for images, present in zip(lessons.images.split(_BATCH), lessons.present.split(_BATCH), strict=True)
    ]
    unused, scores = torch.zeros(len(lessons.present), dtype=torch.long), np.full_like(lessons.margins, np.nan)
    for subset, rows, part in by_subset(model, Embedded(torch.cat(tokens), lessons.present, unused, unused)):
        model.estimate_statistics(part.tokens, part.present, subset)
        scores[rows.numpy(), subset] = score_all(model, part)
    return scores


@torch.no_grad()
def calibrate_student(
    model: MMDAClassifier, lessons: Lessons, origin: dict[str, Any]
) -> tuple[Calibration, np.ndarray]:
    """Thresholds that accept as many of the captures as the teacher's do, and the scores (N, subsets)."""
    with model.scoring():
        scores, statistics = _scores(model, lessons), model.statistics()
    thresholds, live = np.full(scores.shape[1], np.nan), np.zeros((scores.shape[1], 2), np.float32)
    for subset, (own, margins) in enumerate(zip(scores.T, lessons.margins.T, strict=True)):
        if (judged := np.isfinite(margins)).any():
            rejected = (margins < 0).sum()
            thresholds[subset] = up_to_fp32(np.sort(own[judged])[rejected - 1 : rejected + 1].mean(dtype=float))
            live[subset] = live_statistics(own[margins >= 0], thresholds[subset])
    statistics['live'] = live
    return Calibration(model.modalities, thresholds, statistics, model.tower_precision(), origin), scores


def agreement_table(lessons: Lessons, calibration: Calibration, scores: np.ndarray) -> str:
    """On the held-out captures. Where they have labels, with each model's EER."""
    table = [['held out', 'captures', 'same verdict %', 'live only to the student %', 'teacher EER', 'student EER']]
    for subset, name in enumerate(subset_names(calibration.modalities)):
        rows = lessons.held_out & np.isfinite(lessons.margins[:, subset])
        if not rows.any():
            table.append([name, '0', *'----'])
            continue
        margins, own, labels = lessons.margins[rows, subset], scores[rows, subset], lessons.labels[rows]
        theirs, ours, known = margins >= 0, is_live(own, calibration.thresholds[subset]), labels != UNLABELLED
        shares = [(theirs == ours).mean(), (ours & ~theirs).mean()]
        if len(set(labels[known])) == 2:
            shares += [error_curve(labels[known], one[known]).equal_error()[0] for one in (margins, own)]
        table.append([name, str(rows.sum()), *[f'{100 * share:.1f}' for share in shares], *'--'][: len(table[0])])
    return align(table)
