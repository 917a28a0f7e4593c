"""MMEngine's Runner, with settings fitted to the machine and checkpoints opened safely."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import is_distributed, master_only
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from mmpretrain.registry import RUNNERS
from torch import nn

from ..datasets.batches import GlobalBatchSampler
from ..errors import MMDAError
from ..hardware import require_usable_gpu
from ..internals.mmengine import file_to_load, has_loaded, is_resuming, mark_loaded
from ..internals.torch import stop_workers
from ..runtime.checkpoints.format import plain, read_checkpoint, require_match, write_checkpoint
from .access import bare_model, is_built
from .ranks import from_main
from .resuming import follow_schedule, require_same_run
from .settings import choose_loops, fit_loaders, share_settings, translate_amp
from .snapshots import resume_files, snapshot, training_state
from .work_dir import save_config, sole_run

_runs = count()


@RUNNERS.register_module()
class MMDARunner(Runner):
    """Chosen by ``runner_type`` in the config, so MMPretrain's own tools use it too.

    Only the main process reads and writes checkpoints, so machines need no shared folder.
    """

    _is_resuming = False
    _is_training = False
    _as_given: Config | None = None
    loaded_from: str | None = None  # the checkpoint whose weights the model has, if it has not trained since

    @classmethod
    def from_cfg(cls, cfg: Config) -> Runner:
        require_usable_gpu()
        as_given, cfg = copy.deepcopy(cfg), copy.deepcopy(cfg)
        share_settings(cfg)
        choose_loops(cfg)
        translate_amp(cfg)
        warnings = fit_loaders(cfg)
        # MMEngine keys loggers by name and second, so quick runs in one process would share a log.
        if (earlier := next(_runs)) and not cfg.get('experiment_name'):
            cfg['experiment_name'] = f'{Path(cfg["work_dir"]).name}_run{earlier + 1}'
        runner = super().from_cfg(cfg)
        runner._as_given = as_given
        for warning in warnings:
            runner.logger.warning(warning)
        return runner

    def dump_config(self) -> None:
        """MMEngine's runs at construction, when the run may yet be refused. ``load_or_resume`` saves it."""

    @contextmanager
    def _ending_workers(self) -> Iterator[None]:
        """Left to the garbage collector, which closes their queues first, each would be waited for in vain for 5 s."""
        try:
            yield
        finally:
            for stage in ('train', 'val', 'test'):
                if is_built(self, stage):
                    stop_workers(getattr(self, f'{stage}_dataloader'))

    def train(self) -> nn.Module:
        with sole_run(Path(self.work_dir), 'training'), self._ending_workers():
            self._is_training = True
            try:
                return super().train()
            finally:
                self._is_training, self.loaded_from = False, None

    def val(self) -> dict:
        with self._ending_workers():
            return super().val()

    def test(self) -> dict:
        with sole_run(Path(self.work_dir), 'testing'), self._ending_workers():
            return super().test()

    def setup_env(self, env_cfg: dict) -> None:
        # MMEngine's own start-up assumes CUDA.
        if self.distributed and not is_distributed() and not torch.cuda.is_available():
            torch.distributed.init_process_group('gloo')
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if self.distributed and model_wrapper_cfg is None:
            # With no device named, DDP leaves its arguments where the data preprocessor put them.
            unused = self.cfg.get('find_unused_parameters', False)
            model_wrapper_cfg = dict(device_ids=None, broadcast_buffers=False, find_unused_parameters=unused)
        return super().wrap_model(model_wrapper_cfg, model)

    def scale_lr(self, optim_wrapper: OptimWrapper, auto_scale_lr: dict | None = None) -> None:
        if auto_scale_lr and auto_scale_lr.get('enable'):
            batches = self.train_dataloader.batch_sampler
            if isinstance(batches, GlobalBatchSampler):  # MMEngine would multiply it by the number of processes
                ratio = batches.global_batch / auto_scale_lr['base_batch_size']
                self.logger.info(f'The learning rate is scaled by {ratio:g}, for a batch of {batches.global_batch}.')
                for group in optim_wrapper.param_groups:
                    group['lr'] *= ratio
                return
        super().scale_lr(optim_wrapper, auto_scale_lr)

    def load_or_resume(self) -> None:
        if has_loaded(self) or not is_resuming(self) or file_to_load(self):
            super().load_or_resume()
        # Not by `last_checkpoint`, whose absolute path is wrong once a work directory is moved or copied.
        elif files := from_main(lambda: resume_files(Path(self.work_dir))):
            self.resume(str(files[-1]))
        if self.rank == 0:
            save_config(self._as_given or self.cfg, Path(self.work_dir), self._is_training)

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        self._is_resuming = True  # MMEngine's calls load_checkpoint
        try:
            super().resume(filename, *args, **kwargs)
        finally:
            self._is_resuming = False

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = from_main(lambda: self._read(filename))
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        bare_model(self).load_state_dict(checkpoint['state_dict'])
        if self._is_resuming and is_built(self, 'train'):
            follow_schedule(self, checkpoint)
        mark_loaded(self)
        self.loaded_from = filename
        self.logger.info(f'Loaded {filename}')
        return checkpoint

    def _read(self, filename: str) -> dict[str, Any]:
        checkpoint = read_checkpoint(filename)
        if self._is_resuming and 'optimizer' not in checkpoint:
            raise MMDAError(f'{filename} has no optimiser state. Resume from an epoch_N.pth, or use load_from.')
        require_match(bare_model(self), checkpoint, filename)
        if self._is_resuming and is_built(self, 'train'):
            require_same_run(self, checkpoint, filename)
        checkpoint.get('meta', {}).pop('config', None)  # resuming would run it as Python
        optimizer = checkpoint.pop('optimizer', None)
        if self._is_resuming:
            checkpoint['optimizer'] = plain(optimizer, copy=True)  # lets go of the mapped file
        return checkpoint

    @master_only
    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        file_client_args: dict | None = None,
        save_optimizer: bool = True,
        save_param_scheduler: bool = True,
        meta: dict | None = None,
        by_epoch: bool = True,
        backend_args: dict | None = None,
    ) -> None:
        """For MMEngine's own ``CheckpointHook``, whose files would not otherwise load with ``weights_only``."""
        finished = dict(epoch=self.epoch + 1) if by_epoch else dict(iter=self.iter + 1)
        checkpoint = snapshot(self, **(finished | (meta or {}))) | (training_state(self) if save_optimizer else {})
        self.call_hook('before_save_checkpoint', checkpoint=checkpoint)
        write_checkpoint(plain(checkpoint), Path(out_dir, filename))
