"""Writing the results of a test."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from .. import __version__
from ..errors import MMDAError
from ..evaluation.metric import FASMetric
from ..evaluation.provenance import file_digest, make_way
from ..evaluation.summary import format_summary
from ..files import write_text
from ..models import FASModel
from ..runtime.checkpoints.format import plain, write_checkpoint
from .access import bare_model, by_epoch, fas_datasets, find_hook
from .calibration_hook import current_calibration
from .data_check import DataCheckHook, captures_digest
from .ranks import from_main
from .snapshots import snapshot
from .test_loop import CalibratedTestLoop

CHOSEN_ON_TEST = 'chosen_on_test_set'


def write_results(runner: Runner, folder: Path, **labels: Any) -> dict[str, Any] | None:
    """Write the last test's ``scores.csv`` and ``metrics.json``; off the main process there are none."""
    for metric in runner.test_evaluator.metrics:
        if isinstance(metric, FASMetric) and metric.scores is not None:
            datasets = fas_datasets(runner.test_dataloader.dataset)
            summary = metric.summary | {'synthetic': any(data.is_synthetic for data in datasets)} | labels
            metric.scores.write(folder / 'scores.csv')
            write_text(folder / 'metrics.json', json.dumps(summary, indent=1))
            return summary
    return None


def _subject_of_test(runner: Runner, checkpoint: str | None) -> dict[str, Any]:
    """The checkpoint's path starts at the work directory, so the two can move together."""
    datasets = fas_datasets(runner.test_dataloader.dataset)
    described = None
    if checkpoint is not None:
        file = Path(checkpoint).expanduser().resolve()
        described = {'path': os.path.relpath(file, Path(runner.work_dir).resolve()), 'sha256': file_digest(file)}
    return {
        'checkpoint': described,
        'lists': [{'path': str(path), 'sha256': file_digest(path)} for data in datasets for path in data.lists],
        'captures': captures_digest(runner, 'test'),
        'missing': sorted({name for data in datasets for name in data.missing}),
        'missing_share': min((data.missing_share for data in datasets), default=1),
        'version': __version__,
    }


def _scoring(runner: Runner) -> dict[str, Any]:
    loop = runner.test_loop
    if not isinstance(loop, CalibratedTestLoop) or (calibration := current_calibration(runner)) is None:
        return {}
    return {'precision': loop.precision, 'calibration': dict(calibration.origin)}


@HOOKS.register_module()
class ResultsHook(Hook):
    """Writes ``metrics.json`` and ``scores.csv`` to the work directory, and logs the table.

    Args:
        overwrite: Replace the results of another checkpoint, other captures or other modalities.
    """

    priority = 'ABOVE_NORMAL'

    def __init__(self, overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self._chosen_on_test = False
        self._tested: dict[str, Any] = {}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._chosen_on_test = bool(checkpoint.get('meta', {}).get(CHOSEN_ON_TEST))

    def before_test(self, runner: Runner) -> None:
        if isinstance(bare_model(runner), FASModel) and not isinstance(runner.test_loop, CalibratedTestLoop):
            raise MMDAError("Only test_cfg=dict(type='CalibratedTestLoop') applies the model's thresholds.")
        self._tested = from_main(lambda: self._claim(runner))

    def _claim(self, runner: Runner) -> dict[str, Any]:
        tested = _subject_of_test(runner, getattr(runner, 'loaded_from', None))
        if not self.overwrite:
            make_way(Path(runner.work_dir), tested)
        return tested

    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        labels: dict[str, Any] = {CHOSEN_ON_TEST: self._chosen_on_test, 'tested': self._tested | _scoring(runner)}
        if checker := find_hook(runner, DataCheckHook):
            labels['seen_before'] = int(np.isin(checker.fingerprints(runner, 'test'), checker.seen(runner)).sum())
        if summary := write_results(runner, Path(runner.work_dir), **labels):
            runner.logger.info(f'Results, also in {runner.work_dir}:\n\n{format_summary(summary)}\n')


@HOOKS.register_module()
class ChooseOnTestSetHook(Hook):
    """The papers' rule: test after every validation, and keep the epoch with the lowest EER on the target.

    Its checkpoint and results go, labelled, to ``chosen_on_test_set/``. It leaves ``best.pth`` alone.
    """

    # Ahead of EMAHook, whose average is then still in place, and of the epoch's checkpoint, so resuming misses none.
    priority = 'ABOVE_NORMAL'
    tests_in_training = True

    def __init__(self) -> None:
        self._lowest: float | None = None  # None outside training

    def before_train(self, runner: Runner) -> None:
        earlier = Path(runner.work_dir, CHOSEN_ON_TEST, 'metrics.json')
        self._lowest = json.loads(earlier.read_text())['eer'] if runner.iter and earlier.is_file() else math.inf

    def after_train(self, runner: Runner) -> None:
        self._lowest = None

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if self._lowest is None:
            return
        eer = _test_quietly(runner)['eer']
        unit, done = ('epoch', runner.epoch) if by_epoch(runner) else ('iter', runner.iter)
        runner.logger.info(f'EER on the test set after {unit} {done}: {eer:.2f}')
        if runner.rank == 0 and eer < self._lowest:
            self._lowest = eer
            folder = Path(runner.work_dir, CHOSEN_ON_TEST)
            write_checkpoint(plain(snapshot(runner, **{CHOSEN_ON_TEST: True})), folder / 'checkpoint.pth')
            write_results(runner, folder, **{CHOSEN_ON_TEST: True, unit: done})


@torch.no_grad()
def _test_quietly(runner: Runner) -> dict[str, float]:
    """Without the hooks, which would take it for the run's own test."""
    loop = runner.test_loop
    if isinstance(loop, CalibratedTestLoop):
        return loop.measure(with_hooks=False)
    for batch in loop.dataloader:
        loop.evaluator.process(runner.model.test_step(batch), batch)
    return loop.evaluator.evaluate(len(loop.dataloader.dataset))
