"""Testing: making sure of a threshold beforehand, and writing the results afterwards."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ..errors import MMDAError
from ..evaluation.metric import FASMetric
from ..evaluation.summary import format_summary
from ..files import write_text
from ..models import MMDAClassifier
from ..runtime.checkpoints.format import plain, write_checkpoint
from .access import bare_model, fas_datasets, has_stage
from .checkpoint_hook import snapshot
from .data_check import DataCheckHook
from .embeddings import StoredEmbeddingsHook

CHOSEN_ON_TEST = 'chosen_on_test_set'


def write_results(runner: Runner, folder: Path, **labels: Any) -> dict[str, Any] | None:
    """Write the last test's ``scores.csv`` and ``metrics.json``; off the main process there are none."""
    for metric in runner.test_evaluator.metrics:
        if isinstance(metric, FASMetric) and metric.scores is not None:
            datasets = fas_datasets(runner.test_dataloader.dataset)
            summary = metric.summary | {'synthetic': any(data.metainfo['synthetic'] for data in datasets)} | labels
            metric.scores.write(folder / 'scores.csv')
            write_text(folder / 'metrics.json', json.dumps(summary, indent=1))
            return summary
    return None


@HOOKS.register_module()
class ResultsHook(Hook):
    """Writes ``metrics.json`` and ``scores.csv`` to the work directory, and logs the table.

    A model without thresholds, such as a zero-shot one, first gets them from source validation.
    """

    priority = 'ABOVE_NORMAL'

    def __init__(self) -> None:
        self._chosen_on_test = False
        self._has_weights = False

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._has_weights = True
        self._chosen_on_test = bool(checkpoint.get('meta', {}).get(CHOSEN_ON_TEST))

    def before_train(self, runner: Runner) -> None:
        self._has_weights = True

    def before_test(self, runner: Runner) -> None:
        model = bare_model(runner)
        if not isinstance(model, MMDAClassifier):
            return
        if not self._has_weights:
            if has_stage(runner, 'train'):
                raise MMDAError('Give a checkpoint to test. Only a config that does not train can do without.')
            model.init_weights()  # Runner.test never does
            self._has_weights = True
        if model.thresholds.isnan().all() and has_stage(runner, 'val'):
            runner.val_loop.run()

    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if summary := write_results(runner, Path(runner.work_dir), **{CHOSEN_ON_TEST: self._chosen_on_test}):
            runner.logger.info(f'Results, also in {runner.work_dir}:\n\n{format_summary(summary)}\n')


@HOOKS.register_module()
class ChooseOnTestSetHook(Hook):
    """The papers' rule: test after every validation, and keep the epoch with the lowest EER on the target.

    Its checkpoint and results go, labelled, to ``chosen_on_test_set/``. It leaves ``best.pth`` alone.
    """

    priority = 'LOW'  # ahead of the epoch's checkpoint, so that a resumed run has missed no epoch

    def __init__(self) -> None:
        self._lowest: float | None = None  # None outside training

    def before_train(self, runner: Runner) -> None:
        earlier = Path(runner.work_dir, CHOSEN_ON_TEST, 'metrics.json')
        self._lowest = json.loads(earlier.read_text())['eer'] if runner.epoch and earlier.is_file() else math.inf

    def after_train(self, runner: Runner) -> None:
        self._lowest = None

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if self._lowest is None:
            return
        for hook in runner.hooks:
            if isinstance(hook, DataCheckHook | StoredEmbeddingsHook):
                hook.before_test(runner)
        loop = runner.test_loop
        for batch in loop.dataloader:
            with torch.no_grad():
                loop.evaluator.process(runner.model.test_step(batch), batch)
        eer = loop.evaluator.evaluate(len(loop.dataloader.dataset))['eer']
        runner.logger.info(f'EER on the test set after epoch {runner.epoch}: {eer:.2f}')
        if runner.rank == 0 and eer < self._lowest:
            self._lowest = eer
            folder = Path(runner.work_dir, CHOSEN_ON_TEST)
            checkpoint = snapshot(runner, runner.epoch)
            checkpoint['meta'][CHOSEN_ON_TEST] = True
            write_checkpoint(plain(checkpoint), folder / 'checkpoint.pth')
            write_results(runner, folder, **{CHOSEN_ON_TEST: True, 'epoch': runner.epoch})
