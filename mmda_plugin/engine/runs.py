"""Training and testing a config."""

import copy
import json
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from .. import config_path
from ..datasets.layout import find_data_root, find_lists
from ..errors import MMDAError
from ..files import PathLike
from .runner import dataset_configs

QUIET = {'log_level': 'WARNING', 'default_hooks.progress': dict(type='ProgressHook')}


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


def _differences(changed: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for key, value in changed.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            found.update({f'{key}.{inner}': new for inner, new in _differences(value, base[key]).items()})
        elif key not in base or value != base[key]:
            found[key] = value
    return found


def recipe_overrides(recipe: str) -> dict[str, Any]:
    """What a recipe of ``_base_``, such as ``frozen``, changes in the paper's, so that any config can take it."""
    paper, changed = (Config.fromfile(config_path(f'_base_/{name}.py')).to_dict() for name in ('mmda', recipe))
    return _differences(changed, paper)


def lists_of(config: Config, stage: str) -> list[Path]:
    """The list files of the ``train``, ``val`` or ``test`` stage; an error says how to get absent ones."""
    lists = []
    for dataset in dataset_configs(config.get(f'{stage}_dataloader')):
        root = find_data_root(dataset.get('data_root') or config.get('data_root'))
        lists += find_lists(
            root, dataset.get('domains', ()), dataset.get('split', 'train'), dataset.get('ann_file', ())
        )
    return lists


def build_runner(config: Config, stage: str) -> Runner:
    lists_of(config, stage)  # sooner than the Runner would, and with no log to bury the message
    return RUNNERS.build(config) if 'runner_type' in config else Runner.from_cfg(config)


def train(config: Config) -> None:
    if config.get('train_cfg') is None:
        raise MMDAError(f'{config.filename} has nothing to train. Test it, with no checkpoint.')
    build_runner(config, 'train').train()


def evaluate(config: Config, checkpoint: PathLike | None = None) -> dict[str, Any]:
    """Test, and return the contents of ``metrics.json``, or the plain metrics if the config writes none."""
    config = copy.deepcopy(config)
    config.load_from, config.resume = str(checkpoint) if checkpoint else config.get('load_from'), False
    runner = build_runner(config, 'test')
    metrics = runner.test()
    written = Path(config.work_dir, 'metrics.json')
    return json.loads(written.read_text()) if runner.rank == 0 and written.is_file() else metrics
