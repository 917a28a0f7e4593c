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
    parser.add_argument('--heat-maps', action='store_true', help='show where the model looked in those faces')
    parser.add_argument(
        '--config', help='for --heat-maps: your config, if the model has parts from outside this plugin'
    )
    add_data_root(parser)


def run(args: Namespace) -> None:
    from ..experiments.report import write_report

    root, heat_map = find_data_root(args.data_root), None
    if args.heat_maps:
        from ..experiments.heat_maps import heat_maps_of_test

        heat_map = heat_maps_of_test(args.work_dir, root, args.config)
    print(write_report(args.work_dir, args.out, root if args.thumbnails else None, heat_map))
