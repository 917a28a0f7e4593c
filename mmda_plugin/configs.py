"""Finding and loading configs, and the recipes that any of them can take."""

from pathlib import Path
from typing import Any

from mmengine.config import Config

from . import config_path
from .errors import MMDAError
from .files import PathLike


def find_config(name: PathLike) -> Path:
    """A file, or else a shipped config, with or without ``configs/`` before its name."""
    for path in (Path(name), Path(config_path(str(name).removeprefix('configs/')))):
        if path.is_file():
            return path
    raise MMDAError(f'{name}: no such config, here or in {config_path()}.')


def load_config(
    name: PathLike,
    work_dir: PathLike | None = None,
    data_root: PathLike | None = None,
    overrides: dict[str, Any] | None = None,
) -> Config:
    """A config with ``overrides`` by dotted key. Those under a part that it sets to None are dropped."""
    config = Config.fromfile(find_config(name))
    absent = tuple(f'{key}.' for key, value in config.items() if value is None and key.startswith(('train', 'optim')))
    config.merge_from_dict({key: value for key, value in (overrides or {}).items() if not key.startswith(absent)})
    config.work_dir = str(work_dir or config.get('work_dir') or Path('work_dirs', Path(name).stem))
    if data_root:
        config.data_root = str(data_root)
    return config


def _dotted(settings: dict[str, Any], prefix: str = '') -> dict[str, Any]:
    flat = {}
    for key, value in settings.items():
        flat.update(_dotted(value, f'{prefix}{key}.') if isinstance(value, dict) else {prefix + key: value})
    return flat


def recipe_overrides(name: str) -> dict[str, Any]:
    """The settings of ``configs/recipes/<name>.py``, by dotted key."""
    return _dotted(Config.fromfile(config_path(f'recipes/{name}.py')).to_dict()['recipe'])
