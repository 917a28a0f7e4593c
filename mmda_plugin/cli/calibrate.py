"""``mmda calibrate``."""

from argparse import ArgumentParser, Namespace

from .options import add_model_arguments, add_precision, capture_set, loaded_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument('captures', help='from your camera: a folder, a list or a recording, with or without labels')
    parser.add_argument('--out', required=True, help='the new checkpoint')
    parser.add_argument('--live', action='store_true', help='every capture is a live face')
    add_precision(parser)
    rate = parser.add_mutually_exclusive_group()
    rate.add_argument('--bpcer', type=float, metavar='PERCENT', help='live faces to reject')
    rate.add_argument('--apcer', type=float, metavar='PERCENT', help='attacks of the worst type to accept')


def run(args: Namespace) -> None:
    from ..deploy.calibrate import calibrate_checkpoint

    loaded = loaded_model(args, args.device, args.precision)
    captures = capture_set(args, args.captures, loaded.model.modalities)
    print(calibrate_checkpoint(loaded, captures, args.out, args.live, args.bpcer, args.apcer))
    print(f'Wrote {args.out}')
