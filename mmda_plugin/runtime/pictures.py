"""Captures as pictures to look at."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont, ImageOps

from ..decision.verdicts import Result
from ..files import PathLike, atomic_path, require_replaceable
from .captures import Reading
from .images import Box

_CAPTION = 20
_FRAME = 672
_MARK = 'mmda_plugin picture'


def _side_by_side(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.concatenate(list(pixels.transpose(0, 2, 3, 1)), axis=1))


def _captioned(parts: Sequence[Image.Image], caption: str, colour: str) -> Image.Image:
    tops = list(accumulate((part.height for part in parts), initial=_CAPTION))
    picture = Image.new('RGB', (max(part.width for part in parts), tops[-1]), 'white')
    for part, top in zip(parts, tops, strict=False):
        picture.paste(part, (0, top))
    ImageDraw.Draw(picture).text((2, 3), caption, fill=colour, font=ImageFont.load_default(13))
    return picture


def strip(pixels: np.ndarray, caption: str, colour: str = 'black') -> Image.Image:
    """A capture's modalities (M, 3, S, S) side by side, under a caption."""
    return _captioned([_side_by_side(pixels)], caption, colour)


def _with_box(frame: Image.Image, box: Box | None, colour: str) -> Image.Image:
    picture = ImageOps.contain(frame.convert('RGB'), (_FRAME, _FRAME))
    if box is not None:
        ImageDraw.Draw(picture).rectangle([edge * picture.width / frame.width for edge in box], outline=colour, width=3)
    return picture


def free_names(folder: PathLike) -> Iterator[Path]:
    """Numbered pictures, passing over the files that are there: they may be the very inputs."""
    return (path for number in count() if not (path := Path(folder, f'{number:06d}.png')).exists())


def save_verdict(reading: Reading, result: Result, path: PathLike) -> None:
    """The frame with its box, where there is one, over what the model saw."""
    if 'error' in result:
        caption, colour = f'NO VERDICT  {result["reason"]}', 'darkorange'
    else:
        caption = f'{result["pred_class"].upper()}  {result["score"]:.3f}, threshold {result["threshold"]:.3f}'
        colour = 'green' if result['is_live'] else 'red'
    parts = [] if reading.frame is None else [_with_box(reading.frame, reading.box, colour)]
    if reading.pixels is not None:
        seen = _side_by_side(reading.pixels.images[reading.pixels.present])
        parts.append(seen.resize((seen.width * 224 // seen.height, 224), Image.Resampling.NEAREST))
    _save(_captioned(parts, caption, colour), path)


def save_grid(rows: Sequence[Sequence[Image.Image]], path: PathLike) -> None:
    width, height = rows[0][0].width + 8, rows[0][0].height + 4
    sheet = Image.new('RGB', (width * max(map(len, rows)), height * len(rows)), 'white')
    for top, row in enumerate(rows):
        for left, picture in enumerate(row):
            sheet.paste(picture, (left * width, top * height))
    _save(sheet, path)


def _save(picture: Image.Image, path: PathLike) -> None:
    require_replaceable(Path(path), _MARK)
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MARK
    with atomic_path(path) as partial:
        picture.save(partial, Image.registered_extensions().get(Path(path).suffix.lower(), 'PNG'), exif=exif)
