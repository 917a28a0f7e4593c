"""Finding and loading configs, and the recipes that any of them can take."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from . import config_path
from .errors import MMDAError
from .files import PathLike


def find_config(name: PathLike) -> Path:
    """A file, or else a shipped config, with or without ``configs/`` before its name."""
    for path in (Path(name), Path(config_path(str(name).removeprefix('configs/')))):
        if path.is_file():
            return path
    raise MMDAError(f'{name}: no such config, here or in {config_path()}.')


def _import_custom(path: Path, imports: str | list[str] | None = None, **options: Any) -> None:
    names = [imports] if isinstance(imports, str) else imports or []
    # Only if needed: libraries try optional imports, and would run any file of that name in these folders.
    if not all(find_spec(name.partition('.')[0]) for name in names):
        sys.path.extend(folder for folder in map(str, (path.resolve().parent, Path.cwd())) if folder not in sys.path)
    import_modules_from_strings(names, **options)


def read_config(path: Path) -> Config:
    """Its ``custom_imports`` may name modules beside it, or in the working directory."""
    try:
        config = Config.fromfile(path, import_custom_modules=False)
        _import_custom(path, **config.get('custom_imports') or {})
    except ImportError as error:
        raise MMDAError(f'{path}: cannot import what it names: {error.__context__ or error}.') from None
    return config


def _imports_of(config: Config) -> list[str]:
    names = (config.get('custom_imports') or {}).get('imports', [])
    return [names] if isinstance(names, str) else list(names)


def imported_code(config: Config) -> list[Path]:
    """The source files of the user's modules and packages that a config imports."""
    files: list[Path] = []
    for name in _imports_of(config):
        if name.partition('.')[0] != __package__ and (module := sys.modules.get(name)):
            files += sorted(file for folder in getattr(module, '__path__', ()) for file in Path(folder).rglob('*.py'))
            files += [Path(module.__file__)] if module.__file__ else []
    return files


def dataset_configs(node: Any) -> Iterator[dict[str, Any]]:
    """The config of every ``MultimodalFASDataset`` at or below ``node``."""
    if isinstance(node, dict) and str(node.get('type')).endswith('MultimodalFASDataset'):
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from dataset_configs(child)


def _use_data_root(config: Config, data_root: str) -> None:
    """Datasets that are given different roots on purpose keep them."""
    datasets = list(dataset_configs([config.get(f'{stage}_dataloader') for stage in ('train', 'val', 'test')]))
    roots = {dataset.get('data_root') for dataset in datasets}
    for dataset in datasets:
        if len(roots) == 1 or dataset.get('data_root') == config.get('data_root'):
            dataset.pop('data_root', None)
    if datasets and all(dataset.get('data_root') for dataset in datasets):
        raise MMDAError("The config's datasets name different data roots, so another would change nothing.")
    config.data_root = data_root


def load_config(
    name: PathLike,
    work_dir: PathLike | None = None,
    data_root: PathLike | None = None,
    overrides: dict[str, Any] | None = None,
) -> Config:
    """A config with ``overrides`` by dotted key. Those under a part that it sets to None are dropped."""
    config = read_config(find_config(name))
    absent = tuple(f'{key}.' for key, value in config.items() if value is None and key.startswith(('train', 'optim')))
    overrides = dict(overrides or {})
    if data_root := data_root or overrides.get('data_root'):
        _use_data_root(config, str(data_root))
        overrides.pop('data_root', None)
    config.merge_from_dict({key: value for key, value in overrides.items() if not key.startswith(absent)})
    config.work_dir = str(work_dir or config.get('work_dir') or Path('work_dirs', Path(name).stem))
    return config


def _dotted(settings: dict[str, Any], prefix: str = '') -> dict[str, Any]:
    flat = {}
    for key, value in settings.items():
        flat.update(_dotted(value, f'{prefix}{key}.') if isinstance(value, dict) else {prefix + key: value})
    return flat


def recipe_overrides(recipe: str | Path) -> dict[str, Any]:
    """The ``recipe`` of a file, or of ``configs/recipes/<recipe>.py``, by dotted key."""
    config = read_config(recipe if isinstance(recipe, Path) else Path(config_path(f'recipes/{recipe}.py')))
    overrides = _dotted(config.to_dict()['recipe'])
    if imports := _imports_of(config):
        overrides['custom_imports.imports'] = [__package__, *imports]
    return overrides
