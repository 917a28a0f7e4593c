"""A user's own captures and recordings, in ``<subject>/<kind>/...`` or ``<kind>/<subject>/...`` folders."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from ...errors import MMDAError, Refusal
from ...files import atomic_path
from ...labels import UNCLEAR
from ...names import LIVE
from ...parallel import in_threads
from ...runtime.detection import Detector, find_face
from ...runtime.guards import find_refusal
from ...runtime.images import read_image
from ...runtime.recordings import Recording
from ..folders import Found, find_captures
from ..kinds import Place, read_places
from ..layout import DATASET_NAMES, SPLITS, list_path
from .common import Frame, check_folders, convert_all, link
from .listing import write_lists
from .splits import hold_out, known_splits, remember_splits

_LAYOUT = 'expected <subject>/<kind>/... or <kind>/<subject>/..., where the kind is live, or the name of an attack'
_SAMPLE = 20


def _check_layout(source: Path, captures: list[Found], places: list[Place]) -> None:
    expected = {name for found in captures for name in found.files} - {'recording'}
    given = {place.split for place in places}
    for found, place in zip(captures, places, strict=True):
        path = source / next(iter(found.files.values()))
        if place.kind == UNCLEAR:
            raise MMDAError(f'{path}: its folders could mean a live face or an attack. Rename them.')
        if not place.kind or not (place.subject or given == set(SPLITS)):
            raise MMDAError(f'{path}: {_LAYOUT}.')
        if not place.split and len(given) > 1:
            raise MMDAError(f'{path} is in no train, val or test folder, as the others are.')
        if 'recording' not in found.files and (lacking := sorted(expected - set(found.files))):
            raise MMDAError(
                f'{path} has no {lacking[0]} image to pair with, as others have. Remove it, or choose --modalities.'
            )
    if LIVE not in {place.kind for place in places}:
        raise MMDAError(f'{source} has no live folder: {_LAYOUT}.')


def _extract(recording: Recording, root: Path, folder: str) -> Iterator[tuple[str, ...]]:
    """Save whole frames without loss, so that any margin can be cut as deployment would. Yields their paths."""
    for time, capture in recording.timed():
        if any(image is None for image in capture.values()):
            continue
        paths = {name: f'{folder}/{name}/{round(1000 * time):07d}.png' for name in capture}
        for name, image in capture.items():
            with atomic_path(root / paths[name]) as partial:
                (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
                    partial, 'PNG', compress_level=1
                )
        yield tuple(paths.get(name, '') for name in recording.modalities)


def _with_boxes(
    frames: list[Frame], root: Path, modalities: Sequence[str], detector: Detector
) -> tuple[list[Frame], str]:
    """The frames that show one face, and a line on the others."""
    if modalities[0] == 'depth':
        raise MMDAError('Faces are detected in the first of --modalities, which cannot be depth.')

    def detect(frame: Frame) -> Frame | str:
        try:
            return frame._replace(box=find_face(detector, read_image(root / frame.paths[0], modalities[0])))
        except Refusal as refusal:
            return refusal.reason

    found = list(in_threads(detect, frames, 'Detecting faces'))
    reasons = Counter(one for one in found if isinstance(one, str))
    line = f'Left out: {", ".join(f"{count} {reason}" for reason, count in reasons.items())}.' if reasons else ''
    return [one for one in found if isinstance(one, Frame)], line


def _whole_frames_note(frames: list[Frame], root: Path, modality: str) -> str:
    live = [frame for frame in frames if frame.kind == LIVE and frame.paths[0]]
    images = (read_image(root / frame.paths[0], modality) for frame in live[:: len(live) // _SAMPLE + 1])
    refused = [find_refusal([image], [modality], 1, [modality]) is not None for image in images]
    if 2 * sum(refused) > len(refused):
        return 'Most live images are not close views of a face. If they are whole frames, run this again with --detect.'
    return ''


def _require_both_classes(source: Path, frames: list[Frame], remark: str = '') -> None:
    found = {(frame.split, frame.kind == LIVE) for frame in frames}
    for split in SPLITS:
        for is_live, name in ((True, 'live captures'), (False, 'attacks')):
            if (split, is_live) not in found:
                need = 'Three splits need live captures of three subjects, and attacks of three.'
                raise MMDAError(f'{source}: the {split} split would have no {name}. {remark or need}')


def prepare_folder(
    source: Path, root: Path, domain: str, sampling: Recording, detector: Detector | None = None, seed: int = 0
) -> str:
    """``sampling`` names the modalities, and how frames are taken from recordings."""
    check_folders(source, root)
    if not re.fullmatch(r'\w[\w-]*', domain):
        raise MMDAError(f'The domain name {domain!r} must be letters and digits.')
    if domain in DATASET_NAMES and list_path(root, domain, 'train').exists() and not (root / domain).exists():
        raise MMDAError(f'{root} has the lists of {DATASET_NAMES[domain]} as {domain}. Choose another name or root.')
    modalities = sampling.modalities
    captures = find_captures(source, modalities)
    places = read_places([found.place for found in captures])
    _check_layout(source, captures, places)

    frames = []
    for (files, _, video), (kind, subject, split) in zip(captures, places, strict=True):
        paths = tuple(f'{domain}/{files[name]}' if name in files else '' for name in modalities)
        frames.append(Frame(paths, kind, subject, split or 'train', f'{domain}/{video}'))
    known = known_splits(root, domain)
    if lacking := [split for split in SPLITS[1:] if split not in {place.split for place in places}]:
        frames = hold_out(
            frames, lacking, seed, {name: split for name, split in known.items() if split in ('train', *lacking)}
        )
    _require_both_classes(source, frames)
    link(source, root / domain, source)

    def unpack(frame: Frame) -> list[Frame]:
        folder = f'{domain}.frames/{frame.video.partition("/")[2]}'
        return [
            frame._replace(paths=paths)
            for paths in _extract(replace(sampling, source=root / frame.video), root, folder)
        ]

    recordings = [frame for frame in frames if not any(frame.paths)]
    frames = [frame for frame in frames if any(frame.paths)] + convert_all(unpack, recordings)
    if detector is None:
        remark = _whole_frames_note(frames, root, modalities[0])
    else:
        frames, remark = _with_boxes(frames, root, modalities, detector)
    _require_both_classes(source, frames, remark)

    lines = [write_lists(root, domain, frames, modalities)]
    remember_splits(root, domain, known | {frame.subject: frame.split for frame in frames if frame.subject})
    lines.append(f'Attack types: {", ".join(sorted({frame.kind for frame in frames} - {LIVE}))}.')
    if recordings:
        lines.append(f'{len(recordings)} recordings gave {sampling.fps:g} frames a second, in {root / domain}.frames.')
    for slot, name in enumerate(modalities):
        if absent := sum(not frame.paths[slot] for frame in frames):
            lines.append(f'{absent} of {len(frames)} captures have no {name} image, and are listed as missing it.')
    return '\n'.join(filter(None, [*lines, remark]))
