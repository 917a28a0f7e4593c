"""``mmda check``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..datasets.layout import DATASET_NAMES, find_data_root, find_lists
from ..tables import align
from .options import add_data_root, add_live_label, add_modalities

_SHEET = Path('work_dirs/contact_sheet.png')


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('lists', nargs='*', type=Path, help='default: every list in <data root>/lists')
    add_data_root(parser)
    add_live_label(parser)
    add_modalities(parser)
    parser.add_argument('--crop-margin', type=float, default=1, help="the model's, if it has another")
    parser.add_argument('--sheet', type=Path, help=f'default: {_SHEET}')


def run(args: Namespace) -> int:
    from ..datasets.audit import COUNT_COLUMNS, audit_lists
    from ..datasets.contact_sheet import write_contact_sheet

    root = find_data_root(args.data_root)
    lists = [path if path.exists() else root / path for path in args.lists]
    lists = lists or sorted(path for path in root.glob('lists/[!.]*') if path.suffix in ('.txt', '.csv', '.tsv'))
    audit = audit_lists(
        lists or find_lists(root, list(DATASET_NAMES), 'train'),
        root,
        args.modalities,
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
