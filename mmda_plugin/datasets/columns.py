"""The columns of a list: how they may be spelled, and the boxes that they hold."""

import math
from collections.abc import Mapping

from ..errors import MMDAError
from ..names import MODALITY_WORDS, PICTURE_WORDS
from ..runtime.images import Box

MISSING = '-'
EDGES = ('left', 'top', 'right', 'bottom')

_ANY_PICTURE = dict.fromkeys(['image', 'img', 'file', 'path', 'filename', 'filepath'], 'rgb')
_SYNONYMS = {
    'label': ['labels', 'is_live', 'live', 'is_bonafide'],
    'attack_type': ['attack', 'attacktype'],
    'video': ['video_id'],
    'subject': ['subject_id'],
    'left': ['x', 'x1', 'xmin', 'x_min'],
    'top': ['y', 'y1', 'ymin', 'y_min'],
    'right': ['x2', 'xmax', 'x_max'],
    'bottom': ['y2', 'ymax', 'y_max'],
    'width': ['w'],
    'height': ['h'],
}
ALIASES = {
    spelling: modality
    for word, modality in (_ANY_PICTURE | MODALITY_WORDS).items()
    for noun in PICTURE_WORDS
    for spelling in (word, word + noun, f'{word}_{noun}', f'{noun}_{word}', f'{word}_{noun}_path')
} | {
    prefix + spelling: column
    for column, spellings in _SYNONYMS.items()
    for spelling in (column, *spellings)
    for prefix in ('', 'box_', 'bbox_', 'face_')
}


def box_columns(header: list[str]) -> tuple[str, ...]:
    """Those that give a face's box, if any do."""
    for columns in (EDGES, ('left', 'top', 'width', 'height'), ('box',)):
        if set(columns) <= set(header):
            return columns
    if unclear := [name for name in header if name in (*EDGES, 'x0', 'cx', 'bbox', 'face_box')]:
        raise MMDAError(f'the column {unclear[0]} is no whole box. Name four columns {", ".join(EDGES)}')
    return ()


def read_box(row: Mapping[str, str], columns: tuple[str, ...]) -> Box | None:
    """None for a row that leaves it out, as its images are cut already."""
    cells = [row[name] for name in columns]
    if all(cell in ('', MISSING) for cell in cells):
        return None
    cells = cells[0].strip('[]()').replace(',', ' ').split() if len(cells) == 1 else cells
    try:
        left, top, right, bottom = (float(cell.replace(',', '.')) for cell in cells)
    except ValueError:
        raise MMDAError(f'the box {cells} is not four numbers') from None
    if 'width' in columns:
        right, bottom = left + right, top + bottom
    if not (-math.inf < left < right < math.inf and -math.inf < top < bottom < math.inf):
        raise MMDAError(f'the box {cells} is empty or not finite, as {", ".join(columns if columns[1:] else EDGES)}')
    return left, top, right, bottom
