"""How lists, score files and folders spell live and attack."""

import re
from functools import lru_cache

from .errors import MMDAError
from .names import LIVE
from .tables import Table, column_name, fold

UNLABELLED = -1
UNCLEAR = '?'
UNTYPED = 'attack'  # the type of an attack whose list gives none
LIVE_WORDS = ('live', 'real', 'bonafide', 'bona_fide', 'genuine')
LABEL_WORDS = dict.fromkeys(LIVE_WORDS, 1) | dict.fromkeys(['spoof', 'fake', 'attack'], 0)
_ATTACK_WORDS = {'spoof', 'fake', 'attack', 'print', 'printed', 'paper', 'replay', 'screen', 'mask', 'mannequin'}
_NEGATIONS = {'not', 'non', 'no'}
_NO_TYPE = ('', 'none', 'na', 'n_a', 'nan', 'null', 'no_attack')
_NUMBER = re.compile(r'(-1|[01])(?:[.,]0*)?(?:e[-+]?0+)?|(true)|(false)', re.IGNORECASE)
_DECLARATION = re.compile(r'(?<![\w.-])([01])\s*(?:is|means|=|:)\s*live\b', re.IGNORECASE)


@lru_cache(maxsize=256)
def parse_label(cell: str) -> tuple[int, bool] | None:
    """The label's value and whether it is a number, whose meaning is a convention; None if it is no label."""
    if number := _NUMBER.fullmatch(cell):
        value = int(number[1] or bool(number[2]))
        return value, value != UNLABELLED
    word = column_name(cell)
    return (LABEL_WORDS[word], False) if word in LABEL_WORDS else None


def declared_live_label(table: Table) -> int | None:
    """What a remark such as ``# 0 is live`` says, wherever it stands."""
    declared = {int(number) for remark in table.remarks for number in _DECLARATION.findall(remark)}
    if len(declared) > 1:
        raise MMDAError(f'{table.path}: one remark says that 0 is live, and another that 1 is.')
    return declared.pop() if declared else None


@lru_cache(maxsize=4096)
def read_label(cell: str, live_label: int | None, attack_type: str = '') -> tuple[int, str]:
    """A row's label, with 1 for live, and its attack type, which must agree."""
    if (parsed := parse_label(cell or '-1')) is None:
        raise MMDAError(f'{cell!r} is not a label. Use 1, 0, {", ".join(LABEL_WORDS)}, or -1 for none')
    label, is_number = parsed
    if is_number and live_label == 0:
        label = 1 - label
    kind = '' if column_name(attack_type) in _NO_TYPE else fold(attack_type)
    # A numbered type says nothing, as each dataset has its own number for live.
    if re.search(r'[^\d.]', kind) and label != UNLABELLED and label != (kind_in(kind) == LIVE):
        hint = '. If 0 is live here, add the line `# 0 is live`' if is_number and live_label != 0 else ''
        raise MMDAError(
            f'the label {cell} means {"live" if label else "attack"}, but the capture is named {kind}{hint}'
        )
    return label, (kind or UNTYPED) if label == 0 else ''


@lru_cache(maxsize=4096)
def kind_in(name: str) -> str:
    """By its words alone: ``live_glasses`` is live, ``print_2`` an attack, and ``real_mask`` could be either."""
    words = set(re.findall('bona.?fide|[a-z]+', name.lower()))
    words |= {word.removesuffix('s') for word in words} | {re.sub('bona.?fide', 'bonafide', word) for word in words}
    is_live, is_attack = not words.isdisjoint(LIVE_WORDS), not words.isdisjoint(_ATTACK_WORDS)
    if words & _NEGATIONS and (is_live or is_attack):
        return fold(name) if words <= {*_NEGATIONS, *LIVE_WORDS} else UNCLEAR
    if is_live:
        return UNCLEAR if is_attack else LIVE
    return fold(name) if is_attack else ''
