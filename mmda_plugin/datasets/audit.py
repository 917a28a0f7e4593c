"""Looking for faults in lists and their images."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import UNCLEAR_FACE, MMDAError, Refusal
from ..labels import UNLABELLED
from ..parallel import in_threads
from ..runtime.guards import find_refusal
from ..runtime.images import cut_capture
from ..tables import fold
from .benchmark import is_published, published_list
from .captures import Capture, Captures
from .layout import MODALITIES, SPLITS, is_synthetic
from .lists import read_lists


class Inspection(NamedTuple):
    content: bytes  # a digest of the pixels; empty if a file is unreadable
    unreadable: list[str]
    constant: list[str]
    copied: list[str]
    refusal: Refusal | None


@dataclass
class Audit:
    """``faults`` would stop or corrupt a run; ``notes`` are worth knowing."""

    lists: dict[Path, Captures] = field(default_factory=dict)
    counts: list[list[str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, is_fault: bool, what: str, cases: Sequence[str]) -> None:
        if cases:
            shown = [*cases[:5], *['...'] * (len(cases) > 5)]
            (self.faults if is_fault else self.notes).append('\n    '.join([f'{what}: {len(cases)}', *shown]))


COUNT_COLUMNS = ['list', 'domain', 'rows', 'live', 'published rows (live)', 'attacks']


def _inspect(capture: Capture, modalities: Sequence[str], root: Path, margin: float) -> Inspection:
    try:
        cuts = cut_capture([root / path if path else None for path in capture.paths], modalities, capture.box, margin)
    except MMDAError as error:
        return Inspection(b'', [f'{capture.origin}: {error}'], [], [], None)
    found, digest = Inspection(b'', [], [], [], find_refusal(cuts, modalities, margin, modalities)), hashlib.sha256()
    colour = None
    for modality, path, image in zip(modalities, capture.paths, cuts, strict=True):
        if image is None:
            continue
        digest.update(image.tobytes())
        grey = image.convert('L')
        small = np.asarray(grey.resize((64, 64), Image.Resampling.BOX), np.int16)
        if len(set(grey.getextrema())) == 1:
            found.constant.append(modality)
        elif modality == 'rgb':
            colour = small
        elif colour is not None and np.abs(small - colour).mean() < min(1, small.std() / 10):  # allows for re-saving
            found.copied.append(f'{capture.origin}: {path}')
    return found._replace(content=digest.digest())


def _count(audit: Audit, path: Path, captures: Captures, root: Path) -> None:
    published = None if is_synthetic(root) else published_list(path.stem, captures)
    kinds: dict[str, Counter] = defaultdict(Counter)
    for capture in captures:
        kinds[capture.domain][{1: 'live', UNLABELLED: 'unlabelled'}.get(capture.label, capture.attack_type)] += 1
    for domain, counts in kinds.items():
        attacks = ', '.join(f'{kind} {count}' for kind, count in sorted(counts.items()) if kind != 'live')
        theirs = f'{published.rows} ({published.live})' if published else '-'
        audit.counts.append([path.name, domain, str(counts.total()), str(counts['live']), theirs, attacks])
    live, classes = int((captures.labels == 1).sum()), set(captures.labels.tolist())
    if published and (len(captures), live) == (published.rows, published.rows - published.live):
        audit.faults.append(f'{path}: the class counts are reversed. If 0 is live, make `# 0 is live` its first line.')
    elif published and not is_published(path.stem, captures):
        audit.notes.append(f'{path} is not the published list, so results are not comparable with the papers.')
    if classes != {0, 1}:
        findings = audit.faults if _split(path) in ('train', 'val') else audit.notes
        findings.append(f'{path} has {"unlabelled rows" if UNLABELLED in classes else "only one class"}.')


def _split(path: Path) -> str:
    return split if (split := path.stem.rpartition('-')[2]) in SPLITS else ''


def _check_images(audit: Audit, path: Path, captures: Captures, root: Path, margin: float) -> list[bytes]:
    rows = range(len(captures))
    found = list(in_threads(lambda row: _inspect(captures[row], captures.modalities, root, margin), rows, path.name))
    audit.add(True, f'{path.name}: missing or unreadable files', [case for one in found for case in one.unreadable])
    audit.add(True, f'{path.name}: copies of the RGB image', [case for one in found for case in one.copied])
    for modality in captures.modalities:
        cases = [captures[row].origin for row in rows if modality in found[row].constant]
        # A screen can return no depth at all, so some are expected; most means a broken conversion.
        audit.add(2 * len(cases) > len(rows), f'{path.name}: constant {modality} images', cases)
    reasons = {row: refusal.reason for row in rows if (refusal := found[row].refusal)}
    refused = [row for row, reason in reasons.items() if reason != 'dead_sensor']
    # An attack need not look like a face in every modality.
    is_attack = captures.labels == 0
    cases = [f'{captures[row].origin}: {found[row].refusal}' for row in refused if not is_attack[row]]
    audit.add(2 * len(cases) > (~is_attack).sum(), f'{path.name}: no verdict, for whole frames or no faces', cases)
    unscored = [row for row in refused if is_attack[row] and reasons[row] != UNCLEAR_FACE]
    cases = [f'{captures[row].origin}: {found[row].refusal}' for row in unscored]
    audit.add(False, f'{path.name}: attacks that would get no verdict', cases)
    return [one.content for one in found]


def _check_overlap(audit: Audit, contents: dict[Path, list[bytes]]) -> None:
    frames: dict[bytes | str, tuple[Path, int]] = {}
    subjects: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
    published = {path for path, captures in audit.lists.items() if is_published(path.stem, captures)}
    cases: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for path, captures in audit.lists.items():
        for row, (capture, content) in enumerate(zip(captures, contents[path], strict=True)):
            if capture.subject and _split(path):
                subjects[capture.domain, fold(capture.subject)].setdefault(_split(path), path)
            first_list, first_row = frames.setdefault(content or capture.name, (path, row))
            if (first_list, first_row) == (path, row):
                continue
            first, is_ours = audit.lists[first_list][first_row], not published.issuperset([path, first_list])
            if {first.label, capture.label} == {0, 1}:
                kind = is_ours, 'Frames with both labels'
            elif len({_split(path), _split(first_list)} - {''}) == 2:
                kind = is_ours, 'Frames shared between splits'
            else:
                kind = False, f'{path.name}: duplicate rows, which are kept'
            cases[kind].append(f'{capture.origin} repeats {first.origin}')
    for (domain, subject), lists in subjects.items():
        if len(lists) > 1:
            kind = not published.issuperset(lists.values()), 'Subjects shared between splits'
            cases[kind].append(f'{subject} of {domain} is in {" and ".join(lists)}')
    for (is_fault, what), found in cases.items():
        audit.add(is_fault, what, found)


def audit_lists(
    paths: Sequence[Path],
    root: Path,
    modalities: Sequence[str] = MODALITIES,
    live_label: int | None = None,
    margin: float = 1,
) -> Audit:
    """Overlaps that the published lists themselves hold are notes, as the papers' figures include them."""
    audit, contents = Audit(), {}
    for path in paths:
        try:
            captures = audit.lists[path] = read_lists([path], root, modalities, live_label)
        except MMDAError as error:
            audit.faults.append(str(error))
            continue
        _count(audit, path, captures, root)
        contents[path] = _check_images(audit, path, captures, root, margin)
    _check_overlap(audit, contents)
    return audit
