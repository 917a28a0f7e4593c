"""``mmda export``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import MMDAError
from .options import add_model_arguments, capture_set, loaded_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument('--out', required=True, type=Path, help='a new .onnx file, or .pth for slim weights')
    parser.add_argument('--int8', metavar='CAPTURES', help='quantise, and re-derive thresholds on this folder or list')


def run(args: Namespace) -> None:
    if args.out.suffix not in (('.onnx',) if args.int8 else ('.onnx', '.pth')):
        raise MMDAError('--out must end in .onnx, or, without --int8, in .pth.')

    from ..datasets.capture_set import Faces
    from ..deploy.export import export_onnx, export_weights

    loaded = loaded_model(args, 'cpu')
    if args.out.suffix == '.pth':
        print(export_weights(loaded, args.out))
    elif args.int8:
        print(
            export_onnx(loaded, args.out, Faces(capture_set(args, args.int8, loaded.model.modalities), loaded.reader))
        )
    else:
        print(export_onnx(loaded, args.out))
    print(f'Wrote {args.out} ({args.out.stat().st_size / 1e6:.1f} MB)')
