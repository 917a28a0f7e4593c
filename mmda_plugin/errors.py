"""The one exception that commands print without a traceback."""

from collections.abc import Collection


class MMDAError(ValueError):
    """Input that the user can put right; the message says where and how."""


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise MMDAError(f'{name} must be one of {", ".join(choices)}, not {value!r}.')
    return value
