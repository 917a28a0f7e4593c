"""Captures as pictures to look at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..files import PathLike, atomic_path

_CAPTION = 20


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
