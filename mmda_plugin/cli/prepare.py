"""``mmda prepare``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..datasets.layout import find_data_root
from .options import add_data_root, add_frame_arguments, add_modalities, detector, positive

_SOURCES = {
    'wmca': 'the folder that holds preprocessed-face-station_RGB and _CDIT',
    'padisi': 'the folder that holds the .npz files',
    'cefa': "the full release, or the owner's repack",
    'surf': "CASIA-SURF-CROP, the 2019 challenge, or the owner's repack",
    'folder': 'your own captures and recordings, as <subject>/<kind>/... or <kind>/<subject>/...',
}


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest='kind', required=True)
    parsers = {kind: kinds.add_parser(kind, help=source) for kind, source in _SOURCES.items()}
    for kind, source in _SOURCES.items():
        parsers[kind].add_argument('source', type=Path, help=source)
        add_data_root(parsers[kind])
    for kind in ('wmca', 'padisi'):
        parsers[kind].add_argument('--partition', type=Path, help="split by one of the owner's protocol files")
    parsers['padisi'].add_argument('--ground-truth', type=Path, help='default: *ground_truth*.csv in the source')
    parsers['folder'].add_argument('--domain', help="the lists' name (default: the folder's)")
    parsers['folder'].add_argument('--seed', type=int, default=0, help='of the split')
    add_modalities(parsers['folder'])
    add_frame_arguments(parsers['folder'])

    synthetic = kinds.add_parser('synthetic', help='draw synthetic faces; no dataset is needed')
    synthetic.add_argument('destination', type=Path, help='a new or empty folder, which becomes a data root')
    synthetic.add_argument('--subjects', type=positive, nargs=3, default=(60, 20, 60), metavar=('TRAIN', 'VAL', 'TEST'))
    synthetic.add_argument('--seed', type=int, default=0)


def run(args: Namespace) -> None:
    if args.kind == 'synthetic':
        from ..datasets.synthetic import generate

        generate(args.destination, tuple(args.subjects), args.seed)
        print(f'Synthetic data is ready: use --data-root {args.destination}')
        return

    from ..datasets.owners import cefa, own, padisi, surf, wmca
    from ..runtime.recordings import Recording

    source, root = args.source.expanduser(), find_data_root(args.data_root)
    converters = {
        'wmca': lambda: wmca.prepare_wmca(source, root, args.partition),
        'padisi': lambda: padisi.prepare_padisi(source, root, args.partition, args.ground_truth),
        'cefa': lambda: cefa.prepare_cefa(source, root),
        'surf': lambda: surf.prepare_surf(source, root),
        'folder': lambda: own.prepare_folder(
            source,
            root,
            args.domain or source.resolve().name,
            Recording('', args.modalities, args.fps, args.seconds),
            detector(args),
            args.seed,
        ),
    }
    print(converters[args.kind]())
