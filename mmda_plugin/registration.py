"""Making our parts known to MMPretrain's registries, without importing PyTorch for a program that never uses them."""

import sys
import warnings
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .internals.mmengine import add_location

_REGISTRIES = 'mmpretrain.registry'
_LOCATIONS = {
    'MODELS': 'models',
    'DATASETS': 'datasets.dataset',
    'DATA_SAMPLERS': 'datasets.batches',
    'METRICS': 'evaluation.metric',
    **dict.fromkeys(['HOOKS', 'LOOPS', 'OPTIM_WRAPPERS', 'RUNNERS'], 'engine'),
}


def register() -> None:
    """Now if MMPretrain is imported, and otherwise as soon as it is."""
    if _REGISTRIES in sys.modules:
        _join(sys.modules[_REGISTRIES])
    else:
        sys.meta_path.insert(0, _AwaitRegistries())


class _AwaitRegistries:
    """Lets the usual loader import the registries, and then joins them."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _REGISTRIES:
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_join(module: ModuleType) -> None:
            execute(module)
            _join(module)

        spec.loader.exec_module = execute_and_join
        return spec


def _join(registries: ModuleType) -> None:
    for registry, module in _LOCATIONS.items():
        add_location(getattr(registries, registry), f'{__package__}.{module}')
    _prepare_mmpretrain()


def _prepare_mmpretrain() -> None:
    """What must be settled before ``mmpretrain.models`` is first imported."""
    from importlib.metadata import version

    from mmengine.utils import digit_version
    from mmpretrain.utils import dependency

    # mmcv-lite says this on import, about an operator that nothing here uses.
    warnings.filterwarnings('ignore', message='Fail to import ``MultiScaleDeformableAttention')
    # MMPretrain's multimodal models import names that transformers 5 removed, which breaks all its models.
    if dependency.WITH_MULTIMODAL and digit_version(version('transformers')) >= digit_version('5.0.0'):
        dependency.WITH_MULTIMODAL = False
