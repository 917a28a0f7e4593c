"""Checking a run's data before anything is downloaded or trained."""

import os
from weakref import WeakSet

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ..datasets.dataset import MultimodalFASDataset
from ..errors import MMDAError
from .access import bare_model, fas_datasets, is_built
from .ranks import require_same


@HOOKS.register_module()
class DataCheckHook(Hook):
    """Decodes every file of the lists that the run uses. Training does not use the test lists, as a rule."""

    priority = 'HIGHEST'

    def __init__(self) -> None:
        self._checked: WeakSet[MultimodalFASDataset] = WeakSet()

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
        for dataset in datasets:
            if dataset.modalities != (wanted := getattr(bare_model(runner), 'modalities', dataset.modalities)):
                raise MMDAError(f'The {stage} dataset has the modalities {dataset.modalities}, but the model {wanted}.')
            if dataset not in self._checked:
                require_same(dataset.get_gt_labels().tobytes(), f'The {stage} lists')
                dataset.check_files(_my_rows(runner, len(dataset)))
                self._checked.add(dataset)


def _my_rows(runner: Runner, count: int) -> range:
    """A machine may have its own copy of the files, so its processes share all the rows where they are known."""
    if runner.distributed and 'LOCAL_WORLD_SIZE' in os.environ:
        return range(int(os.environ['LOCAL_RANK']), count, int(os.environ['LOCAL_WORLD_SIZE']))
    return range(runner.rank, count, runner.world_size)
