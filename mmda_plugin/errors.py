"""The exceptions that commands print without a traceback."""

from collections.abc import Collection, Iterable

UNCLEAR_FACE = 'unclear_face'
# Up to half of an attempt's frames may be refused for these, as a person walks up or looks away.
EXCUSED_REASONS = ('no_face', 'face_too_small', UNCLEAR_FACE)


class MMDAError(ValueError):
    """Input that the user can put right; the message says where and how."""


class Refusal(MMDAError):
    """A capture that gets no verdict, for a ``reason`` that programs can act on."""

    def __init__(self, message: str, reason: str = 'bad_input') -> None:
        super().__init__(message)
        self.reason = reason


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise MMDAError(f'{name} must be one of {", ".join(choices)}, not {value!r}.')
    return value


def choose_names(name: str, values: str | Iterable[str], choices: Collection[str]) -> tuple[str, ...]:
    """Any number of ``choices``. ``--cfg-options`` gives a lone one as a string."""
    names = filter(None, [values]) if isinstance(values, str) else values
    return tuple(require_choice(name, value, choices) for value in names)
