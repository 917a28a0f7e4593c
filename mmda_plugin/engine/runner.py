"""MMEngine's Runner, with settings fitted to the machine and checkpoints opened safely."""

import copy
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import is_distributed
from mmengine.runner import Runner
from mmpretrain.registry import RUNNERS
from torch import nn

from ..errors import MMDAError
from ..parallel import core_count
from ..runtime.checkpoints.format import plain, read_checkpoint, require_match
from .access import bare_model
from .checkpoint_hook import epoch_files

_runs = count()


def dataset_configs(node: Any) -> Iterator[dict[str, Any]]:
    """The config of every ``MultimodalFASDataset`` at or below ``node``."""
    if isinstance(node, dict) and str(node.get('type')).endswith('MultimodalFASDataset'):
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from dataset_configs(child)


def _loaders(cfg: Config) -> list[dict[str, Any]]:
    return [loader for stage in ('train', 'val', 'test') if (loader := cfg.get(f'{stage}_dataloader'))]


def share_settings(cfg: Config) -> None:
    """Give datasets the config's ``data_root`` and ``model.modalities``, unless they set their own."""
    shared = {'data_root': cfg.get('data_root'), 'modalities': cfg['model'].get('modalities')}
    for dataset in dataset_configs(_loaders(cfg)):
        dataset.update({key: value for key, value in shared.items() if value and not dataset.get(key)})


def _fit_loader(loader: dict[str, Any]) -> None:
    on_gpu = torch.cuda.is_available()
    if loader.get('num_workers') is None:
        # On a CPU, workers would only take cores from the model.
        loader['num_workers'] = min(12, core_count() // int(os.environ.get('LOCAL_WORLD_SIZE', '1'))) if on_gpu else 0
        loader['persistent_workers'] = True
    loader['persistent_workers'] = bool(loader['num_workers'] and loader.get('persistent_workers'))
    loader['pin_memory'] = on_gpu and loader.get('pin_memory', True)


@RUNNERS.register_module()
class MMDARunner(Runner):
    """Chosen by ``runner_type`` in the config, so MMPretrain's own tools use it too. The loops are MMEngine's."""

    _load_from: str | None

    @classmethod
    def from_cfg(cls, cfg: Config) -> Runner:
        cfg = copy.deepcopy(cfg)
        share_settings(cfg)
        # MMEngine keys loggers by name and second, so quick runs in one process would share a log.
        if (earlier := next(_runs)) and not cfg.get('experiment_name'):
            cfg['experiment_name'] = f'{Path(cfg["work_dir"]).name}_run{earlier + 1}'
        for loader in _loaders(cfg):
            _fit_loader(loader)
        return super().from_cfg(cfg)

    def setup_env(self, env_cfg: dict) -> None:
        # MMEngine's own start-up assumes CUDA.
        if self.distributed and not is_distributed() and not torch.cuda.is_available():
            torch.distributed.init_process_group('gloo')
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if self.distributed and model_wrapper_cfg is None and not torch.cuda.is_available():
            model_wrapper_cfg = dict(device_ids=None, broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def load_or_resume(self) -> None:
        # `last_checkpoint` holds an absolute path, which is wrong once a work directory is moved or copied.
        if self._resume and self._load_from is None:
            self._load_from = str(files[-1]) if (files := epoch_files(Path(self.work_dir))) else None
            if not files:
                return
        super().load_or_resume()

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        if 'optimizer' not in read_checkpoint(filename):
            raise MMDAError(f'{filename} has no optimiser state. Resume from an epoch_N.pth, or use load_from.')
        super().resume(filename, *args, **kwargs)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        require_match(bare_model(self), checkpoint, filename)
        checkpoint.get('meta', {}).pop('config', None)  # resuming would run it as Python
        if self._resume and 'optimizer' in checkpoint:
            checkpoint['optimizer'] = plain(checkpoint['optimizer'], copy=True)  # lets go of the mapped file
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        bare_model(self).load_state_dict(checkpoint['state_dict'])
        self._has_loaded = True
        self.logger.info(f'Loaded {filename}')
        return checkpoint
