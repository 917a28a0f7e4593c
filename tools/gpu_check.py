"""Try every path of the plugin on this machine's GPU, then print the benchmark.

It uses synthetic faces and random weights, so it needs no network, and it ends within ten minutes.
"""

import argparse
import contextlib
import csv
import io
import json
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from mmda_plugin import FASInferencer
from mmda_plugin.cli import main as mmda
from mmda_plugin.configs import load_config, recipe_overrides
from mmda_plugin.datasets.capture_set import CaptureSet
from mmda_plugin.datasets.layout import MODALITIES
from mmda_plugin.datasets.synthetic import generate
from mmda_plugin.errors import MMDAError
from mmda_plugin.hardware import describe_device, require_usable_gpu

TOOLS = Path(__file__).parent
SMOKE = 'mmda/smoke.py'
SECONDS = 570
FROZEN = ['model.freeze_backbone=True', 'default_hooks.embeddings.type=StoredEmbeddingsHook']
PLUS = [
    'model.backbone.texture_blocks=[1]',
    'model.data_preprocessor.augments.0.type=SensorAugment',
    'model.data_preprocessor.drop_modalities=0.2',
]
VARIANTS = {
    'fp32': [],
    '--amp': ['optim_wrapper.type=AmpOptimWrapper', 'auto_scale_lr.enable=True', 'test_cfg.fp16=True'],
    'fp16 with loss scaling': ['model.precision=fp16', 'optim_wrapper.clip_grad.max_norm=5'],
    'fast': ['model.image_sizes.depth=16', 'model.image_sizes.ir=16'],
    'a missing modality': [f'{stage}_dataloader.dataset.missing=ir' for stage in ('train', 'test')],
    'mmda_plus': PLUS,
    'mmda_plus, frozen': [*PLUS, *FROZEN, 'default_hooks.embeddings.views=1'],
}
OTHER_METHODS = {name: f'baselines/{name}.py' for name in ('vit', 'mmdg', 'dadm')} | {'edge': 'mmda_edge/p1_cpw_s.py'}


class Trial:
    """Checks in a scratch folder. Each raises if what it tries fails, or gives other numbers than it should."""

    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.device, self.data = folder, device, folder / 'data'
        generate(self.data, (2, 2, 2))

    def command(self, *arguments: object) -> None:
        with contextlib.redirect_stderr(errors := _Output()), contextlib.redirect_stdout(_Output()):
            status = mmda([str(argument) for argument in arguments])
        if status:
            raise RuntimeError(errors.getvalue()[-2000:])

    def options(self, work: Path, settings: list[str]) -> list[object]:
        small = ['train_dataloader.batch_sampler.micro_batch=8']
        if FROZEN[0] in settings:
            small.append(f'default_hooks.embeddings.cache_dir={self.folder / "cache"}')
        return ['--data-root', self.data, '--work-dir', work, '--cfg-options', *small, *settings]

    def variant(self, name: str) -> None:
        """Train, resume, test, infer and calibrate."""
        config, settings = SMOKE, ['model.head.depth=1', *VARIANTS.get(name, [])]
        work = self.folder / f'run{[*VARIANTS, *OTHER_METHODS].index(name)}'
        if name in OTHER_METHODS:
            config, settings = str(self.folder / f'{name}.py'), []
            sizes = {'model.image_sizes': dict.fromkeys(MODALITIES, 32)}
            load_config(OTHER_METHODS[name], overrides=recipe_overrides('smoke') | sizes).dump(config)
        self.command('train', config, *self.options(work, settings))
        self.command('train', config, '--resume', work / 'epoch_1.pth', *self.options(work / 'resumed', settings))
        np.testing.assert_allclose(_losses(work / 'resumed'), _losses(work), rtol=1e-2)
        self.command('test', config, work / 'best.pth', *self.options(work, settings))

        used = ['rgb', 'depth'] if name == 'a missing modality' else ['rgb', 'depth', 'ir']
        captures = list(CaptureSet(self.data / 'lists/S-test.txt', used))
        for inferencer in (FASInferencer(work / 'best.pth', self.device), FASInferencer(work / 'best.pth', 'cpu')):
            np.testing.assert_allclose([result['score'] for result in inferencer(captures)], _scores(work), atol=0.03)
        folder = self.data / 'synthetic/S'
        self.command('calibrate', work / 'best.pth', folder, '--device', self.device, '--out', work / 'mine.pth')

    def export(self) -> None:
        """It compares the export with PyTorch itself."""
        work = self.folder / f'run{list(VARIANTS).index("mmda_plus")}'
        self.command('export', work / 'mine.pth', '--out', work / 'mine.onnx')

    def distill(self, teacher: str = 'fp32') -> None:
        work = self.folder / f'run{list(VARIANTS).index(teacher)}'
        student = ['model.backbone.pretrained=False', 'model.backbone.stages=2']
        arguments = [work / 'best.pth', self.data / 'synthetic', '--device', self.device, '--out', work / 'student.pth']
        self.command('distill', *arguments, '--steps', 2, '--cfg-options', *student)

    def full_size(self) -> None:
        """One step of the paper's batch with the real tower, in the micro-batches that the device should hold."""
        settings = ['model.backbone.pretrained=None', 'train_cfg.max_epochs=1', 'default_hooks.checkpoint=None']
        settings += ['train_dataloader.sampler.balance=True', 'train_dataloader.sampler.epoch_size=576']
        places = ['--data-root', self.data, '--work-dir', self.folder / 'full']
        self.command('train', 'mmda/p1_cpw_s.py', *places, '--cfg-options', *settings)
        torch.cuda.empty_cache()

    def two_processes(self) -> None:
        work = self.folder / 'two'
        common = ['--launcher', 'pytorch', *self.options(work, [*PLUS, *VARIANTS['fast'], 'model.precision=auto'])]
        for tool, *arguments in (
            ('train.py', SMOKE, *common, 'train_cfg.max_epochs=1'),
            ('train.py', SMOKE, '--resume', *common),
            ('test.py', SMOKE, work / 'best.pth', *common),
        ):
            with socket.create_server(('127.0.0.1', 0)) as probe:
                address = ['--master_addr=127.0.0.1', f'--master_port={probe.getsockname()[1]}']
            launcher = [sys.executable, '-m', 'torch.distributed.run', '--nproc_per_node=2', *address]
            done = subprocess.run(
                list(map(str, [*launcher, TOOLS / tool, *arguments])), capture_output=True, timeout=120
            )
            if done.returncode:
                raise RuntimeError(done.stderr.decode(errors='replace')[-3000:])
        np.testing.assert_equal((len(_losses(work)), len(_scores(work))), (2, 10))


