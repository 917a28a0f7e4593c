"""Keeping processes in agreement when their machines share no folder."""

from collections.abc import Callable
from typing import Any

from mmengine.dist import all_gather_object, broadcast_object_list, is_main_process

from ..errors import MMDAError


def from_main[T](work: Callable[[], T]) -> T:
    """Do ``work`` on the main process alone. Every process gets its result, or its error."""
    outcome: list[Any] = [None, None]
    if is_main_process():
        try:
            outcome[0] = work()
        except MMDAError as error:
            outcome[1] = error
    broadcast_object_list(outcome)
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]


def require_same(value: object, what: str) -> None:
    if any(other != value for other in all_gather_object(value)):
        raise MMDAError(f'{what} differ between the processes. Give every machine the same.')
