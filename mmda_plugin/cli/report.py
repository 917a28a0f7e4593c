"""``mmda report``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..datasets.layout import find_data_root
from .options import add_data_root


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('work_dir', type=Path, help='a work directory that has been tested')
    parser.add_argument('--out', type=Path, help='default: <work dir>/report.html')
    parser.add_argument(
        '--thumbnails', action='store_true', help="show the worst errors' faces; licences may forbid sharing the page"
    )
    add_data_root(parser)


def run(args: Namespace) -> None:
    from ..experiments.report import write_report

    print(write_report(args.work_dir, args.out, find_data_root(args.data_root) if args.thumbnails else None))
