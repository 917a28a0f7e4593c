"""From any checkpoint and the user's captures to a student's checkpoint, by way of a file that resumes."""

import hashlib
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from mmengine.config import Config
from mmpretrain.registry import MODELS

from .. import __version__
from ..configs import dataset_configs
from ..datasets.capture_set import CaptureSet
from ..errors import MMDAError
from ..models import MMDAClassifier
from ..runtime.checkpoints.format import (
    FORMAT_VERSION,
    plain,
    read_checkpoint,
    require_new_checkpoint,
    signature,
    write_checkpoint,
)
from ..runtime.checkpoints.loading import Loaded
from ..runtime.checkpoints.scorer import CheckpointScorer
from .lessons import gather_lessons
from .student import agreement_table, calibrate_student, train_student

SECONDS_BETWEEN_SAVES = 20


class _Progress:
    """Each stage's state, which is kept only while what it was made from stays the same. It holds no pixels."""

    def __init__(self, path: Path) -> None:
        self.path, self._saved_at = path, time.monotonic()
        self._stages: dict[str, Any] = read_checkpoint(path)['state_dict'] if path.exists() else {}

    def stage(self, name: str, *made_from: object) -> dict[Any, Any]:
        digest = hashlib.sha256(repr(made_from).encode()).hexdigest()
        if self._stages.get(name, {}).get('digest') != digest:
            self._stages[name] = dict(digest=digest, state={})
        self._stages[name] = plain(self._stages[name], copy=True)  # no longer backed by the file
        return self._stages[name]['state']

    def save(self) -> None:
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            write_checkpoint(plain(dict(state_dict=self._stages)), self.path)
            self._saved_at = time.monotonic()


def _build_student(config: Config, teacher: Loaded, size: int) -> MMDAClassifier:
    names = list(teacher.model.modalities)
    config.model.update(modalities=names, crop_margin=teacher.model.crop_margin, guarded=list(teacher.model.guarded))
    config.model.image_sizes = dict.fromkeys(names, size) | dict(config.model.get('image_sizes', {}))
    torch.manual_seed(config.randomness.seed)
    with MODELS.switch_scope_and_registry('mmpretrain'):
        model = MODELS.build(config.model)
    if not (isinstance(model, MMDAClassifier) and getattr(model.head, 'takes_soft_labels', False)):
        raise MMDAError(f'{config.filename}: a student is an MMDAClassifier with a RidgeHead.')
    for part in model.children():  # the whole would log every weight
        if hasattr(part, 'init_weights'):
            part.init_weights()
    return model.to(teacher.model.device)


def _teach(teacher: Loaded, digest: str, captures: CaptureSet, config: Config, steps: int, progress: _Progress) -> Any:
    size = next(dataset_configs(config.test_dataloader)).get('image_size', 224)
    model, scorer = _build_student(config, teacher, size), CheckpointScorer(teacher)
    known = progress.stage('teacher', digest, teacher.model.tower_precision())
    lessons, faces = gather_lessons(scorer, captures, replace(teacher.reader, size=size), known, progress.save)
    state = progress.stage('student', digest, faces.fingerprints, lessons.margins.tobytes(), config.to_dict(), steps)
    train_student(model, config, lessons, steps, state, progress.save)

    trusted = sorted(faces.depth_forms & set(teacher.calibration.depth_forms))
    origin = dict(source='distill', goal="The teacher's rate", captures=len(faces.rows), depth=trusted)
    calibration, scores = calibrate_student(model, lessons, origin)
    meta = dict(
        dataset_meta=dict(modalities=model.modalities, image_size=size),
        seen=torch.from_numpy(np.unique(faces.fingerprints)),
        teacher=digest,
        mmda_plugin_version=__version__,
    )
    checkpoint = dict(
        format_version=FORMAT_VERSION,
        meta=meta,
        config=config.to_dict(),
        signature=signature(model),
        state_dict=model.state_dict(),
        calibration=calibration.to_plain(),
    )
    return plain(checkpoint), '\n'.join([agreement_table(lessons, calibration, scores), *faces.notes()])


def distill(teacher: Loaded, teacher_file: Path, captures: CaptureSet, config: Config, steps: int, out: Path) -> str:
    """Write the student of ``config`` to ``out``, a new file, and return how well it agrees with the teacher."""
    require_new_checkpoint(out)
    with teacher_file.expanduser().open('rb') as file:
        digest = hashlib.file_digest(file, 'sha256').hexdigest()
    lock = out.with_name(f'.{out.name}.lock')
    try:
        with FileLock(lock, blocking=False):
            require_new_checkpoint(out)  # another run may have just finished
            progress = _Progress(out.with_name(f'.{out.name}.progress'))
            checkpoint, report = _teach(teacher, digest, captures, config, steps, progress)
            write_checkpoint(checkpoint, out)
            progress.path.unlink(missing_ok=True)
    except Timeout:
        raise MMDAError(f'Another run is writing {out}. Wait, or choose another name.') from None
    lock.unlink(missing_ok=True)  # the output now keeps other runs away
    return report
