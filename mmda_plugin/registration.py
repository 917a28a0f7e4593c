"""Making our parts known to MMPretrain's registries, without importing PyTorch for a program that never uses them."""

import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .internals.mmengine import add_location, restore_find_loader

_REGISTRIES = 'mmpretrain.registry'
_LOCATIONS = {
    'MODELS': 'models',
    'DATASETS': 'datasets.dataset',
    'TRANSFORMS': 'datasets.transforms',
    'DATA_SAMPLERS': 'datasets.batches',
    'METRICS': 'evaluation.metric',
    **dict.fromkeys(['HOOKS', 'LOOPS', 'OPTIM_WRAPPERS', 'RUNNERS'], 'engine'),
}


def register() -> None:
    """Now if MMPretrain is imported, and otherwise as soon as it is."""
    for name, action in ((_REGISTRIES, _join), ('mmpretrain.apis.model', _list_models)):
        if name in sys.modules:
            action(sys.modules[name])
        else:
            sys.meta_path.insert(0, _AwaitModule(name, action))


class _AwaitModule:
    """Lets the usual loader import a module, and then acts on it."""

    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self.name, self.action = name, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            self.action(module)

        spec.loader.exec_module = execute_and_act
        return spec


def _list_models(apis: ModuleType) -> None:
    """For MMPretrain's ``list_models`` and ``get_model``."""
    from . import config_path

    apis.ModelHub.register_model_index(Path(config_path()).parent / 'model-index.yml')


def _join(registries: ModuleType) -> None:
    for registry, module in _LOCATIONS.items():
        add_location(getattr(registries, registry), f'{__package__}.{module}')
    restore_find_loader()
    _prepare_mmpretrain()


def _prepare_mmpretrain() -> None:
    """What must be settled before ``mmpretrain.models`` is first imported."""
    from importlib.metadata import version

    from mmengine.utils import digit_version
    from mmpretrain.utils import dependency

    # mmcv-lite says this on import, about an operator that nothing here uses.
    warnings.filterwarnings('ignore', message='Fail to import ``MultiScaleDeformableAttention')
    # MMEngine takes Python's default for somebody's choice, once a progress bar has made a lock.
    warnings.filterwarnings('ignore', message='Multi-processing start method `fork` is different .* `forkserver`')
    # MMPretrain's multimodal models import names that transformers 5 removed, which breaks all its models.
    if dependency.WITH_MULTIMODAL and digit_version(version('transformers')) >= digit_version('5.0.0'):
        dependency.WITH_MULTIMODAL = False
