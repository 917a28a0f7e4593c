"""``mmda analyze``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_cfg_options, add_data_root, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('config', help='names the data: its validation and test lists are analysed together')
    parser.add_argument('checkpoint')
    parser.add_argument('--out', type=Path, help='default: analysis/ beside the checkpoint')
    parser.add_argument('--per-domain', type=positive, default=300, help='samples of each domain (default: 300)')
    add_data_root(parser)
    add_cfg_options(parser)


def run(args: Namespace) -> None:
    from ..configs import load_config
    from ..experiments.analyze import analyze
    from ..experiments.sampling import embed_domains

    config = load_config(args.config, data_root=args.data_root, overrides=args.cfg_options)
    out = args.out or Path(args.checkpoint).parent / 'analysis'
    for path in analyze(*embed_domains(config, args.checkpoint, args.per_domain), out):
        print(path)
