"""PADISI-Face: NPZ files to frames."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ...errors import MMDAError
from ...names import LIVE
from ...tables import open_table, write_csv
from ..layout import SPLIT_NAMES
from ..lists import PADISI_TRIALS
from .common import Frame, check_folders, convert_all, save_image
from .listing import settle_lists

_SHAPE = (1, 22, 320, 256)
_FILE = re.compile(r'ID_[^_]+_([^_]+)_.+\.npz')
_KINDS = (
    *('funny_eyes', 'paper', 'mannequin', 'half_mask', 'transparent_mask'),
    *('make_up', 'silicone', 'paper_glasses', 'tattoo'),
)


def read_partition(path: Path) -> dict[str, str]:
    """Each trial's split. Ids stay strings, though some look like numbers."""
    table, splits = open_table(path, 'trial_id', 'partition_name'), {}
    for line, row in table.records():
        if row.get('partition_name', '').lower() not in SPLIT_NAMES:
            raise table.error(line, 'partition_name must be train, valid or test')
        if not re.fullmatch(r'[a-zA-Z0-9]{8}', row['trial_id']):
            raise table.error(line, f'{row["trial_id"]!r} is no trial id; a spreadsheet may have made it a number')
        splits[row['trial_id']] = SPLIT_NAMES[row['partition_name'].lower()]
    return splits


def read_ground_truth(path: Path) -> dict[str, tuple[str, str]]:
    """Each trial's kind and participant. The demographic columns are never read."""
    table, trials = open_table(path, 'trial_id', 'ground_truth', 'participant_id'), {}
    for line, row in table.records():
        code = re.fullmatch(r'm00000|m50([1-9])\d\d', row.get('ground_truth', '').lower())
        if code is None:
            raise table.error(line, f'{row.get("ground_truth")!r} is not m00000 or an attack code such as m50504')
        trials[row['trial_id']] = (_KINDS[int(code[1]) - 1] if code[1] else LIVE, row.get('participant_id', ''))
    return trials


def _extract(file: Path, paths: list[Path]) -> None:
    try:
        with np.load(file) as archive:
            data = archive['data']
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise MMDAError(f'{file}: {error}.') from None
    if data.shape != _SHAPE:
        raise MMDAError(f'{file}: data is {data.shape}, not {_SHAPE}.')
    used = data[0, :5]
    if not (used.min() >= 0 and used.max() <= 1):
        raise MMDAError(f'{file}: values must be from 0 to 1.')
    blue, green, red, ir, depth = np.ceil(255 * used).astype(np.uint8)
    for pixels, path in zip([np.dstack([red, green, blue]), depth, ir], paths, strict=True):
        save_image(pixels, path)


def prepare_padisi(source: Path, root: Path, partition: Path | None = None, ground_truth: Path | None = None) -> str:
    check_folders(source, root)
    files = {name[1]: path for path in sorted(source.rglob('ID_*.npz')) if (name := _FILE.fullmatch(path.name))}
    if not files:
        raise MMDAError(f'{source}: found no ID_<transaction>_<trial>_<name>.npz files below it.')
    ground_truth = ground_truth or next(source.rglob('*ground_truth*.csv'), None)
    if ground_truth is None and (partition or not any(root.glob('lists/**/P-train.txt'))):
        raise MMDAError("PADISI's names hold no labels: give --ground-truth, or put the published lists in place.")
    trials = read_ground_truth(ground_truth) if ground_truth else {}
    splits = read_partition(partition) if partition else dict.fromkeys(files, 'train')
    if ground_truth and (unknown := sorted((files.keys() & splits.keys()) - trials.keys())):
        raise MMDAError(f'{ground_truth} has no row for {len(unknown)} trials, such as {unknown[0]}.')

    def convert(trial: str) -> list[Frame]:
        paths = tuple(f'PADISI/{trial}/{name}.jpg' for name in ('color', 'depth', 'ir'))
        if not all((root / path).is_file() for path in paths):
            _extract(files[trial], [root / path for path in paths])
        return [Frame(paths, *trials[trial], splits[trial])] if trial in trials and trial in splits else []

    frames = convert_all(convert, list(files))
    if trials:
        write_csv(
            root / PADISI_TRIALS, ['trial', 'kind', 'subject'], [[trial, *facts] for trial, facts in trials.items()]
        )
    return settle_lists(root, 'P', frames, partitioned=partition is not None)
