"""The captures of a folder, a list or a recording, for scoring and calibrating."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from ..errors import MMDAError, Refusal
from ..files import PathLike
from ..labels import UNCLEAR, UNLABELLED
from ..names import LIVE
from ..parallel import with_progress
from ..runtime.captures import Pixels, Reader, stack
from ..runtime.images import Box
from ..runtime.recordings import DEFAULT_FPS, Recording, is_device, is_recording
from .captures import Capture, Captures, fingerprint
from .folders import find_captures
from .kinds import read_places
from .layout import find_data_root
from .lists import read_lists, root_of

_BATCH = 8


class CaptureSet:
    """A list's paths start at ``data_root``, or else at a usual place. A folder's names give its labels.

    A list can leave a modality out. In a folder, a capture that lacks one which others have has None for it.
    A recording is one row, whose frames are taken at ``fps`` for at most ``seconds``.
    """

    def __init__(
        self,
        source: PathLike,
        modalities: Sequence[str],
        data_root: PathLike | None = None,
        live_label: int | None = None,
        fps: float = DEFAULT_FPS,
        seconds: float | None = None,
    ) -> None:
        self.root, self.rows = Path(), Captures(modalities)
        self.unclear: list[str] = []  # captures whose folders say both live and attack
        self._recording = Recording('', modalities, fps, seconds)
        self._expected: set[str] = set()
        if not is_device(source) and Path(source).is_dir():
            self._read_folder(Path(source))
        elif is_recording(source):
            name = str(source)
            self.rows.append(Capture((name,) * len(modalities), UNLABELLED, '', '', name, '', name, name))
        else:
            source = Path(source)
            usual = [source.parent, find_data_root(), Path()]
            if source.parent.name == 'lists':
                usual.insert(1, source.parent.parent)
            self.root = Path(data_root) if data_root else root_of(source, usual, modalities, live_label)
            self.rows = read_lists([source], self.root, modalities, live_label)

    def _read_folder(self, folder: Path) -> None:
        self.root, captures = folder, find_captures(folder, self.rows.modalities)
        for found, (kind, subject, _) in zip(captures, read_places([one.place for one in captures]), strict=True):
            name = next(iter(found.files.values()))
            self._expected.update(found.files)
            paths = tuple(found.files.get(one, found.files.get('recording', '')) for one in self.rows.modalities)
            if kind == UNCLEAR:
                self.unclear.append(name)
            label = UNLABELLED if kind in ('', UNCLEAR) else int(kind == LIVE)
            self.rows.append(Capture(paths, label, '', '' if label else kind, found.video, subject, name, name))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any] | Recording]:
        return self.inputs()

    def inputs(self, box: Box | None = None) -> Iterator[dict[str, Any] | Recording]:
        """Each row as ``FASInferencer`` takes it. ``box`` is for those without their own."""
        for row in self.rows:
            face = row.box or box
            if is_recording(first := row.paths[0]):
                yield replace(self._recording, source=first if is_device(first) else self.root / first, box=face)
                continue
            paths = zip(self.rows.modalities, row.paths, strict=True)
            files = {name: self.root / path if path else None for name, path in paths if path or name in self._expected}
            yield files if face is None else files | {'box': face}


class Faces:
    """The captures and frames of a set that ``reader`` accepts, as batches of pixels.

    Once they are read, ``rows`` has each one's row in the set. Those that would get no verdict are left out.
    """

    def __init__(self, captures: CaptureSet, reader: Reader) -> None:
        self.captures, self.reader = captures, reader
        self.rows: list[int] = []
        self.fingerprints: list[int] = []
        self.depth_forms: set[str] = set()
        self._refused: Counter[str] = Counter()
        self._example = ''

    def __iter__(self) -> Iterator[Pixels]:
        for batch in batched(self._read(), _BATCH, strict=False):
            yield stack(batch)
        if not self.rows:
            raise MMDAError(' '.join(['No capture can be used.', *self.notes()]))

    def _read(self) -> Iterator[Pixels]:
        for row, source in enumerate(with_progress(self.captures, delay=2)):
            for reading in map(self.reader, source if isinstance(source, Recording) else [source]):
                if isinstance(reading.fault, Refusal):
                    self._refused[reading.fault.reason] += 1
                    self._example = self._example or f'{self.captures.rows[row].origin}: {reading.fault}'
                elif reading.fault or reading.pixels is None:
                    raise MMDAError(f'{self.captures.rows[row].origin}: {reading.fault}')
                else:
                    self.rows.append(row)
                    self.depth_forms |= {reading.depth_form} - {''}
                    self.fingerprints.append(fingerprint(reading.pixels.images[reading.pixels.present.argmax()]))
                    yield reading.pixels

    def notes(self) -> list[str]:
        if not self._refused:
            return []
        counts = ', '.join(f'{count} {reason}' for reason, count in self._refused.most_common())
        return [f'Left out, as they would get no verdict: {counts}. The first is {self._example}']
