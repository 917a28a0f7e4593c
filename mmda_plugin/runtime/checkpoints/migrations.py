"""Bringing a checkpoint of an earlier format up to today's, as it is opened."""

from typing import Any

import torch

from ...decision.calibration import Calibration


def upgrade(checkpoint: dict[str, Any]) -> None:
    """In place. One that is up to date, or is not ours, is left alone."""
    if checkpoint.get('format_version') == 1:
        _from_format_1(checkpoint)
    if checkpoint.get('format_version') == 2:
        # Format 3 may hold a margin or a camera's correction, which earlier releases would ignore.
        checkpoint['signature'].setdefault('crop_margin', 1)
        checkpoint['format_version'] = 3


def _from_format_1(checkpoint: dict[str, Any]) -> None:
    """Format 1 kept the calibration among the weights, and ran the tower's first layer in bf16."""
    weights, meta = checkpoint['state_dict'], checkpoint['meta']
    origin = {'source': 'calibrate', **meta.pop('calibration')} if 'calibration' in meta else {'source': 'validation'}
    calibration = None
    if 'thresholds' in weights and not weights['thresholds'].isnan().all():
        statistics = {'blank': weights['blank'].numpy()}
        if checkpoint['signature']['attention'] == 'md2a':
            statistics['maps'] = weights['neck.stored_maps'].numpy()
        modalities = tuple(checkpoint['signature']['modalities'])
        calibration = Calibration(modalities, weights['thresholds'].numpy(), statistics, None, origin).to_plain()

    for state, prefix in ((weights, ''), (checkpoint.get('ema_state_dict', {}), 'module.')):
        state.pop(f'{prefix}thresholds', None)
        state.pop(f'{prefix}blank', None)
        if any(key.startswith(f'{prefix}backbone.visual.') for key in state):
            state[f'{prefix}backbone.rounds_pixels'] = torch.tensor(True)

    dataset = meta.get('dataset_meta') or {}
    dataset.pop('synthetic', None)
    meta['domains'] = dataset.pop('domains', [])
    checkpoint.update(format_version=2, calibration=calibration)
