"""Recognising the published lists."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from ..names import describe
from .captures import Captures
from .layout import is_synthetic
from .lists import padisi_image, read_lists


class PublishedList(NamedTuple):
    rows: int
    live: int
    digest: str


LISTS = {
    'W-train': PublishedList(1695, 372, '86d635f57ebd'),
    'W-val': PublishedList(1671, 324, '5e95bc887084'),
    'W-test': PublishedList(1671, 345, '39f4ba385a8f'),
    'C-train': PublishedList(4800, 1200, '9f4a0350b103'),
    'C-val': PublishedList(2401, 601, '46c3d9b2da6f'),
    'C-test': PublishedList(6739, 1200, 'a19ea72c9249'),
    'P-train': PublishedList(1090, 597, '72f2cec87d5e'),
    'P-val': PublishedList(272, 145, 'e7dd0157d283'),
    'P-test': PublishedList(667, 363, 'd4e992c181fc'),
    'S-train': PublishedList(6297, 900, '7d577c6763d1'),
    'S-val': PublishedList(2100, 300, '5dd2701db714'),
    'S-test': PublishedList(12564, 1800, 'e314431f4f45'),
}


def digest(captures: Captures) -> str:
    """Of the rows' names and labels, so that line endings and separators do not matter."""
    rows = ''.join(f'{capture.name} {capture.label}\n' for capture in captures)
    return hashlib.sha256(rows.encode()).hexdigest()[:12]


def published_list(name: str, captures: Captures) -> PublishedList | None:
    """The list that these rows stand for. A domain of the user's may share its letter, but not its paths."""
    if name in LISTS and any(describe(padisi_image(row.name) or row.paths[0]).domain == name[0] for row in captures):
        return LISTS[name]
    return None


def is_published(name: str, captures: Captures) -> bool:
    """Whether these are the rows of the published list called ``name``, such as ``S-test``."""
    return name in LISTS and len(captures) == LISTS[name].rows and digest(captures) == LISTS[name].digest


def are_published(lists: list[Path], root: Path) -> bool:
    return not is_synthetic(root) and all(is_published(path.stem, read_lists([path], root, ['rgb'])) for path in lists)
