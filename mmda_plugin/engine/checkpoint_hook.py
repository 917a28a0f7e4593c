"""Saving ``epoch_N.pth`` and ``best.pth`` so that a run survives being killed at any moment."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from ..errors import MMDAError, require_choice
from ..files import write_text
from ..internals.mmengine import file_to_load, is_resuming
from ..runtime.checkpoints.format import model_only, plain, read_checkpoint, require_match, write_checkpoint
from ..runtime.checkpoints.migrations import upgrade
from .access import bare_model, by_epoch, domains_in, has_stage, is_built
from .ranks import from_main
from .resuming import require_same_run
from .selection import RULES
from .snapshots import number_of, resume_files, snapshot, training_state


class _Period(NamedTuple):
    unit: str  # epoch or iter
    done: int
    is_due: bool  # for a file to resume from


@HOOKS.register_module()
class AtomicCheckpointHook(Hook):
    """Writes ``best.pth``, then the epoch's file, and only then deletes an old one.

    In training by iterations, ``train_cfg.val_interval`` of them stand for an epoch, and files are ``iter_N.pth``.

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
        self._chosen: int | None = None  # the epoch or iteration in best.pth, which a resumed run may not have reached
        self._losses: list[dict[str, float]] = []
        self._unsaved: _Period | None = None
        self._replaced: list[Path] = []
        self._writing: Future | None = None

    def before_run(self, runner: Runner) -> None:
        if is_built(runner, 'train') and runner.iter == 0:
            from_main(lambda: self._claim(runner, Path(runner.work_dir)))

    def _claim(self, runner: Runner, work_dir: Path) -> None:
        earlier = [*work_dir.glob('best.pth'), *resume_files(work_dir)]
        if not earlier:
            return
        source = Path(file).resolve().parent if (file := file_to_load(runner)) else None
        if is_resuming(runner) and source in (None, work_dir.resolve()):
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
        then, now = best['meta']['domains'], domains_in(runner.train_dataloader.dataset)
        if then != now:
            raise MMDAError(f'{path} was trained on the domains {then}, so a run on {now} cannot resume there.')
        require_same_run(runner, best, path)
        self._best = self.rule(best['meta']['metrics'])
        self._chosen = best['meta']['epoch' if by_epoch(runner) else 'iter']

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        upgrade(checkpoint)  # a plain Runner opens the file itself
        require_match(bare_model(runner), checkpoint)
        if is_resuming(runner):
            self.history = list(checkpoint.get('history', []))

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._losses.append({name: float(value.detach()) for name, value in outputs.items() if 'loss' in name})
        done = runner.iter + 1
        if not by_epoch(runner) and (done % runner.train_loop.val_interval == 0 or done == runner.max_iters):
            self._end_period(runner, 'iter', done, done == runner.max_iters)

    def after_train_epoch(self, runner: Runner) -> None:
        if by_epoch(runner):
            self._end_period(runner, 'epoch', runner.epoch + 1, runner.epoch + 1 == runner.max_epochs)

    def _end_period(self, runner: Runner, unit: str, done: int, is_last: bool) -> None:
        means = {f'train_{name}': fmean(step.get(name, 0) for step in self._losses) for name in self._losses[0]}
        self.history.append({unit: done} | means)
        self._losses.clear()
        periods = done if unit == 'epoch' else len(self.history)
        self._unsaved = _Period(unit, done, is_due=is_last or periods % self.interval == 0)
        loop = runner.train_loop
        if not (has_stage(runner, 'val') and done >= loop.val_begin and (is_last or done % loop.val_interval == 0)):
            self._save(runner, self._unsaved, None)

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        # Saving waits for validation, which gives the calibration.
        if self._unsaved:
            self.history[-1].update({f'val_{name}': float(value) for name, value in metrics.items()})
            self._save(runner, self._unsaved, metrics)

    def after_train(self, runner: Runner) -> None:
        self._wait()

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing is not None:
            writing.result()

    def _save(self, runner: Runner, period: _Period, metrics: dict[str, float] | None) -> None:
        self._unsaved = None
        unit, done, is_due = period
        is_best = metrics is not None and (self._best is None or self.rule(metrics) < self._best)
        if runner.rank != 0 or not (is_best or is_due):
            return
        trained = [weights for weights in runner.model.parameters() if weights.requires_grad]
        if not torch.stack([weights.detach().sum() for weights in trained]).isfinite().all():
            raise MMDAError(f'The weights are not finite after {unit} {done}; earlier checkpoints are intact.')
        self._wait()

        if metrics is not None and is_best:
            self._best, self._chosen = self.rule(metrics), done
            runner.logger.info(f'{unit.title()} {done} is the best on validation so far.')
        checkpoint = snapshot(runner, metrics=metrics, **{unit: done}) | training_state(runner)
        checkpoint['history'] = self.history
        runner.call_hook('before_save_checkpoint', checkpoint=checkpoint)
        job = (Path(runner.work_dir), plain(checkpoint, copy=self.background), is_best, period)
        if self.background:
            writer = ThreadPoolExecutor(1)
            self._writing = writer.submit(self._write, *job)
            writer.shutdown(wait=False)
        else:
            self._write(*job)

    def _write(self, work_dir: Path, checkpoint: dict[str, Any], is_best: bool, period: _Period) -> None:
        written = []
        if is_best:
            written.append(work_dir / 'best.pth')
            write_checkpoint(model_only(checkpoint), written[-1])
        history = [entry | {'chosen': entry.get(period.unit) == self._chosen} for entry in checkpoint['history']]
        write_text(work_dir / 'history.json', json.dumps(history, indent=1))
        if period.is_due:
            written.append(work_dir / f'{period.unit}_{period.done}.pth')
            write_checkpoint(checkpoint, written[-1])
            write_text(work_dir / 'last_checkpoint', str(written[-1]))
            self._replaced += [path for path in resume_files(work_dir) if number_of(path) <= period.done][: -self.keep]
        for path in set(self._replaced) - set(written):
            path.unlink(missing_ok=True)
        self._replaced = []
