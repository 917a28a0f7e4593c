"""Picking a run up from a checkpoint. A setting that has changed is applied or refused, and never ignored."""

import warnings
from typing import Any

from mmengine.runner import Runner

from ..errors import MMDAError
from ..runtime.checkpoints.format import plain
from .access import by_epoch
from .data_check import captures_digest

_REMEDY = 'Undo the change, or start a new run from these weights with load_from and another --work-dir.'


def _fixed_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Those that a checkpoint's state would silently override."""
    wrapper, scaling = config.get('optim_wrapper') or {}, config.get('auto_scale_lr') or {}
    settings = {f'optim_wrapper.optimizer.{key}': value for key, value in wrapper.get('optimizer', {}).items()}
    settings['optim_wrapper.paramwise_cfg'] = wrapper.get('paramwise_cfg')
    if scaling.get('enable'):
        settings['the scale of the rate'] = config['train_dataloader']['batch_size'] / scaling['base_batch_size']
    settings['randomness.seed'] = (config.get('randomness') or {}).get('seed')
    return settings


def require_same_run(runner: Runner, checkpoint: dict[str, Any], name: object) -> None:
    if 'config' in checkpoint:
        then, now = _fixed_settings(checkpoint['config']), _fixed_settings(plain(runner.cfg.to_dict()))
        for key in then | now:
            if then.get(key) != now.get(key):
                raise MMDAError(f'{name} was trained with {key} at {then.get(key)}, not {now.get(key)}. {_REMEDY}')
    for stage, digest in checkpoint['meta'].get('captures', {}).items():
        if digest and captures_digest(runner, stage) not in (None, digest):
            raise MMDAError(f'{name} was trained with other {stage} captures or labels than are listed now. {_REMEDY}')


def _plan(config: dict[str, Any]) -> tuple | None:
    """A scheduler that names no end takes it from the run's length."""
    schedule, loop = config.get('param_scheduler'), config.get('train_cfg') or {}
    return (schedule, loop.get('max_epochs'), loop.get('max_iters')) if schedule else None


def follow_schedule(runner: Runner, checkpoint: dict[str, Any]) -> None:
    """Put a checkpoint that had another schedule, or other epochs, at the same place in this run's schedule."""
    steps, meta = len(runner.train_dataloader), checkpoint['meta']
    is_recounted = by_epoch(runner) and meta['iter'] != meta['epoch'] * steps
    if is_recounted:
        meta['iter'] = meta['epoch'] * steps
    schedulers = runner.param_schedulers or []
    is_replanned = 'config' in checkpoint and _plan(checkpoint['config']) != _plan(plain(runner.cfg.to_dict()))
    if not (is_replanned or (is_recounted and not all(scheduler.by_epoch for scheduler in schedulers))):
        return
    if any(getattr(scheduler, 'need_val_args', False) for scheduler in schedulers):
        if is_recounted or checkpoint['config'].get('param_scheduler') != plain(runner.cfg.get('param_scheduler')):
            raise MMDAError(f'A schedule that follows validation cannot be changed by resuming. {_REMEDY}')
        return
    with warnings.catch_warnings(action='ignore'):  # that the optimiser has taken no step
        for iteration in range(1, meta['iter'] + 1):
            for scheduler in schedulers:
                if not scheduler.by_epoch or iteration % steps == 0:
                    scheduler.step()
    checkpoint['param_schedulers'] = [scheduler.state_dict() for scheduler in schedulers]
    groups = zip(checkpoint['optimizer']['param_groups'], runner.optim_wrapper.optimizer.param_groups, strict=True)
    for saved, replayed in groups:
        saved.update({key: value for key, value in replayed.items() if key != 'params'})
    checkpoint['optimizer'].pop('base_param_settings', None)
