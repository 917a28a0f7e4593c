"""Captures as pictures to look at."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..datasets.captures import Capture, Captures
from ..errors import MMDAError
from ..files import PathLike, atomic_path
from .images import read_capture

_CAPTION = 20
_TILE = 80
_PER_CLASS = 3


def strip(pixels: np.ndarray, caption: str, colour: str = 'black') -> Image.Image:
    """A capture's modalities (M, 3, S, S) side by side, under a caption."""
    images = np.concatenate(list(pixels.transpose(0, 2, 3, 1)), axis=1)
    picture = Image.new('RGB', (images.shape[1], images.shape[0] + _CAPTION), 'white')
    picture.paste(Image.fromarray(images), (0, _CAPTION))
    ImageDraw.Draw(picture).text((2, 3), caption, fill=colour, font=ImageFont.load_default(13))
    return picture


def save_grid(rows: Sequence[Sequence[Image.Image]], path: PathLike) -> None:
    width, height = rows[0][0].width + 8, rows[0][0].height + 4
    sheet = Image.new('RGB', (width * max(map(len, rows)), height * len(rows)), 'white')
    for top, row in enumerate(rows):
        for left, picture in enumerate(row):
            sheet.paste(picture, (left * width, top * height))
    with atomic_path(path) as partial:
        sheet.save(partial, Image.registered_extensions().get(Path(path).suffix.lower(), 'PNG'))


def _tile(capture: Capture, modalities: Sequence[str], root: Path, name: str) -> Image.Image:
    kind = {1: 'live', 0: capture.attack_type}.get(capture.label, 'unlabelled')
    try:
        pixels = read_capture([root / path if path else None for path in capture.paths], modalities, _TILE)
    except MMDAError:
        return strip(np.full((len(modalities), 3, _TILE, _TILE), 230, np.uint8), f'{name}: unreadable', 'red')
    return strip(pixels, f'{name}: {kind}', 'darkgreen' if capture.label == 1 else 'darkred')


def write_contact_sheet(lists: Mapping[Path, Captures], root: Path, path: PathLike) -> None:
    """A row for each list, of live captures and then attacks, as the model sees them."""
    rng, rows = np.random.default_rng(0), []
    for file, captures in lists.items():
        classes = [np.flatnonzero(captures.labels == label) for label in np.unique(captures.labels)[::-1]]
        chosen = [row for members in classes for row in rng.permutation(members)[:_PER_CLASS]]
        rows.append([_tile(captures[row], captures.modalities, root, file.stem) for row in chosen])
    save_grid(rows, path)
