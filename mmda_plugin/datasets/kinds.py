"""What the names of a user's folders say: live or an attack, a split, and a subject."""

from collections.abc import Sequence
from typing import NamedTuple

from ..labels import UNCLEAR, kind_in
from ..names import LIVE
from ..tables import fold
from .layout import SPLIT_NAMES


class Place(NamedTuple):
    """Each is empty where the folders do not tell."""

    kind: str  # LIVE, an attack type, or UNCLEAR
    subject: str
    split: str


def is_grouping(name: str) -> bool:
    """Whether a folder gathers many people's captures."""
    return bool(kind_in(name)) or name.lower() in SPLIT_NAMES


def _without_split(folders: Sequence[str]) -> tuple[str, list[str]]:
    splits = [SPLIT_NAMES[name.lower()] for name in folders if name.lower() in SPLIT_NAMES]
    return splits[0] if splits else '', [name for name in folders if name.lower() not in SPLIT_NAMES]


def read_places(places: Sequence[Sequence[str]]) -> list[Place]:
    """For the folders above each capture, as in ``[split/]<subject>/<kind>`` or ``[split/]<kind>/<subject>``.

    A name that says nothing, such as ``waxwork``, is an attack if it stands at the level of the live folders.
    """
    parts = [_without_split(place) for place in places]
    levels, people = set(), set()
    for _, folders in parts:
        if LIVE in (kinds := list(map(kind_in, folders))):
            levels.add(kinds.index(LIVE))
            people.update([fold(name) for name in folders if not kind_in(name)][:1])

    found = []
    for split, folders in parts:
        marked = [level for level, name in enumerate(folders) if kind_in(name)]
        if not marked and len(levels) == 1 and min(levels) < len(folders):
            marked = [min(levels)]
        kinds = [kind_in(folders[level]) or fold(folders[level]) for level in marked] or ['']
        is_mixed = UNCLEAR in kinds or (LIVE in kinds and len(set(kinds)) > 1)
        kind = UNCLEAR if is_mixed else kinds[-1]
        others = [fold(name) for level, name in enumerate(folders) if level not in marked]
        # In spoof/waxwork/anna the second folder is no subject; taking it for one would put anna in two splits.
        if kind not in ('', LIVE, UNCLEAR) and marked[0] == 0 and people & set(others[1:2]) and others[0] not in people:
            kind = others.pop(0)
        found.append(Place(kind, others[0] if others else '', split))
    return found
