"""Finding the captures and recordings in a folder that has no list."""

import os
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import MMDAError
from ..names import MODALITY_WORDS, split_modality
from ..runtime.recordings import REALSENSE_SUFFIXES, is_recording
from .kinds import is_grouping
from .layout import IMAGE_SUFFIXES, MODALITIES

_LAST_NUMBER = re.compile(r'\d+(\.\d+)?$')
_TIMESTAMP = re.compile(r'(.*?)([1-9]\d{9,18})(\.\d+)?')
_LONGEST_LAG = 0.05  # seconds between the images of one capture


class Found(NamedTuple):
    """A capture's files by modality, or a recording under the key ``recording``. Paths start at the folder."""

    files: dict[str, str]
    place: tuple[str, ...]  # the folders above it, less a modality's
    video: str


class _Image(NamedTuple):
    modality: str
    place: tuple[str, ...]
    frame: str  # its name, less the modality's word and the file type
    path: str


def _walk(folder: Path) -> Iterator[Path]:
    """Every visible file, in numeric order."""
    seen = set()
    for directory, subfolders, names in os.walk(folder, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(directory)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(('.', '__')))
        place = Path(directory).relative_to(folder)
        yield from (place / name for name in sorted(names, key=lambda name: (len(name), name)) if name[0] != '.')


def _raise(error: OSError) -> None:
    raise error


def _describe(path: Path, words: Mapping[str, str]) -> _Image:
    in_name, frame = split_modality(path.stem, words)
    place = list(path.parent.parts)
    for level in reversed(range(len(place))):
        in_folder, rest = split_modality(place[level], words)
        is_bare = not rest.strip('0123456789')
        if in_folder and (is_bare or in_name in ('', in_folder)):
            place[level : level + 1] = [] if is_bare else [rest]
            # A file's own word outweighs a folder's, unless that folder is its own, and nothing but a modality.
            is_own = is_bare and level == len(path.parent.parts) - 1
            return _Image(in_folder if is_own else in_name or in_folder, tuple(place), frame, path.as_posix())
    return _Image(in_name or 'rgb', tuple(place), frame, path.as_posix())


def _keep_lone_folders(images: list[_Image]) -> list[_Image]:
    """``color_print`` is a modality's folder only beside one such as ``depth_print``."""
    shared = {image.place for image in images if image.modality != 'rgb'}
    kept = []
    for image in images:
        folders = tuple(image.path.split('/')[:-1])
        is_lone = image.modality == 'rgb' and len(folders) == len(image.place) and image.place not in shared
        kept.append(image._replace(place=folders) if is_lone else image)
    return kept


def _nearest(times: list[float], time: float) -> int:
    after = bisect(times, time)
    return min(range(max(after - 1, 0), min(after + 1, len(times))), key=lambda index: abs(times[index] - time))


def _pair_by_time(images: list[_Image]) -> list[_Image]:
    """Give an image that is named by its time the name of the colour image nearest to it, if that is mutual."""
    streams: dict[tuple, dict[str, list[tuple[float, int]]]] = defaultdict(lambda: defaultdict(list))
    for row, image in enumerate(images):
        if stamp := _TIMESTAMP.fullmatch(image.frame):
            seconds = float(stamp[2] + (stamp[3] or '')) / 1000 ** ((len(stamp[2]) - 10) // 3)
            streams[image.place, stamp[1].strip('-_ ')][image.modality].append((seconds, row))
    paired = list(images)
    for by_modality in streams.values():
        leads = sorted(by_modality.pop('rgb' if 'rgb' in by_modality else min(by_modality)))
        for stream in map(sorted, by_modality.values()):
            lead_times, times = [time for time, _ in leads], [time for time, _ in stream]
            for index, (time, row) in enumerate(stream):
                lead_time, lead = leads[_nearest(lead_times, time)]
                if abs(lead_time - time) <= _LONGEST_LAG and times[_nearest(times, lead_time)] == times[index]:
                    paired[row] = images[row]._replace(frame=images[lead].frame)
    return paired


def _video_of(image: _Image) -> str:
    """Numbered frames are one video if their folder is one person's or one take's. Any other image is its own."""
    series, is_numbered = _LAST_NUMBER.subn('', image.frame)
    if not is_numbered or all(map(is_grouping, image.place)):
        return image.path
    return '/'.join(filter(None, [*image.place, series.strip('-_. ')]))


def find_captures(folder: Path, modalities: Sequence[str] = MODALITIES) -> list[Found]:
    """Images belong together when their paths differ only in the modality's word and the file type.

    So do ``a/color/1.jpg`` and ``a/depth/1.png``, or ``1_rgb.jpg`` and ``1_ir.png``. A file with no such word is RGB.
    """
    words = MODALITY_WORDS | {name.lower(): name for name in modalities}
    images, recordings = [], []
    for path in _walk(folder):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            images.append(_describe(path, words))
        elif is_recording(folder / path):
            if _describe(path, words).modality != 'rgb' and path.suffix.lower() not in REALSENSE_SUFFIXES:
                raise MMDAError(f'{folder / path} is named as another modality, but a video is read as RGB. Move it.')
            recordings.append(Found({'recording': path.as_posix()}, _describe(path, words).place, path.as_posix()))
    images = _pair_by_time(_keep_lone_folders(images))
    captures: dict[tuple, Found] = {}
    for name in modalities:
        for image in (image for image in images if image.modality == name):
            files = captures.setdefault((image.place, image.frame), Found({}, image.place, _video_of(image))).files
            if (first := files.setdefault(name, image.path)) != image.path:
                raise MMDAError(f'{folder / first} and {folder / image.path} are both the {name} of one frame.')
    if not (captures or recordings):
        raise MMDAError(f'{folder}: found no recordings, and no images of {", ".join(modalities)}.')
    return [*captures.values(), *recordings]
