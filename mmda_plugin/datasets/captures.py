"""The rows of one or more lists, stored compactly."""

import hashlib
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..runtime.images import Box
from ..tables import fold


class Capture(NamedTuple):
    """One face at one moment."""

    paths: tuple[str, ...]  # one for each modality, under the data root; empty where it is missing
    label: int  # 1 live, 0 attack, or UNLABELLED
    domain: str
    attack_type: str
    video: str
    subject: str
    name: str  # the RGB path as listed
    origin: str  # list and line, for messages
    box: Box | None = None  # of the face, where the images are whole frames


def fingerprint(image: np.ndarray) -> int:
    """Of a capture's first image as the model reads it, by which the capture is known under any name."""
    return int.from_bytes(hashlib.sha256(image.tobytes()).digest()[:8], signed=True)


class Captures:
    """Rows packed into flat buffers.

    Forked loader workers share these, whereas reference counting would copy a list of objects into each.
    """

    def __init__(self, modalities: Sequence[str]) -> None:
        self.modalities = tuple(modalities)
        self._text = bytearray()
        self._ends = array('q', [0])
        self._labels = array('b')
        self._domain_ids = array('i')
        self._domains: dict[str, tuple[str, int]] = {}  # as first spelled, and numbered

    def append(self, capture: Capture) -> None:
        box = ' '.join(map(str, capture.box)) if capture.box else ''
        domain, number = self._domains.setdefault(fold(capture.domain), (capture.domain, len(self._domains)))
        self._text += '\0'.join((domain, *capture[3:-1], box, *capture.paths)).encode(errors='surrogateescape')
        self._ends.append(len(self._text))
        self._labels.append(capture.label)
        self._domain_ids.append(number)

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> Capture:
        index = range(len(self))[index]
        text = self._text[self._ends[index] : self._ends[index + 1]].decode(errors='surrogateescape')
        domain, attack_type, video, subject, name, origin, edges, *paths = text.split('\0')
        box: Any = tuple(map(float, edges.split())) or None
        return Capture(tuple(paths), self._labels[index], domain, attack_type, video, subject, name, origin, box)

    def __iter__(self) -> Iterator[Capture]:
        return map(self.__getitem__, range(len(self)))

    def attack_types(self) -> set[str]:
        return {capture.attack_type for capture in self if capture.label == 0}

    @property
    def labels(self) -> np.ndarray:
        return np.array(self._labels, dtype=np.int64)

    @property
    def domains(self) -> list[str]:
        return [name for name, _ in self._domains.values()]

    @property
    def domain_ids(self) -> np.ndarray:
        """For each row, its domain's place in ``domains``."""
        return np.array(self._domain_ids, dtype=np.int64)
