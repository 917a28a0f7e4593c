"""Completing a config for this machine, and translating what MMPretrain's tools put into it."""

import math
import os
import shutil
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmpretrain.registry import MODELS

from ..configs import dataset_configs
from ..datasets.dataset import READING_THREADS
from ..datasets.layout import MODALITIES, as_names
from ..models import FASModel
from ..parallel import core_count

SHARED_MEMORY = Path('/dev/shm')
_MOST_WORKERS = 4
_OUR_LOOPS = {
    'EpochBasedTrainLoop': 'GlobalBatchEpochLoop',
    'IterBasedTrainLoop': 'GlobalBatchIterLoop',
    'ValLoop': 'CalibratingValLoop',
    'TestLoop': 'CalibratedTestLoop',
}


def _loaders(cfg: Config) -> dict[str, dict[str, Any]]:
    return {stage: loader for stage in ('train', 'val', 'test') if (loader := cfg.get(f'{stage}_dataloader'))}


def has_global_batch(loader: Any) -> bool:
    """Whether a loader's config makes ``batch_size`` the batch over all processes."""
    batches = loader.get('batch_sampler') if isinstance(loader, dict) else None
    return isinstance(batches, dict) and 'GlobalBatchSampler' in str(batches.get('type'))


def share_settings(cfg: Config) -> None:
    """Give datasets the config's ``data_root`` and what the model says of its images, unless they set their own."""
    shared = {key: cfg['model'].get(key) for key in ('modalities', 'crop_margin')} | {'data_root': cfg.get('data_root')}
    for dataset in dataset_configs(list(_loaders(cfg).values())):
        dataset.update({key: value for key, value in shared.items() if value and not dataset.get(key)})


def _is_ours(model: dict[str, Any]) -> bool:
    kind = MODELS.get(model['type']) if isinstance(model['type'], str) else model['type']
    return isinstance(kind, type) and issubclass(kind, FASModel)


def choose_loops(cfg: Config) -> None:
    """Our loops stand in for MMEngine's wherever the model or the batch needs them."""
    is_ours = _is_ours(cfg['model'])
    if (train := cfg.get('train_cfg')) and (is_ours or has_global_batch(cfg.get('train_dataloader'))):
        if 'by_epoch' in train:
            train['type'] = 'EpochBasedTrainLoop' if train.pop('by_epoch') else 'IterBasedTrainLoop'
        train['type'] = _OUR_LOOPS.get(train['type'], train['type'])
        if train['type'] == 'GlobalBatchIterLoop':
            train.pop('max_epochs', None)  # inherited
            cfg['log_processor'] = {'by_epoch': False} | (cfg.get('log_processor') or {})
    if is_ours:
        for key, stock in (('val_cfg', 'ValLoop'), ('test_cfg', 'TestLoop')):
            if (loop := cfg.get(key)) is not None:
                loop['type'] = _OUR_LOOPS.get(loop.get('type', stock), loop.get('type'))
    cfg['default_hooks'] = {'calibration': dict(type='CalibrationHook')} | (cfg.get('default_hooks') or {})


def translate_amp(cfg: Config) -> None:
    """``--amp`` asks for a tower in 16 bits. The neck and the head stay in fp32, and we scale the loss ourselves."""
    if not _is_ours(cfg['model']):
        return
    wrapper, dtype = cfg.get('optim_wrapper') or {}, None
    asked = [(cfg.get(f'{stage}_cfg') or {}).pop('fp16', False) for stage in ('val', 'test')]
    if wrapper.get('type') == 'AmpOptimWrapper':
        asked.append(True)
        wrapper['type'], dtype = 'GlobalBatchOptimWrapper', wrapper.pop('dtype', None)
        wrapper.pop('loss_scale', None)
    if dtype or (any(asked) and cfg['model'].get('precision') == 'fp32'):
        cfg['model']['precision'] = {'float16': 'fp16', 'bfloat16': 'bf16'}.get(str(dtype), 'auto')


def _batch_bytes(loader: dict[str, Any]) -> int:
    dataset = next(dataset_configs(loader), {})
    sample = len(as_names(dataset.get('modalities') or MODALITIES)) * 3 * dataset.get('image_size', 224) ** 2
    processes = int(os.environ.get('WORLD_SIZE', '1')) if has_global_batch(loader) else 1
    return sample * math.ceil(loader.get('batch_size', 1) / processes)


def fit_loaders(cfg: Config) -> list[str]:
    """Choose workers and pinning, and return a warning for each loader that shared memory holds back."""
    on_gpu, warnings = torch.cuda.is_available(), []
    neighbours = int(os.environ.get('LOCAL_WORLD_SIZE', '1'))
    for stage, loader in _loaders(cfg).items():
        if loader.get('num_workers') is None:
            # On a CPU, workers would only take cores from the model.
            useful = math.ceil(2 * core_count() / neighbours / READING_THREADS)
            loader['num_workers'] = min(_MOST_WORKERS, useful) if on_gpu else 0
            loader['persistent_workers'] = True
        if loader['num_workers'] and SHARED_MEMORY.is_dir():
            # A worker holds its prefetched batches and one on its way; half is left to the other loaders.
            each = 2 * neighbours * ((loader.get('prefetch_factor') or 2) + 1) * _batch_bytes(loader)
            if (fitting := shutil.disk_usage(SHARED_MEMORY).free // each) < loader['num_workers']:
                warnings.append(
                    f'{SHARED_MEMORY} has room for {fitting} of {loader["num_workers"]} {stage} workers, which may '
                    f'slow the run. All need {each * loader["num_workers"] / 1e9:.1f} GB; in Docker, use --shm-size.'
                )
                loader['num_workers'] = fitting
        if not loader['num_workers']:
            loader.pop('prefetch_factor', None)
        loader['persistent_workers'] = bool(loader['num_workers'] and loader.get('persistent_workers'))
        loader['pin_memory'] = on_gpu and loader.get('pin_memory', True)
    return warnings
