"""The checkpoint format: tensors and built-in values only, written whole or not at all."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...decision.calibration import Calibration
from ...errors import MMDAError
from ...files import PathLike, atomic_path, require_new
from .migrations import upgrade

FORMAT_VERSION = 3


def plain(value: Any, copy: bool = False) -> Any:
    """The same data in types that ``weights_only=True`` loads, with tensors on the CPU."""
    if isinstance(value, Tensor):
        return value.detach().to('cpu', copy=copy)
    if isinstance(value, Mapping):
        return {plain(key): plain(item, copy) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(plain(item, copy) for item in value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    return getattr(value, '__name__', str(value))


def model_only(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Without what only resuming needs."""
    keys = ('format_version', 'meta', 'config', 'signature', 'state_dict', 'calibration')
    return {key: checkpoint[key] for key in keys}


def calibration_in(checkpoint: dict[str, Any]) -> Calibration | None:
    stored = checkpoint.get('calibration')
    return Calibration.from_plain(stored) if stored and stored['thresholds'] else None


def fingerprints_in(checkpoint: dict[str, Any]) -> np.ndarray:
    """Of the captures that trained, validated or calibrated it, as far as it records them."""
    return np.array(checkpoint.get('meta', {}).get('seen', torch.empty(0, dtype=torch.int64)).numpy())


def require_new_checkpoint(path: Path) -> None:
    if path.suffix.lower() == '.onnx':
        raise MMDAError(f'{path} would be taken for an export. Write a .pth file, and give that to `mmda export`.')
    require_new(path)


def write_checkpoint(checkpoint: dict[str, Any], path: PathLike) -> None:
    try:
        with atomic_path(path, durable=True) as partial, partial.open('wb') as file:
            torch.save(checkpoint, file)
    except (OSError, RuntimeError) as error:
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise MMDAError(f'Could not write {path}: {cause}. Earlier checkpoints are intact.') from error


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    """Open a checkpoint without running anything in it. Tensors are read from the disk as they are used."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise MMDAError(f'{path}: no such checkpoint.')
    if path.suffix.lower() == '.onnx':
        raise MMDAError(f'{path} is an export, which only scores. Give the checkpoint, and export the result.')
    if not zipfile.is_zipfile(path):
        raise MMDAError(f'{path} is truncated, or is not a PyTorch checkpoint.')
    try:
        checkpoint = torch.load(path, map_location='cpu', weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise MMDAError(f'{path} holds a pickled Python object, which could run code, so it is refused.') from None
    except (RuntimeError, OSError, EOFError, ValueError) as error:
        raise MMDAError(f'{path} is damaged, or is not a PyTorch checkpoint: {error}') from None
    if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get('state_dict'), dict):
        raise MMDAError(f'{path} has no state_dict, so it is not an MMEngine checkpoint.')
    version = checkpoint.get('format_version', FORMAT_VERSION)
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise MMDAError(f'{path} has format {version}, newer than this release reads. Upgrade mmda_plugin.')
    try:
        upgrade(checkpoint)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise MMDAError(f'{path} is not a whole checkpoint of format {version}: {error!r}.') from None
    return checkpoint


def signature(model: Any) -> dict[str, Any]:
    """Choices that change what weights mean, but not their names or shapes."""
    backbone = getattr(model, 'backbone', None)
    return plain(
        {
            'modalities': getattr(model, 'modalities', None),
            'image_sizes': getattr(model, 'image_sizes', None),
            'crop_margin': getattr(model, 'crop_margin', 1),
            'backbone': getattr(backbone, 'model_name', None),
            'texture_blocks': getattr(backbone, 'texture_blocks', None),
            'taps': list(getattr(backbone, 'taps', ())),
            'lora': getattr(backbone, 'lora', None),
            'attention': getattr(getattr(model, 'neck', None), 'kind', None),
        }
    )


def require_match(model: nn.Module, checkpoint: dict[str, Any], name: PathLike = 'The checkpoint') -> None:
    """Refuse a checkpoint from another architecture."""
    ours, theirs = model.state_dict(), checkpoint['state_dict']
    shared = [key for key in ours if key in theirs]
    faults = [
        f'{len(keys)} {kind}, such as {keys[0]}'
        for kind, keys in {
            'missing keys': [key for key in ours if key not in theirs],
            'unexpected keys': [key for key in theirs if key not in ours],
            'tensors of another shape': [key for key in shared if getattr(theirs[key], 'shape', 0) != ours[key].shape],
        }.items()
        if keys
    ]
    stored = checkpoint.get('signature', {})
    for choice, value in signature(model).items():
        if stored.get(choice, value) != value:
            faults.append(f'{choice} is {stored[choice]} there and {value} here')
    if faults:
        raise MMDAError(
            f'{name} is from another architecture: {"; ".join(faults)}. Use the config it was trained with.'
        )
