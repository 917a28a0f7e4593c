"""CeFA: the full release or the owner's repack, linked into the data root."""

from pathlib import Path

from ...errors import MMDAError
from ...names import describe_video
from .common import check_folders, folders_under, link, scan_videos
from .listing import settle_lists

# Where each part goes, by its folder's name, and the folders that it must hold.
_RACES, _MASKS = ('AF', 'CA', 'EA'), ('3D-Mask', 'Silicone-Mask')
_PARTS = {
    'CeFA-Race': ('CeFA/CeFA-Race', _RACES),
    'CeFA-Mask': ('CeFA/CeFA-Mask', _MASKS),
    'Ethnicity': ('CASIA_CeFA/Ethnicity', _RACES),
    'Mask': ('CASIA_CeFA/Mask', _MASKS),
}


def _split(video: str) -> str:
    subject = describe_video(video).subject
    number = 300 if 'mask' in subject else int(subject[-3:])
    return 'train' if number < 200 else 'val' if number < 300 else 'test'


def prepare_cefa(source: Path, root: Path) -> str:
    check_folders(source, root)
    videos = []
    for folder in folders_under(source.resolve(), depth=3):
        place, children = _PARTS.get(folder.name, ('', ()))
        if any((folder / child).is_dir() for child in children):
            link(folder, root / place, source)
            videos += sorted((root / place).glob('*/*/*/'))
    if not videos:
        raise MMDAError(f'{source}: expected CeFA-Race/AF/AF-000/<video>, or Ethnicity/AF/AF-000/<video>, below it.')
    return settle_lists(root, 'C', scan_videos(root, videos, _split))
