"""Sharing subjects out among the splits. A subject keeps its split for good, or a test would meet trained faces."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from ...names import LIVE
from ...tables import Table, fold, open_table, write_csv
from ..layout import SPLITS, list_path
from .common import Frame


def hold_out(
    frames: list[Frame],
    splits: Collection[str] = ('val', 'test'),
    seed: int = 0,
    known: Mapping[str, str] | None = None,
) -> list[Frame]:
    """Move a fifth of the training subjects to each of ``splits``, keeping both classes in all.

    Subjects with a ``known`` split keep it, and count towards its fifth.
    """
    classes = defaultdict(set)
    for frame in frames:
        if frame.split == 'train':
            classes[frame.subject].add(frame.kind == LIVE)
    moved = {subject: split for subject, split in (known or {}).items() if subject in classes}
    for group in ({True, False}, {True}, {False}):
        subjects = [subject for subject in sorted(classes) if classes[subject] == group]
        share = max(round(len(subjects) / 5), len(subjects) > len(splits))
        taken = Counter(moved.get(subject) for subject in subjects)
        new = [
            subject for subject in np.random.default_rng(seed).permutation(subjects).tolist() if subject not in moved
        ]
        for split in splits:
            for _ in range(min(share - taken[split], len(new))):
                moved[new.pop()] = split
    return [
        frame._replace(split=moved.get(frame.subject, 'train')) if frame.split == 'train' else frame for frame in frames
    ]


def _ledger(root: Path, domain: str) -> Path:
    return root / 'lists' / f'.{domain}-subjects.csv'


def known_splits(root: Path, domain: str) -> dict[str, str]:
    """Of every subject that was ever listed. The lists have the last word, as a user may have moved one."""
    known = {}
    if _ledger(root, domain).is_file():
        rows = open_table(_ledger(root, domain), 'subject', 'split').records()
        known = {row['subject']: row['split'] for _, row in rows}
    for split in reversed(SPLITS):  # one that is listed twice has been trained on
        if (path := list_path(root, domain, split)).is_file():
            table = Table(path, {'subject'}.issubset)
            rows = table.records() if table.header else iter(())
            known |= {fold(row['subject']): split for _, row in rows if row.get('subject')}
    return known


def remember_splits(root: Path, domain: str, splits: Mapping[str, str]) -> None:
    write_csv(_ledger(root, domain), ['subject', 'split'], sorted(splits.items()))
