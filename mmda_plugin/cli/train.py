"""``mmda train`` and ``tools/train.py``."""

from argparse import ArgumentParser, Namespace
from typing import Any

from .options import add_run_arguments, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument('--resume', nargs='?', const='auto', help='continue from a file, or from the latest epoch')
    parser.add_argument('--no-validate', action='store_true', help='skip validation, and so best.pth')
    parser.add_argument('--auto-scale-lr', action='store_true', help="scale the rate by the batch over the recipe's")


def run(args: Namespace) -> None:
    from ..engine.runs import train

    overrides: dict[str, Any] = {}
    if args.resume:
        overrides.update(resume=True, load_from=None if args.resume == 'auto' else args.resume)
    if args.no_validate:
        overrides.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    if args.amp:
        overrides['optim_wrapper.type'] = 'AmpOptimWrapper'
    if args.auto_scale_lr:
        overrides['auto_scale_lr.enable'] = True
    train(run_config(args, overrides))
