"""MMEngine's private names."""

from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any


def restore_find_loader() -> None:
    """Every Runner looks for mmcv's compiled operators with ``pkgutil.find_loader``, which Python 3.14 removed."""
    from mmengine.utils.dl_utils import misc

    misc.pkgutil = SimpleNamespace(find_loader=find_spec)


def add_location(registry: Any, module: str) -> None:
    """Have a registry import ``module`` at its next look-up. Only its constructor takes locations."""
    registry._locations = [*registry._locations, module]
    registry._imported = False


def stage_loop(runner: Any, stage: str) -> Any:
    """The ``train``, ``val`` or ``test`` loop, or its config, or None. The public properties would build it."""
    return getattr(runner, f'_{stage}_loop')


def count_iteration(loop: Any) -> None:
    """A loop's ``iter`` is read-only, and is advanced in the method that ours replace."""
    loop._iter += 1


# A Runner takes `resume` and `load_from` as arguments, and shows neither them nor whether it has acted on them.


def is_resuming(runner: Any) -> bool:
    return runner._resume


def file_to_load(runner: Any) -> str | None:
    return runner._load_from


def has_loaded(runner: Any) -> bool:
    return runner._has_loaded


def mark_loaded(runner: Any) -> None:
    runner._has_loaded = True


def clip_gradients(optim_wrapper: Any) -> None:
    """The public ``step`` clips and steps in one go, and loss scaling must come between the two."""
    optim_wrapper._clip_grad()
