"""Saving ``epoch_N.pth`` and ``best.pth`` so that a run survives being killed at any moment."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from .. import __version__
from ..errors import MMDAError, require_choice
from ..files import write_text
from ..runtime.checkpoints.format import (
    FORMAT_VERSION,
    model_only,
    plain,
    read_checkpoint,
    require_match,
    signature,
    write_checkpoint,
)
from .access import bare_model, has_stage, is_built
from .selection import RULES


def epoch_files(work_dir: Path) -> list[Path]:
    """Oldest first."""
    files = [path for path in work_dir.glob('epoch_*.pth') if path.stem[6:].isdigit()]
    return sorted(files, key=lambda path: int(path.stem[6:]))


def snapshot(runner: Runner, epoch: int) -> dict[str, Any]:
    """The model, and what restores it, after ``epoch`` epochs."""
    model = bare_model(runner)
    training = is_built(runner, 'train')
    dataset = (runner.train_dataloader if training else runner.val_dataloader).dataset
    meta = dict(epoch=epoch, iter=runner.iter, seed=runner.seed, dataset_meta=getattr(dataset, 'metainfo', None))
    return dict(
        format_version=FORMAT_VERSION,
        meta=meta | {'mmda_plugin_version': __version__},
        # Not under `meta`, where MMEngine would run it as Python.
        config=runner.cfg.to_dict(),
        signature=signature(model),
        state_dict=model.state_dict(),
    )


@HOOKS.register_module()
class AtomicCheckpointHook(Hook):
    """Writes ``best.pth``, then the epoch's file, and only then deletes an old one.

    Args:
        rule: How validation metrics choose ``best.pth``; see ``selection.py``.
        interval: Epochs between files for resuming. The last epoch always has one.
        max_keep_ckpts: How many of those to keep.
        overwrite: Let a new run replace the checkpoints of an earlier one in the work directory.
        background: Write while training goes on. By default, on a GPU.
    """

    priority = 'VERY_LOW'

    def __init__(
        self,
        rule: str = 'lowest_eer',
        interval: int = 1,
        max_keep_ckpts: int = 2,
        overwrite: bool = False,
        background: bool | None = None,
    ) -> None:
        if max_keep_ckpts < 1 or interval < 1:
            raise MMDAError('max_keep_ckpts and interval must be at least 1.')
        self.rule = RULES[require_choice('rule', rule, RULES)]
        self.interval, self.keep, self.overwrite = interval, max_keep_ckpts, overwrite
        self.background = torch.cuda.is_available() if background is None else background
        self.history: list[dict[str, float]] = []
        self._best: tuple[float, ...] | None = None
        self._losses: list[float] = []
        self._unsaved = False
        self._replaced: list[Path] = []
        self._writing: Future | None = None

    def before_run(self, runner: Runner) -> None:
        work_dir = Path(runner.work_dir)
        earlier = [*work_dir.glob('best.pth'), *epoch_files(work_dir)]
        if not (is_built(runner, 'train') and runner.epoch == 0 and earlier):
            return
        source = runner._load_from and Path(runner._load_from).resolve().parent
        if runner._resume and source in (None, work_dir.resolve()):
            if earlier[0].name == 'best.pth':
                self._continue_from(runner, earlier[0])
        elif self.overwrite:
            self._replaced = [*earlier, work_dir / 'metrics.json', work_dir / 'scores.csv']
        else:
            raise MMDAError(
                f'{work_dir} holds the checkpoints of an earlier run. Continue it with --resume, choose another '
                '--work-dir, or replace it with --cfg-options default_hooks.checkpoint.overwrite=True.'
            )

    def _continue_from(self, runner: Runner, path: Path) -> None:
        best = read_checkpoint(path)
        require_match(bare_model(runner), best, path)
        then = (best['meta']['dataset_meta'] or {}).get('domains')
        now = getattr(runner.train_dataloader.dataset, 'metainfo', {}).get('domains')
        if then != now:
            raise MMDAError(f'{path} was trained on the domains {then}, so a run on {now} cannot resume there.')
        self._best = self.rule(best['meta']['metrics'])

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        require_match(bare_model(runner), checkpoint)
        if runner._resume:
            self.history = list(checkpoint.get('history', []))

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._losses.append(float(outputs['loss'].detach()))

    def after_train_epoch(self, runner: Runner) -> None:
        epoch, loop = runner.epoch + 1, runner.train_loop
        self.history.append({'epoch': epoch, 'train_loss': sum(self._losses) / len(self._losses)})
        self._losses.clear()
        self._unsaved = True
        due = epoch >= loop.val_begin and (epoch % loop.val_interval == 0 or epoch == loop.max_epochs)
        if not (due and has_stage(runner, 'val')):
            self._save(runner, epoch, None)

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        # Saving waits for validation, which sets the thresholds.
        if self._unsaved:
            self.history[-1].update({f'val_{name}': float(value) for name, value in metrics.items()})
            self._save(runner, runner.epoch, metrics)

    def after_train(self, runner: Runner) -> None:
        self._wait()

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing is not None:
            writing.result()

    def _save(self, runner: Runner, epoch: int, metrics: dict[str, float] | None) -> None:
        self._unsaved = False
        is_best = metrics is not None and (self._best is None or self.rule(metrics) < self._best)
        is_due = epoch % self.interval == 0 or epoch == runner.max_epochs
        if runner.rank != 0 or not (is_best or is_due):
            return
        trained = [weights for weights in runner.model.parameters() if weights.requires_grad]
        if not torch.stack([weights.detach().sum() for weights in trained]).isfinite().all():
            raise MMDAError(f'The weights are not finite after epoch {epoch}; earlier checkpoints are intact.')
        self._wait()

        checkpoint = snapshot(runner, epoch)
        checkpoint.update(history=self.history, optimizer=runner.optim_wrapper.state_dict())
        checkpoint['meta']['metrics'] = metrics
        checkpoint['message_hub'] = dict(log_scalars={}, runtime_info={}, resumed_keys={})
        if runner.param_schedulers:
            checkpoint['param_schedulers'] = [scheduler.state_dict() for scheduler in runner.param_schedulers]
        runner.call_hook('before_save_checkpoint', checkpoint=checkpoint)
        if metrics is not None and is_best:
            self._best = self.rule(metrics)
            runner.logger.info(f'Epoch {epoch} is the best on validation so far.')
        job = (Path(runner.work_dir), plain(checkpoint, copy=self.background), is_best, is_due)
        if self.background:
            writer = ThreadPoolExecutor(1)
            self._writing = writer.submit(self._write, *job)
            writer.shutdown(wait=False)
        else:
            self._write(*job)

    def _write(self, work_dir: Path, checkpoint: dict[str, Any], is_best: bool, is_due: bool) -> None:
        written = []
        if is_best:
            written.append(work_dir / 'best.pth')
            write_checkpoint(model_only(checkpoint), written[-1])
        write_text(work_dir / 'history.json', json.dumps(checkpoint['history'], indent=1))
        if is_due:
            epoch = checkpoint['meta']['epoch']
            written.append(work_dir / f'epoch_{epoch}.pth')
            write_checkpoint(checkpoint, written[-1])
            write_text(work_dir / 'last_checkpoint', str(written[-1]))
            self._replaced += [path for path in epoch_files(work_dir) if int(path.stem[6:]) <= epoch][: -self.keep]
        for path in set(self._replaced) - set(written):
            path.unlink(missing_ok=True)
        self._replaced = []
