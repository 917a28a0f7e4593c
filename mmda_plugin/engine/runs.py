"""Training and testing a config."""

import copy
import json
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from ..configs import dataset_configs
from ..datasets.layout import find_data_root, find_lists
from ..errors import MMDAError
from ..files import PathLike

QUIET = {'log_level': 'WARNING', 'default_hooks.progress': dict(type='ProgressHook')}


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
