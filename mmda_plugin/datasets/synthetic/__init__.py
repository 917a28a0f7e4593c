"""Seeded synthetic faces, written as a data root in the benchmark's layout."""

import json
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...errors import MMDAError
from ...files import PathLike, write_text
from ..layout import SPLITS, SYNTHETIC_MARKER, list_path
from .attacks import ATTACKS
from .cameras import CAMERAS
from .scene import draw_face

VIDEOS = ('live', 'live', 'print', 'replay', 'mask')
STRENGTHS = (0.1, 0.65)


def generate(root: PathLike, subjects: tuple[int, int, int] = (60, 20, 60), seed: int = 0) -> None:
    """Fill ``root`` with four cameras' train, val and test lists, five captures a subject.

    A capture depends only on the seed and its own name, so a small set is part of every larger one.
    """
    root = Path(root)
    if seed < 0 or not all(1 <= count <= 10_000 for count in subjects):
        raise MMDAError('The seed must not be negative, and each split takes 1 to 10,000 subjects.')
    marker = root / SYNTHETIC_MARKER
    finished = json.dumps({'seed': seed, 'subjects': subjects})
    if marker.is_file():
        if marker.read_text() == finished:
            return
    elif root.exists() and any(root.iterdir()):
        raise MMDAError(f'{root} already holds other files. Synthetic data needs a new or empty folder.')
    write_text(marker, '{}')

    with tqdm(total=len(CAMERAS) * sum(subjects), desc='Drawing synthetic faces', unit='subject') as progress:
        for camera in CAMERAS:
            for split, count in zip(SPLITS, subjects, strict=True):
                rows = []
                for subject in range(count):
                    rows += _write_subject(root, camera, split, subject, seed)
                    progress.update()
                write_text(list_path(root, camera, split), '\n'.join(rows) + '\n')
    write_text(marker, finished)


def _write_subject(root: Path, camera: str, split: str, subject: int, seed: int) -> list[str]:
    identity = [seed, ord(camera), SPLITS.index(split), subject]
    rows = []
    for take, kind in enumerate(VIDEOS, 1):
        rng = np.random.default_rng([*identity, take])
        scene = draw_face(np.random.default_rng(identity), rng)
        if kind != 'live':
            scene = ATTACKS[kind](scene, rng, rng.uniform(*STRENGTHS))
        paths = []
        for folder, picture in CAMERAS[camera].shoot(scene, rng).items():
            paths.append(f'synthetic/{camera}/{split}{subject:04d}/{take}_{kind}/{folder}/0001.jpg')
            (root / paths[-1]).parent.mkdir(parents=True, exist_ok=True)
            picture.save(root / paths[-1], quality=CAMERAS[camera].jpeg_quality)
        rows.append(' '.join([*paths, str(int(kind == 'live'))]))
    return rows
