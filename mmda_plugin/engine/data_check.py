"""Checking a run's data before anything is downloaded or trained."""

import hashlib
import os
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ..datasets.dataset import MultimodalFASDataset
from ..errors import MMDAError
from ..runtime.checkpoints.format import fingerprints_in
from ..runtime.guards import find_refusal
from .access import bare_model, fas_datasets, find_hook, is_built
from .ranks import require_same

_SAMPLE, _FEWEST = 40, 4


@HOOKS.register_module()
class DataCheckHook(Hook):
    """Decodes every file of the lists that the run uses. Training does not use the test lists, as a rule."""

    priority = 'HIGHEST'

    def __init__(self) -> None:
        self._fingerprints: WeakKeyDictionary[MultimodalFASDataset, np.ndarray] = WeakKeyDictionary()
        self._inherited = np.empty(0, np.int64)

    def fingerprints(self, runner: Runner, stage: str) -> np.ndarray:
        """Of a stage's captures in their order, once they are checked."""
        datasets = fas_datasets(getattr(runner, f'{stage}_dataloader').dataset) if is_built(runner, stage) else []
        checked = [self._fingerprints[dataset] for dataset in datasets if dataset in self._fingerprints]
        return np.concatenate([np.empty(0, np.int64), *checked])

    def seen(self, runner: Runner) -> np.ndarray:
        """The fingerprints of every capture that the weights or their thresholds have learned from."""
        stages = [self.fingerprints(runner, stage) for stage in ('train', 'val')]
        return np.unique(np.concatenate([self._inherited, *stages]))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._inherited = fingerprints_in(checkpoint)

    def before_run(self, runner: Runner) -> None:
        for stage in ('train', 'val', 'test'):
            if is_built(runner, stage):
                self._check(runner, stage)

    def before_train(self, runner: Runner) -> None:
        if any(getattr(hook, 'tests_in_training', False) for hook in runner.hooks):
            self._check(runner, 'test')

    def before_val(self, runner: Runner) -> None:
        self._check(runner, 'val')

    def before_test(self, runner: Runner) -> None:
        self._check(runner, 'test')

    def _check(self, runner: Runner, stage: str) -> None:
        datasets = fas_datasets(getattr(runner, f'{stage}_dataloader').dataset)
        labels = {label for dataset in datasets for label in set(dataset.get_gt_labels().tolist())}
        if stage != 'test' and len(labels) == 1:
            raise MMDAError(
                f'The {stage} lists hold only {"live faces" if 1 in labels else "attacks"}; both are needed.'
            )
        model = bare_model(runner)
        for dataset in datasets:
            for setting in ('modalities', 'crop_margin'):
                if (own := getattr(dataset, setting)) != (wanted := getattr(model, setting, own)):
                    raise MMDAError(f'The {stage} dataset has the {setting} {own}, but the model {wanted}.')
            if dataset not in self._fingerprints:
                require_same(dataset.get_gt_labels().tobytes(), f'The {stage} lists')
                self._fingerprints[dataset] = _check_files(runner, dataset)
                _require_faces(dataset, getattr(model, 'guarded', ()))


def captures_digest(runner: Runner, stage: str) -> str | None:
    """Of a stage's images and labels, wherever they are kept. None where no hook has checked them."""
    hook = find_hook(runner, DataCheckHook)
    if hook is None or not len(fingerprints := hook.fingerprints(runner, stage)):
        return None
    labels = [dataset.get_gt_labels() for dataset in fas_datasets(getattr(runner, f'{stage}_dataloader').dataset)]
    return hashlib.sha256(np.concatenate([fingerprints, *labels]).tobytes()).hexdigest()


def _check_files(runner: Runner, dataset: MultimodalFASDataset) -> np.ndarray:
    mine, fingerprints = _my_rows(runner, len(dataset)), np.empty(len(dataset), np.int64)
    for rows, found in all_gather_object((mine, dataset.check_files(mine))):
        fingerprints[rows] = found
    return fingerprints


def _require_faces(dataset: MultimodalFASDataset, guarded: Sequence[str]) -> None:
    """Stop if deployment would refuse most of a domain's live captures, going by a sample."""
    captures, is_live = dataset.captures, dataset.captures.labels == 1
    for number, domain in enumerate(captures.domains if guarded else ()):
        rows = np.flatnonzero(is_live & (captures.domain_ids == number))
        sample = [captures[row] for row in np.random.default_rng(0).permutation(rows)[:_SAMPLE].tolist()]
        refusals = [find_refusal(dataset.cuts(one), dataset.modalities, dataset.crop_margin, guarded) for one in sample]
        cases = [f'{one.origin}: {refusal}' for one, refusal in zip(sample, refusals, strict=True) if refusal]
        if 2 * len(cases) > len(sample) >= _FEWEST:
            raise MMDAError(
                f'Most live captures of {domain} could get no verdict, such as {cases[0]} `mmda prepare folder '
                '--detect` finds boxes. If these images are as you mean them, leave that modality out of model.guarded.'
            )


def _my_rows(runner: Runner, count: int) -> range:
    """A machine may have its own copy of the files, so its processes share all the rows where they are known."""
    if runner.distributed and 'LOCAL_WORLD_SIZE' in os.environ:
        return range(int(os.environ['LOCAL_RANK']), count, int(os.environ['LOCAL_WORLD_SIZE']))
    return range(runner.rank, count, runner.world_size)
