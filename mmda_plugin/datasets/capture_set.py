"""The captures of a folder or a list, for scoring and calibrating."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..errors import MMDAError
from ..files import PathLike
from ..names import describe
from ..parallel import with_progress
from ..runtime.captures import Pixels, read_pixels, stack
from .captures import UNLABELLED, Capture, Captures
from .folders import find_captures
from .layout import find_data_root
from .lists import read_lists, root_of


class CaptureSet:
    """The captures of a folder, or of a list whose paths start at ``data_root``, or else at a usual place.

    A list can leave a modality out. In a folder, a capture that lacks one which others have has None for it.
    """

    def __init__(
        self,
        source: PathLike,
        modalities: Sequence[str],
        data_root: PathLike | None = None,
        live_label: int | None = None,
    ) -> None:
        source = Path(source)
        self._expected: set[str] = set()
        if source.is_dir():
            self.root, self.rows = source, Captures(modalities)
            for files in find_captures(source, modalities):
                self._expected.update(files)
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

    def __iter__(self) -> Iterator[dict[str, Path | None]]:
        for row in self.rows:
            paths = zip(self.rows.modalities, row.paths, strict=True)
            yield {name: self.root / path if path else None for name, path in paths if path or name in self._expected}

    def batches(self, modalities: Sequence[str], image_size: int, size: int = 8) -> Iterator[Pixels]:
        """Their pixels, for a model of ``modalities``."""

        def read(row: Capture, capture: dict[str, Path | None]) -> Pixels:
            try:
                return read_pixels(capture, modalities, image_size)
            except MMDAError as error:
                raise MMDAError(f'{row.origin}: {error}') from None

        stream = map(read, self.rows, with_progress(self, unit='capture', delay=2))
        while batch := list(islice(stream, size)):
            yield stack(batch)
