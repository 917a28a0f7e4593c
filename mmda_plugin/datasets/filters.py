"""Leaving out attacks of some types, or the modalities of some captures."""

import zlib
from collections.abc import Sequence

from ..errors import MMDAError
from ..labels import UNTYPED
from ..tables import fold
from .captures import Capture, Captures
from .layout import as_names


def filter_attacks(captures: Captures, only: Sequence[str], without: Sequence[str]) -> Captures:
    """Live faces always stay. A name that matches nothing would leave its attacks in, so it is an error."""
    kept, dropped = ({fold(name) for name in as_names(names)} for names in (only, without))
    if not kept and not dropped:
        return captures
    found = captures.attack_types()
    if unknown := sorted((kept | dropped) - found):
        raise MMDAError(f'The lists have no attack of the type {unknown[0]!r}, only {", ".join(sorted(found))}.')
    wanted = (kept or found) - dropped
    if dropped and UNTYPED in wanted:
        origin = next(capture.origin for capture in captures if capture.attack_type == UNTYPED)
        raise MMDAError(f'{origin}: this attack has no type, so it may be one that is to be left out.')
    chosen = Captures(captures.modalities)
    for capture in captures:
        if capture.label != 0 or capture.attack_type in wanted:
            chosen.append(capture)
    return chosen


def is_among(capture: Capture, share: float) -> bool:
    """True of about ``share`` of all captures, and of the same ones in every run."""
    return zlib.crc32(capture.name.encode(errors='surrogateescape')) < share * 2**32
