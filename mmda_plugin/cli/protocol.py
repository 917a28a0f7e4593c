"""``mmda protocol``."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_cfg_options, add_data_root


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', choices=('p1', 'p2', 'p3', 'ablations', 'baselines', 'calibration'))
    parser.add_argument('--seeds', type=int, nargs='+', default=[0])
    parser.add_argument(
        '--recipe',
        choices=('paper', 'small', 'frozen', 'plus', 'plus_frozen', 'smoke'),
        default='paper',
        help='small and the frozen ones suit a machine with no GPU',
    )
    parser.add_argument('--papers-rule', action='store_true', help='also choose the epoch on the test set, labelled so')
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/protocol_<recipe>')
    add_data_root(parser)
    add_cfg_options(parser)


def run(args: Namespace) -> int:
    from ..experiments.protocol_plans import plan
    from ..experiments.protocol_tables import write_tables
    from ..experiments.protocols import ProtocolRunner

    work_dir = args.work_dir or Path('work_dirs', f'protocol_{args.recipe}')
    runner = ProtocolRunner(work_dir, args.data_root, args.recipe, args.papers_rule, args.cfg_options or {})
    seeds = list(dict.fromkeys(args.seeds))
    if args.name == 'calibration':
        from ..experiments.calibration_table import write_calibration_table

        print(write_calibration_table(runner, seeds, work_dir / args.name))
        print(f'Wrote {work_dir / args.name}.md, .csv and .tex')
        return 0
    rows = plan(args.name, args.recipe)
    outcome = runner.run(rows, seeds)
    print(write_tables(rows, outcome, work_dir / args.name))
    print(f'Wrote {work_dir / args.name}.md, .csv and .tex')
    for failure in outcome.failures:
        print(f'error: {failure}', file=sys.stderr)
    return int(bool(outcome.failures))
