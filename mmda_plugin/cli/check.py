"""``mmda check``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..datasets.layout import DATASET_NAMES, MODALITIES, find_data_root, find_lists
from ..errors import MMDAError
from ..tables import align
from .options import add_data_root, add_frame_arguments, add_live_label, add_modalities, capture_set, loaded_model

_SHEET = Path('work_dirs/contact_sheet.png')


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('lists', nargs='*', help='default: every list in <data root>/lists')
    parser.add_argument('--checkpoint', help="say how far one camera's folder, list or recording lies from its cameras")
    parser.add_argument('--config', help='your config, for a model with parts from outside this plugin')
    add_frame_arguments(parser)
    add_data_root(parser)
    add_live_label(parser)
    add_modalities(parser, default=None)
    parser.set_defaults(guarded=None)
    parser.add_argument('--crop-margin', type=float, default=1, help="the model's, if it has another")
    parser.add_argument('--sheet', type=Path, help=f'default: {_SHEET}')


def _check_camera(args: Namespace) -> int:
    from ..deploy.camera_check import check_camera

    if len(args.lists) != 1:
        raise MMDAError("With --checkpoint, name one camera's folder, list or recording.")
    loaded = loaded_model(args, None)
    print(check_camera(loaded, capture_set(args, args.lists[0], loaded.model.modalities)))
    return 0


def run(args: Namespace) -> int:
    if args.checkpoint:
        return _check_camera(args)
    if args.detect or args.detector:
        raise MMDAError('--detect goes with --checkpoint. `mmda prepare folder --detect` puts boxes in lists.')

    from ..datasets.audit import COUNT_COLUMNS, audit_lists
    from ..datasets.contact_sheet import write_contact_sheet

    root = find_data_root(args.data_root)
    lists = [path if path.exists() else root / path for path in map(Path, args.lists)]
    lists = lists or sorted(path for path in root.glob('lists/[!.]*') if path.suffix in ('.txt', '.csv', '.tsv'))
    audit = audit_lists(
        lists or find_lists(root, list(DATASET_NAMES), 'train'),
        root,
        args.modalities or MODALITIES,
        args.live_label,
        args.crop_margin,
    )
    if audit.lists:
        if args.sheet is None:
            args.sheet = _SHEET
            _SHEET.unlink(missing_ok=True)  # the default place is ours
        write_contact_sheet(audit.lists, root, args.sheet)
        print(f'{align([COUNT_COLUMNS, *audit.counts])}\n\nContact sheet: {args.sheet}')
    for word, findings in (('note', audit.notes), ('FAULT', audit.faults)):
        for finding in findings:
            print(f'{word}: {finding}')
    print(f'Faults: {len(audit.faults)}.' if audit.faults else 'No faults.')
    return int(bool(audit.faults))
