"""A run's state as a checkpoint."""

from pathlib import Path
from typing import Any

import torch
from mmengine.runner import Runner

from .. import __version__
from ..runtime.checkpoints.format import FORMAT_VERSION, signature
from .access import bare_model, domains_in, find_hook, is_built
from .calibration_hook import CalibrationHook
from .data_check import DataCheckHook, captures_digest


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
    if checker := find_hook(runner, DataCheckHook):
        digests = {stage: captures_digest(runner, stage) for stage in ('train', 'val')}
        facts.update(captures=digests, seen=torch.from_numpy(checker.seen(runner)))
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
