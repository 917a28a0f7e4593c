"""The captures of a folder or a list, for scoring and calibrating."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..files import PathLike
from ..names import describe
from ..parallel import with_progress
from ..runtime.captures import Pixels, read_pixels, stack
from .captures import UNLABELLED, Capture, Captures
from .folders import find_captures
from .layout import find_data_root
from .lists import read_lists, root_of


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

    def batches(self, modalities: Sequence[str], image_size: int, size: int = 8) -> Iterator[Pixels]:
        """Their pixels, for a model of ``modalities``."""
        stream = iter(with_progress(self, unit='capture', delay=2))
        while batch := [read_pixels(capture, modalities, image_size) for capture in islice(stream, size)]:
            yield stack(batch)
