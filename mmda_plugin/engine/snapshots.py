"""A run's state as a checkpoint, and picking a run up from one."""

import warnings
from pathlib import Path
from typing import Any

from mmengine.runner import Runner

from .. import __version__
from ..runtime.checkpoints.format import FORMAT_VERSION, signature
from .access import bare_model, by_epoch, domains_in, find_hook, is_built
from .calibration_hook import CalibrationHook


def number_of(path: Path) -> int:
    return int(path.stem.partition('_')[2])


def resume_files(work_dir: Path) -> list[Path]:
    """``epoch_N.pth``, or ``iter_N.pth``, oldest first."""
    files = [*work_dir.glob('epoch_*.pth'), *work_dir.glob('iter_*.pth')]
    return sorted((path for path in files if path.stem.partition('_')[2].isdigit()), key=number_of)


def snapshot(runner: Runner, **meta: Any) -> dict[str, Any]:
    """The model as it is, with its calibration and what restores it."""
    model, keeper = bare_model(runner), find_hook(runner, CalibrationHook)
    dataset = (runner.train_dataloader if is_built(runner, 'train') else runner.val_dataloader).dataset
    facts = dict(
        epoch=runner.epoch,
        iter=runner.iter,
        seed=runner.seed,
        domains=domains_in(dataset),
        dataset_meta=getattr(dataset, 'metainfo', None),
        mmda_plugin_version=__version__,
    )
    return dict(
        format_version=FORMAT_VERSION,
        meta=facts | meta,
        # Not under `meta`, where MMEngine would run it as Python.
        config=runner.cfg.to_dict(),
        signature=signature(model),
        state_dict=model.state_dict(),
        calibration=keeper and keeper.calibration and keeper.calibration.to_plain(),
    )


def training_state(runner: Runner) -> dict[str, Any]:
    """What resuming needs beside a snapshot."""
    state = dict(
        optimizer=runner.optim_wrapper.state_dict(),
        message_hub=dict(log_scalars={}, runtime_info={}, resumed_keys={}),
    )
    if runner.param_schedulers:
        state['param_schedulers'] = [scheduler.state_dict() for scheduler in runner.param_schedulers]
    return state


def recount_iterations(runner: Runner, checkpoint: dict[str, Any]) -> None:
    """Put a checkpoint whose epochs had another number of iterations at the same place in this run's schedule."""
    steps, meta = len(runner.train_dataloader), checkpoint['meta']
    if not by_epoch(runner) or meta['iter'] == meta['epoch'] * steps:
        return
    meta['iter'] = meta['epoch'] * steps
    schedulers = runner.param_schedulers or []
    if all(scheduler.by_epoch for scheduler in schedulers):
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
