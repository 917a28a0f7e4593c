"""Reading a Runner without building what a run does not use."""

from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner

from ..datasets.dataset import MultimodalFASDataset
from ..internals.mmengine import stage_loop


def unwrapped(model: Any) -> Any:
    return model.module if is_model_wrapper(model) else model


def bare_model(runner: Runner) -> Any:
    return unwrapped(runner.model)


def is_built(runner: Runner, stage: str) -> bool:
    """Whether the ``train``, ``val`` or ``test`` loop exists yet."""
    return isinstance(stage_loop(runner, stage), BaseLoop)


def has_stage(runner: Runner, stage: str) -> bool:
    return stage_loop(runner, stage) is not None


def by_epoch(runner: Runner) -> bool:
    return not isinstance(stage_loop(runner, 'train'), IterBasedTrainLoop)


def find_hook[T](runner: Runner, kind: type[T]) -> T | None:
    return next((hook for hook in runner.hooks if isinstance(hook, kind)), None)


def fas_datasets(dataset: Any) -> list[MultimodalFASDataset]:
    """Our datasets in one that may wrap several."""
    if hasattr(dataset, 'datasets'):
        return [found for part in dataset.datasets for found in fas_datasets(part)]
    if hasattr(dataset, 'dataset'):
        return fas_datasets(dataset.dataset)
    return [dataset] if isinstance(dataset, MultimodalFASDataset) else []


def domains_in(dataset: Any) -> list[str]:
    return list(dict.fromkeys(name for part in fas_datasets(dataset) for name in part.captures.domains))
