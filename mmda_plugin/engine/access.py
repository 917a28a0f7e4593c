"""Reaching into a Runner without building what a run does not use."""

from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, Runner
from torch.utils.data import ConcatDataset

from ..datasets.dataset import MultimodalFASDataset


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def is_built(runner: Runner, stage: str) -> bool:
    """Whether the ``train``, ``val`` or ``test`` loop exists yet. The public properties would build it."""
    return isinstance(getattr(runner, f'_{stage}_loop'), BaseLoop)


def has_stage(runner: Runner, stage: str) -> bool:
    return getattr(runner, f'_{stage}_loop') is not None


def fas_datasets(dataset: Any) -> list[MultimodalFASDataset]:
    """Our datasets in one that may wrap several."""
    if isinstance(dataset, ConcatDataset):
        return [found for part in dataset.datasets for found in fas_datasets(part)]
    if hasattr(dataset, 'dataset'):
        return fas_datasets(dataset.dataset)
    return [dataset] if isinstance(dataset, MultimodalFASDataset) else []
