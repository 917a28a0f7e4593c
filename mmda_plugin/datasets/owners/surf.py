"""CASIA-SURF: the cropped release, the 2019 challenge or the owner's repack, linked into the data root."""

import re
from pathlib import Path

from ...errors import MMDAError
from ...labels import UNLABELLED
from ...names import LIVE
from ..lists import read_lists
from .common import Frame, check_folders, folders_under, link, scan_videos
from .listing import settle_lists

# A folder that marks each layout, and the layout's place in the data root.
_LAYOUTS = {
    'real_part/real_train_part': 'CASIA-SURF-CROP',
    'Data/Training/real_part': 'CASIA_SURF',
    'Training/real_part': 'CASIA-SURF-2019',
}


def _split(video: str) -> str:
    name = re.search(r'(?:/|_)(val|test)(?:/|ing/|_part/)', video.lower())
    return name[1] if name else 'train'


def _anonymous_frames(root: Path, place: str) -> list[Frame]:
    """The challenge's ``Val`` and ``Testing`` frames, from those of its lists that have labels."""
    frames = {}
    for path in sorted([*(root / place).glob('*val*.txt'), *(root / place).glob('*test*.txt')]):
        for capture in read_lists([path], root / place):
            paths = tuple(f'{place}/{name}' for name in capture.paths)
            if capture.label != UNLABELLED and all((root / name).is_file() for name in paths):
                frames[paths] = Frame(paths, LIVE if capture.label else 'attack', '', _split(paths[0]))
    return [frame for frame in frames.values() if frame.split != 'train']


def prepare_surf(source: Path, root: Path) -> str:
    check_folders(source, root)
    for folder in folders_under(source, depth=3):
        for mark, place in _LAYOUTS.items():
            if (folder / mark).is_dir():
                link(folder, root / place, source)
                videos = sorted((root / place).glob('*/' * (mark.count('/') + 2) + '*.rssdk'))
                frames = scan_videos(root, videos, _split)
                if not any(frame.split == 'val' for frame in frames):
                    frames += _anonymous_frames(root, place)
                return settle_lists(root, 'S', frames)
    raise MMDAError(f'{source}: expected one of {", ".join(_LAYOUTS)} below it.')
