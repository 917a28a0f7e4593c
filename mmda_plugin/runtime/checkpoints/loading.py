"""A model from a checkpoint alone, running nothing that the checkpoint names."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmengine.config import Config
from mmpretrain.registry import MODELS

from ...configs import find_config, read_config
from ...decision.calibration import Calibration
from ...errors import MMDAError
from ...files import PathLike
from ...hardware import require_usable_gpu
from ...models import FASModel
from ..captures import Reader
from .format import calibration_in, read_checkpoint, require_match

_PARTS = {
    'MMDAClassifier',
    'FLIPClassifier',
    'FLIPHead',
    'FASDataPreprocessor',
    'OpenCLIPBackbone',
    'MD2ANeck',
    'UDSAHead',
    'LinearProbeHead',
    'ZeroShotHead',
    'RS2Loss',
    'ImageNetViT',
    'FlexViTClassifier',
    'MMDGClassifier',
    'DADMClassifier',
    'PrototypeLoss',
    'ShortCLIPBackbone',
    'StandardiseNeck',
    'RidgeHead',
    'TimmStages',
}
_LARGEST_SETTING = 8192


class Loaded(NamedTuple):
    model: FASModel
    reader: Reader
    calibration: Calibration
    checkpoint: dict[str, Any]


def _vetted(node: Any, path: PathLike, numbers_only: bool = False) -> Any:
    """The stored settings, if they name only our parts. The registry would import any other dotted name."""
    if isinstance(node, dict):
        vetted = {
            key: _vetted(value, path, numbers_only or key in ('vision_cfg', 'text_cfg'))
            for key, value in node.items()
            if key not in ('augments', 'compile')
        }
        vetted.pop('_scope_', None)
        if 'type' in node:
            if (name := str(node['type']).removeprefix('mmpretrain.')) not in _PARTS:
                raise MMDAError(f'{path} has the part {name!r}, which is not ours. If you trust it, name its --config.')
            vetted['type'] = MODELS.get(name)
        return vetted
    if isinstance(node, list | tuple):
        return [_vetted(item, path, numbers_only) for item in node]
    is_number = isinstance(node, int | float)
    if (is_number and abs(node) > _LARGEST_SETTING) or (numbers_only and not is_number):
        raise MMDAError(f'{path} has the unusual setting {node!r}. If you trust it, name its --config.')
    return node


def load_model(
    path: PathLike, device: str | None = None, precision: str | None = None, config: PathLike | Config | None = None
) -> Loaded:
    """``config``, a file that the caller trusts, is needed for parts that are not ours."""
    checkpoint = read_checkpoint(path)
    try:
        stored, size = checkpoint['config']['model'], checkpoint['meta']['dataset_meta']['image_size']
    except KeyError, TypeError:
        raise MMDAError(f'{path} was not written by training an anti-spoofing model with this plugin.') from None
    trusted: Any = read_config(find_config(config)) if isinstance(config, str | Path) else config
    settings = trusted.model.to_dict() if trusted else _vetted(stored, path)
    settings |= {'precision': precision} if precision else {}
    # On the meta device no random weights are drawn, and none of a hostile size are allocated.
    model = _restore(settings, checkpoint, path, 'cpu' if config else 'meta')
    if any(buffer.is_meta for buffer in model.buffers()):  # those that are computed, and not saved
        model = _restore(settings, checkpoint, path, 'cpu')
    if (calibration := calibration_in(checkpoint)) is None:
        raise MMDAError(f'{path} has no thresholds, as it was saved without validation. Use best.pth.')
    if calibration.modalities != model.modalities:
        raise MMDAError(f'{path} has thresholds for {calibration.modalities}, but takes {model.modalities}.')
    if device is None and torch.cuda.is_available():
        require_usable_gpu()
        device = 'cuda'
    model.requires_grad_(False).to(device or 'cpu').eval()
    reader = Reader(model.modalities, _vetted(size, path, numbers_only=True), model.crop_margin, model.guarded)
    return Loaded(model, reader, calibration, checkpoint)


def _restore(settings: dict[str, Any], checkpoint: dict[str, Any], path: PathLike, device: str) -> FASModel:
    try:
        with torch.device(device), MODELS.switch_scope_and_registry('mmpretrain'):
            model = MODELS.build(settings)
    except (TypeError, KeyError, ValueError) as error:
        raise MMDAError(f'{path}: cannot build its model: {error}') from None
    require_match(model, checkpoint, path)
    model.load_state_dict(checkpoint['state_dict'], assign=True)
    return model
