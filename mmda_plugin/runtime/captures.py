"""Captures as callers give them: one at a time, in a folder, or in a list."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datasets.captures import UNLABELLED, Capture, Captures
from ..datasets.folders import find_captures
from ..datasets.layout import find_data_root
from ..datasets.lists import read_lists, root_of
from ..errors import MMDAError
from ..files import PathLike
from ..names import describe
from .images import read_capture


class Pixels(NamedTuple):
    images: np.ndarray  # uint8 (M, 3, S, S), or a batch of them
    present: np.ndarray  # bool (M,), or a batch of them


def read_pixels(capture: Any, modalities: Sequence[str], size: int) -> Pixels:
    """Read a mapping of modalities and an optional ``box``; a lone image is RGB."""
    capture = capture if isinstance(capture, Mapping) else {'rgb': capture}
    if unknown := [name for name, value in capture.items() if value is not None and name not in (*modalities, 'box')]:
        raise MMDAError(f'This model takes {", ".join(modalities)} and box, not {unknown[0]!r}.')
    sources = [capture.get(name) for name in modalities]
    present = np.array([source is not None for source in sources])
    if not present.any():
        raise MMDAError(f'A capture needs at least one of {", ".join(modalities)}.')
    images = read_capture(sources, modalities, size, capture.get('box'))
    for name, source, image in zip(modalities, sources, images, strict=True):
        # Black is how the model is told that a modality is missing, so a covered sensor would switch it off.
        if source is not None and (image == image[:, :1, :1]).all():
            where = f' ({source})' if isinstance(source, str | Path) else ''
            raise MMDAError(f'The {name} image is blank{where}. Check the sensor, or leave {name} out on purpose.')
    return Pixels(images, present)


def stack(batch: Sequence[Pixels]) -> Pixels:
    return Pixels(*map(np.stack, zip(*batch, strict=True)))


class CaptureSet:
    """The captures of a folder, or of a list whose paths start at ``data_root``, or else at a usual place."""

    def __init__(
        self,
        source: PathLike,
        modalities: Sequence[str],
        data_root: PathLike | None = None,
        live_label: int | None = None,
    ) -> None:
        source = Path(source)
        if source.is_dir():
            self.root, self.rows = source, Captures(modalities)
            for files in find_captures(source, modalities):
                name = next(iter(files.values()))
                video = describe(name).video
                paths = tuple(files.get(modality, '') for modality in modalities)
                attempt = str(Path(name).parent) if video == name else video
                self.rows.append(Capture(paths, UNLABELLED, '', '', attempt, '', name, name))
            return
        usual = [source.parent, *[source.parent.parent] * (source.parent.name == 'lists'), find_data_root(), Path()]
        self.root = Path(data_root) if data_root else root_of(source, usual, modalities, live_label)
        self.rows = read_lists([source], self.root, modalities, live_label)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Path]]:
        for row in self.rows:
            yield {name: self.root / path for name, path in zip(self.rows.modalities, row.paths, strict=True) if path}
