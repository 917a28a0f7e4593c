"""``mmda protocol``."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..datasets.layout import find_data_root
from ..errors import MMDAError
from .options import add_cfg_options, add_data_root

_TABLES = ('p1', 'p2', 'p3', 'missing', 'domains', 'attacks', 'ablations', 'baselines', 'calibration')


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', choices=_TABLES)
    parser.add_argument('--seeds', type=int, nargs='+', default=[0])
    parser.add_argument(
        '--recipe',
        nargs='+',
        default=['paper'],
        metavar='NAME_OR_FILE',
        help='paper, a recipe such as small or frozen, a rival such as dadm, or your config; several share one table',
    )
    parser.add_argument('--budget', metavar='RECIPE', help='changes that every recipe takes on top, such as small')
    parser.add_argument('--domains', nargs='+', default=[], help='your own, for domains, attacks or calibration')
    parser.add_argument('--targets', nargs='+', metavar='DOMAIN', help='only the runs that test on these')
    parser.add_argument('--papers-rule', action='store_true', help='also choose the epoch on the test set, labelled so')
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/protocol_<recipe>')
    add_data_root(parser)
    add_cfg_options(parser)


def _rows(args: Namespace, recipe: Any) -> list:
    from ..experiments.leave_one_out import attacks_plan, domains_plan
    from ..experiments.protocol_plans import plan, tested_on

    name = args.name
    if name == 'calibration':
        name = 'domains' if args.domains else 'p1'
    own = {'domains': domains_plan, 'attacks': attacks_plan}.get(name)
    rows = own(find_data_root(args.data_root), args.domains) if own else plan(name, recipe)
    return tested_on(rows, args.targets) if args.targets else rows


def _folder(args: Namespace, recipe: Any, is_alone: bool) -> Path:
    if args.work_dir is None:
        return Path('work_dirs', f'protocol_{recipe.name}')
    return args.work_dir if is_alone else args.work_dir / recipe.name


def _show(markdown: str, stem: Path) -> None:
    print(f'{markdown}\nWrote {stem}.md, .csv and .tex')


def run(args: Namespace) -> int:
    from ..experiments.calibration_table import write_calibration_table
    from ..experiments.protocol_tables import write_methods_table, write_tables
    from ..experiments.protocols import ProtocolRunner
    from ..experiments.recipes import find_recipes

    recipes, seeds = find_recipes(args.recipe, args.budget), list(dict.fromkeys(args.seeds))
    if args.domains and args.name not in ('domains', 'attacks', 'calibration'):
        raise MMDAError(f'{args.name} has its own domains. `mmda protocol domains` takes yours.')
    if len(recipes) > 1 and args.name in ('ablations', 'baselines', 'calibration'):
        raise MMDAError(f'{args.name} takes one recipe.')
    options = args.cfg_options or {}
    args.data_root = args.data_root or options.get('data_root')
    runners = [
        ProtocolRunner(_folder(args, recipe, len(recipes) == 1), args.data_root, recipe, args.papers_rule, options)
        for recipe in recipes
    ]
    if args.name == 'calibration':
        stem = runners[0].work_dir / args.name
        _show(write_calibration_table(runners[0], _rows(args, recipes[0]), seeds, stem), stem)
        return 0

    outcomes = []
    for runner in runners:
        outcomes.append(runner.run(_rows(args, runner.recipe), seeds))
        _show(write_tables(outcomes[-1], runner.work_dir / args.name), runner.work_dir / args.name)
    if len(outcomes) > 1:
        stem = (args.work_dir or Path('work_dirs')) / f'{args.name}_methods'
        _show(write_methods_table(outcomes, stem), stem)
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    for failure in failures:
        print(f'error: {failure}', file=sys.stderr)
    return int(bool(failures))
