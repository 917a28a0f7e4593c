"""``mmda compare``."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('first', type=Path, metavar='A', help="a score file, a work directory, or a protocol's folder")
    parser.add_argument('second', type=Path, metavar='B', help='the same, of the other method')
    parser.add_argument(
        '--runs', default='', metavar='START', help="only a protocol's runs whose names start so, as p1"
    )
    parser.add_argument('--bootstrap', type=positive, default=1000, metavar='N', help='resamples (default: 1000)')
    parser.add_argument('--seed', type=int, default=0, help='of the bootstrap')
    parser.add_argument('--json', action='store_true')


def run(args: Namespace) -> None:
    from ..experiments.compare import compare_results, format_comparison

    found = compare_results(args.first, args.second, args.runs, args.bootstrap, args.seed)
    print(json.dumps(found, indent=1) if args.json else format_comparison(found))
