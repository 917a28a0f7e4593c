"""Arguments that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError('must be at least 1')
    return int(text)


def add_data_root(parser: ArgumentParser) -> None:
    parser.add_argument('--data-root', help='default: MMDA_DATA_ROOT, then ./data')


def add_live_label(parser: ArgumentParser) -> None:
    parser.add_argument('--live-label', type=int, choices=(0, 1), help='the number that means live (default: 1)')


def add_cfg_options(parser: ArgumentParser) -> None:
    from mmengine.config import DictAction

    parser.add_argument('--cfg-options', nargs='+', action=DictAction, metavar='KEY=VALUE', help='config overrides')


def add_run_arguments(parser: ArgumentParser) -> None:
    """MMPretrain's arguments for both training and testing."""
    parser.add_argument('config', help='a config file, or a shipped one such as mmda/p1_cpw_s.py')
    parser.add_argument('--work-dir', help='default: work_dirs/<config name>')
    add_data_root(parser)
    add_cfg_options(parser)
    parser.add_argument('--launcher', choices=('none', 'pytorch', 'slurm', 'mpi'), default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0, help='set by the launcher')


def run_config(args: Namespace, overrides: dict[str, Any]) -> Any:
    from ..apis.runs import load_config

    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    overrides = overrides | {'launcher': args.launcher} | (args.cfg_options or {})
    return load_config(args.config, args.work_dir, args.data_root, overrides)
