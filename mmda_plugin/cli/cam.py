"""``mmda cam``."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ..datasets.layout import MODALITIES
from ..errors import MMDAError
from ..files import atomic_path, require_replaceable
from .options import add_box, add_checkpoint, add_detector_arguments, detector


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    for name in MODALITIES:
        parser.add_argument(f'--{name}', metavar='FILE')
    add_box(parser)
    add_detector_arguments(parser)
    parser.add_argument('--out', type=Path, default=Path('cam.png'), help='default: cam.png')


def run(args: Namespace) -> None:
    if args.out.suffix.lower() != '.png':
        raise MMDAError('--out must end in .png.')
    capture = {name: getattr(args, name) for name in (*MODALITIES, 'box') if getattr(args, name)}

    from ..experiments.heat_maps import PNG_MARK, draw_heat_maps
    from ..runtime.checkpoints.loading import load_model

    require_replaceable(args.out, PNG_MARK)
    loaded = load_model(args.checkpoint, args.device, config=args.config)
    png = draw_heat_maps(loaded._replace(reader=replace(loaded.reader, detector=detector(args))), capture)
    with atomic_path(args.out) as partial:
        partial.write_bytes(png)
    print(args.out)
