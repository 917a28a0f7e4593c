"""``mmda test`` and ``tools/test.py``."""

from argparse import ArgumentParser, Namespace

from .options import add_run_arguments, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument('checkpoint', nargs='?', help='usually best.pth; the zero-shot baseline needs none')


def run(args: Namespace) -> None:
    from ..engine.runs import evaluate

    evaluate(run_config(args, {'test_cfg.fp16': True} if args.amp else {}), args.checkpoint)
