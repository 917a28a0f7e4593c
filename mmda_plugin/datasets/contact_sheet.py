"""A few captures of each list, to look at."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import MMDAError
from ..files import PathLike
from ..runtime.images import read_capture
from ..runtime.pictures import save_grid, strip
from .captures import Capture, Captures

_TILE = 80
_PER_CLASS = 3


def _tile(capture: Capture, modalities: Sequence[str], root: Path, name: str) -> Image.Image:
    kind = {1: 'live', 0: capture.attack_type}.get(capture.label, 'unlabelled')
    try:
        pixels = read_capture([root / path if path else None for path in capture.paths], modalities, _TILE, capture.box)
    except MMDAError:
        return strip(np.full((len(modalities), 3, _TILE, _TILE), 230, np.uint8), f'{name}: unreadable', 'red')
    return strip(pixels, f'{name}: {kind}', 'darkgreen' if capture.label == 1 else 'darkred')


def write_contact_sheet(lists: Mapping[Path, Captures], root: Path, path: PathLike) -> None:
    """A row for each list, of live captures and then attacks, as the model sees them."""
    rng, rows = np.random.default_rng(0), []
    for file, captures in lists.items():
        classes = [np.flatnonzero(captures.labels == label) for label in np.unique(captures.labels)[::-1]]
        chosen = [row for members in classes for row in rng.permutation(members)[:_PER_CLASS].tolist()]
        rows.append([_tile(captures[row], captures.modalities, root, file.stem) for row in chosen])
    save_grid(rows, path)
