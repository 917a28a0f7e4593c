"""The rows of one or more lists, stored compactly."""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

UNLABELLED = -1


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
        self._domains: dict[str, int] = {}

    def append(self, capture: Capture) -> None:
        self._text += '\0'.join(capture[2:] + capture.paths).encode()
        self._ends.append(len(self._text))
        self._labels.append(capture.label)
        self._domain_ids.append(self._domains.setdefault(capture.domain, len(self._domains)))

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> Capture:
        index = range(len(self))[index]
        text = self._text[self._ends[index] : self._ends[index + 1]].decode()
        domain, attack_type, video, subject, name, origin, *paths = text.split('\0')
        return Capture(tuple(paths), self._labels[index], domain, attack_type, video, subject, name, origin)

    def __iter__(self) -> Iterator[Capture]:
        return map(self.__getitem__, range(len(self)))

    @property
    def labels(self) -> np.ndarray:
        return np.array(self._labels, dtype=np.int64)

    @property
    def domains(self) -> list[str]:
        return list(self._domains)

    @property
    def domain_ids(self) -> np.ndarray:
        """For each row, its domain's place in ``domains``."""
        return np.array(self._domain_ids, dtype=np.int64)