class _Output(io.StringIO):
    def close(self) -> None:
        """MMEngine's loggers outlive a command."""


def _losses(work: Path) -> list[float]:
    return [epoch['train_loss'] for epoch in json.loads((work / 'history.json').read_text())]


def _scores(work: Path) -> list[float]:
    with (work / 'scores.csv').open(newline='', encoding='utf-8') as file:
        return [float(row['score']) for row in csv.DictReader(file)]


def passes(name: str, check: Callable[[], object]) -> bool:
    began = time.monotonic()
    try:
        check()
    except Exception:  # the other checks are still worth having
        print(f'FAILED   {name}\n{traceback.format_exc()}', flush=True)
        return False
    print(f'ok       {name} ({time.monotonic() - began:.0f} s)', flush=True)
    return True


def benchmark(seconds: float) -> None:
    # Whole epochs take minutes on a small card.
    is_large = torch.cuda.is_available() and torch.cuda.get_device_properties(0).total_memory > 35e9
    try:
        command = [sys.executable, TOOLS / 'benchmark.py', '--seconds=1', f'--epochs={int(is_large)}']
        subprocess.run(command, check=True, timeout=max(seconds, 1))
    except subprocess.TimeoutExpired:
        print('Out of time: `python tools/benchmark.py` gives the remaining rows.')


def main(folder: Path, on_cpu: bool) -> int:
    deadline, cards = time.monotonic() + SECONDS, torch.cuda.device_count()
    require_usable_gpu()
    if not (torch.cuda.is_available() or on_cpu):
        raise MMDAError('There is no GPU here. --cpu runs the same checks without one.')
    device = 'cuda' if torch.cuda.is_available() else 'cpu'
    print(f'Checking {describe_device(torch.device(device))} with torch {torch.__version__}', flush=True)

    trial = Trial(folder, device)
    results = [passes(name, partial(trial.variant, name)) for name in VARIANTS | OTHER_METHODS]
    for name, check, lacking in (
        ('export', trial.export, '' if all(map(find_spec, ['onnxruntime', 'onnxscript'])) else 'the onnx extra'),
        ('distilling', trial.distill, ''),
        ('a step of 576 at full size', trial.full_size, '' if cards else 'a GPU'),
        ('two processes', trial.two_processes, 'a second GPU' if cards == 1 else ''),
    ):
        if lacking:
            print(f'skipped  {name}, which needs {lacking}', flush=True)
        else:
            results.append(passes(name, check))
    results.append(passes('benchmark', lambda: benchmark(deadline - time.monotonic())))
    print(f'{sum(results)} passed, {results.count(False)} failed')
    return int(not all(results))


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--cpu', action='store_true', help='run on a machine without a GPU')
    with tempfile.TemporaryDirectory() as scratch:
        try:
            sys.exit(main(Path(scratch), parser.parse_args().cpu))
        except MMDAError as error:
            sys.exit(f'error: {error}')
