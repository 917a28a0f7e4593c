"""WMCA: pairs of HDF5 files to frames."""

import re
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np

from ...errors import MMDAError
from ...labels import parse_label
from ...names import LIVE, describe_video
from ...tables import open_table
from ..layout import SPLIT_NAMES
from .common import Frame, check_folders, convert_all, save_image, spread
from .listing import given_lists, settle_lists

_FOLDER = 'WMCA-Image/R_CDIT'
_USUAL_FRAMES = (12, 24, 36)
# The clients of the published val and test lists; the others train.
_CLIENTS = {
    'val': '3 6 9 10 13 16 18 19 22 23 24 26 33 42 47 48 52 55 56 57 58 59 66 70 71 '
    '105 107 110 502 504 507 512 532 534',
    'test': '1 8 11 12 17 20 25 27 30 31 35 36 39 43 44 49 50 51 53 60 63 67 72 73 '
    '99 100 101 102 103 109 505 514 530 535',
}
_SPLIT_OF_CLIENT = {client.zfill(3): split for split, clients in _CLIENTS.items() for client in clients.split()}


def read_partition(path: Path) -> dict[str, str]:
    """Each video's split, from one of the owner's protocol files."""
    table, splits = open_table(path, 'filepath', 'group'), {}
    for line, row in table.records():
        video = Path(row.get('filepath', '').replace('\\', '/')).stem
        kind, label = describe_video(video).kind, parse_label(row.get('label', ''))
        if not kind or row.get('group', '').lower() not in SPLIT_NAMES:
            raise table.error(line, 'expected the name of a WMCA video, and train, dev or eval')
        if label and not label[1] and label[0] != (kind == LIVE):
            raise table.error(line, f'{video} is named {kind}, but labelled {row["label"]}')
        splits[video] = SPLIT_NAMES[row['group'].lower()]
    return splits


def _pair_files(source: Path) -> dict[str, dict[str, Path]]:
    videos: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in sorted(source.rglob('*.hdf5')):
        streams = re.findall(r'(?:^|[/_])(RGB|CDIT)(?=/)', path.relative_to(source).as_posix().upper())
        if streams and describe_video(path.stem).domain == 'W':
            videos[path.stem][streams[-1]] = path
    if not any(len(files) == 2 for files in videos.values()):
        raise MMDAError(f'{source}: expected .hdf5 files in both preprocessed-face-station_RGB and _CDIT below it.')
    return videos


def _numbers(file: h5py.File) -> set[int]:
    return {int(name[6:]) for name in file if re.fullmatch(r'Frame_\d+', name)}


def _read(file: h5py.File, number: int, channels: int) -> np.ndarray:
    array = file.get(f'Frame_{number}/array')
    if not isinstance(array, h5py.Dataset):
        raise MMDAError(f'{file.filename}: Frame_{number} has no array.')
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[0] != channels or max(array.shape) > 4096:
        raise MMDAError(
            f'{file.filename}: Frame_{number} is {array.dtype} {array.shape}, not uint8 ({channels}, H, W).'
        )
    return array[()]


def _paths(video: str, number: int) -> tuple[str, ...]:
    return tuple(f'{_FOLDER}/{video}/{folder}/{number:04d}.jpg' for folder in ('color', 'depth', 'ir'))


def _extract(root: Path, video: str, files: dict[str, Path], listed: set[int]) -> list[int]:
    """Write the listed frames and a few usual ones, and return the latter."""
    if len(files) < 2:
        raise MMDAError(f'{next(iter(files.values()))} has no {"CDIT" if "RGB" in files else "RGB"} file of its name.')
    try:
        with h5py.File(files['RGB'], 'r') as colour, h5py.File(files['CDIT'], 'r') as stack:
            common = _numbers(colour) & _numbers(stack)
            usual = list(_USUAL_FRAMES) if common.issuperset(_USUAL_FRAMES) else spread(sorted(common))
            for number in common & {*usual, *listed}:
                paths = [root / path for path in _paths(video, number)]
                if not all(path.is_file() for path in paths):
                    _, depth, ir, _ = _read(stack, number, 4)
                    for pixels, path in zip(
                        [_read(colour, number, 3).transpose(1, 2, 0), depth, ir], paths, strict=True
                    ):
                        save_image(pixels, path)
    except OSError as error:
        raise MMDAError(f'{files["RGB"]} or {files["CDIT"]}: {error}.') from None
    return usual


def prepare_wmca(source: Path, root: Path, partition: Path | None = None) -> str:
    check_folders(source, root)
    splits = read_partition(partition) if partition else None
    videos = _pair_files(source)
    listed = defaultdict(set)
    for captures in given_lists(root, 'W').values():
        for capture in captures:
            if (frame := Path(capture.name).stem).isdigit():
                listed[Path(capture.video).name].add(int(frame))

    def convert(video: str) -> list[Frame]:
        facts = describe_video(video)
        split = _SPLIT_OF_CLIENT.get(facts.subject, 'train') if splits is None else splits[video]
        numbers = _extract(root, video, videos[video], listed[video])
        return [Frame(_paths(video, number), facts.kind, facts.subject, split) for number in numbers]

    frames = convert_all(convert, [video for video in videos if splits is None or video in splits])
    return settle_lists(root, 'W', frames, partitioned=splits is not None)
