"""How lists, score files and folders spell live and attack."""

import re
from functools import lru_cache

from .tables import column_name

LABEL_WORDS = dict.fromkeys(['live', 'real', 'bonafide', 'bona_fide', 'genuine'], 1) | dict.fromkeys(
    ['spoof', 'fake', 'attack'], 0
)
_NUMBER = re.compile(r'([01])(?:[.,]0*)?(?:e[-+]?0+)?|(true)|(false)', re.IGNORECASE)


@lru_cache(maxsize=256)
def parse_label(cell: str) -> tuple[int, bool] | None:
    """The label's value and whether it is a number, whose meaning is a convention; None if it is no label."""
    if number := _NUMBER.fullmatch(cell):
        return int(number[1] == '1' or bool(number[2])), True
    word = column_name(cell)
    return (LABEL_WORDS[word], False) if word in LABEL_WORDS else None
