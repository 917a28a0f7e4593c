"""Time MMDA beside a plain yardstick: three fp32 passes of open_clip's tower, with ordinary AdamW.

Weights are random, which times the same and needs no download. Run it while nothing else runs.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from mmengine.hooks import Hook
from mmengine.optim import build_optim_wrapper
from PIL import Image

from mmda_plugin import FASInferencer
from mmda_plugin.cli.options import add_detector_arguments
from mmda_plugin.configs import load_config, recipe_overrides
from mmda_plugin.datasets.capture_set import CaptureSet, Faces
from mmda_plugin.datasets.synthetic import generate
from mmda_plugin.decision.calibration import Calibration
from mmda_plugin.deploy.export import export_onnx
from mmda_plugin.engine.runs import QUIET, build_runner
from mmda_plugin.engine.snapshots import snapshot
from mmda_plugin.hardware import DTYPES, PRECISIONS, describe_device, native_precisions, require_usable_gpu
from mmda_plugin.runtime.checkpoints.format import plain, write_checkpoint
from mmda_plugin.runtime.checkpoints.loading import load_model
from mmda_plugin.runtime.detection import open_detector

DEVICE = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
CONFIGS = {'full': 'mmda/p1_cpw_s.py', 'fast': 'mmda/fast.py'}
MODELS = CONFIGS | {'edge': 'mmda_edge/p1_cpw_s.py', 'student': 'mmda_edge/student.py'}
FACE = (200, 120, 440, 360)  # in a frame of 640 x 480
GFLOP_FORWARD = 105  # of one sample on the plain path; a training step is three times that
JPEG_SIZES = {'W': (128, 128), 'C': (300, 300), 'P': (256, 320), 'S': (200, 240)}
CPW_ROWS = {'train': 7585, 'val': 4344}


def timed(work: Callable[[], object], args: argparse.Namespace) -> float:
    """The median seconds of a call, after warming up."""
    seconds: list[float] = []
    work()
    while len(seconds) < 3 or sum(seconds) < args.seconds:
        torch.get_device_module(DEVICE).synchronize()
        began = time.perf_counter()
        work()
        torch.get_device_module(DEVICE).synchronize()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def runner_for(args: argparse.Namespace, preset: str = 'full', **overrides: Any) -> Any:
    overrides = {'log_level': QUIET['log_level'], 'model.backbone.pretrained': None} | overrides
    if preset != 'student':
        overrides |= recipe_overrides('smoke') if args.smoke else {}
        overrides |= {'model.precision': args.precision, 'model.backbone.compile': args.compile}
    return build_runner(load_config(MODELS[preset], args.scratch / preset, args.scratch / 'data', overrides), 'train')


def time_plain(args: argparse.Namespace, work: str, size: int) -> float:
    tower = open_clip.CLIP(**open_clip.get_model_config('ViT-B-16-quickgelu')).visual.to(DEVICE)
    images = torch.randn(3, size, 3, 224, 224, device=DEVICE)
    if args.smoke:
        del tower.transformer.resblocks[1:]
    optimizer = torch.optim.AdamW(tower.parameters(), lr=5e-6)

    def forward() -> torch.Tensor:
        return torch.cat([tower(modality) for modality in images])

    def step() -> None:
        forward().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    tower.train(work == 'train')
    return timed(step if work == 'train' else torch.no_grad()(forward), args)


def time_model(args: argparse.Namespace, work: str, size: int, preset: str) -> float:
    """From a loader's uint8 batch, so augmentation and normalisation count."""
    runner = runner_for(args, preset)
    loader, model = runner.val_dataloader, runner.model
    batch = loader.collate_fn([loader.dataset[row % len(loader.dataset)] for row in range(size)])
    if work == 'train':
        optimizer = build_optim_wrapper(model, runner.cfg.optim_wrapper)
        return timed(lambda: model.train_step(batch, optimizer), args)
    with torch.no_grad(), model.scoring():  # as the test loop does
        return timed(lambda: model.test_step(batch), args)


def saved_model(args: argparse.Namespace, preset: str, form: str = 'checkpoint') -> tuple[Path, CaptureSet]:
    """The file of a ``checkpoint``, or of an ``fp32`` or ``int8`` export, and captures for it."""
    path = args.scratch / f'{preset}.pth'
    captures = CaptureSet(args.scratch / 'data/synthetic/P', ['rgb', 'depth', 'ir'])
    if not path.exists():
        runner = runner_for(args, preset)
        with torch.no_grad(), runner.model.scoring():
            calibration = Calibration(runner.model.modalities, np.full(7, 0.5), runner.model.statistics())
        write_checkpoint(plain(snapshot(runner) | {'calibration': calibration.to_plain()}), path)
    if form != 'checkpoint':
        loaded, path = load_model(path), path.with_suffix(f'.{form}.onnx')
        export_onnx(loaded, path, Faces(captures, loaded.reader) if form == 'int8' else None)
    return path, captures


def time_capture(args: argparse.Namespace, preset: str, modalities: int = 3) -> float:
    """From JPEG files to a verdict."""
    path, captures = saved_model(args, preset)
    inferencer, capture = FASInferencer(path), dict(list(next(iter(captures)).items())[:modalities])
    return timed(lambda: inferencer(capture), args)


def time_deployed(args: argparse.Namespace, preset: str, form: str) -> list[str]:
    """Its MB, and the milliseconds to a verdict from files, from arrays, and from whole frames with detection."""
    path, captures = saved_model(args, preset, form)
    files, yunet = next(iter(captures)), open_detector(args.detector or args.detect)
    faces = {name: Image.open(file).convert('RGB' if name == 'rgb' else 'L') for name, file in files.items()}
    frames = {name: Image.new(face.mode, (640, 480), 'grey') for name, face in faces.items()}
    for name, frame in frames.items():
        frame.paste(faces[name].resize((FACE[2] - FACE[0],) * 2), FACE)

    def detect(frame: np.ndarray) -> list[tuple]:
        yunet(frame)  # for its time alone, as it may miss a drawn face
        return [FACE]

    inputs = [(False, files), (False, faces), *([(detect, frames)] if yunet else [])]
    cells = [f'{path.stat().st_size / 1e6:.1f}']
    for detector, images in inputs:
        inferencer = FASInferencer(path, detect=detector)
        capture = {name: one if isinstance(one, Path) else np.asarray(one) for name, one in images.items()}
        if refusal := inferencer(capture)[0].get('error'):
            raise RuntimeError(refusal)
        cells.append(f'{1000 * timed(partial(inferencer, capture), args):.1f}')
    return cells if yunet else [*cells, '-']


def print_models(args: argparse.Namespace) -> None:
    print_row(['one capture', 'MB', 'files ms', 'arrays ms', 'frames ms'])
    print_row(['---', *['---:'] * 4])
    for preset in args.models or MODELS:
        for form in ('checkpoint', 'fp32', 'int8') if args.onnx else ('checkpoint',):
            print_row([f'{preset}, {form}', *alone(time_deployed, args, preset, form)[0]])


def time_loader(args: argparse.Namespace) -> float:
    """Seconds a sample, on one core, over all four datasets' sizes."""
    torch.set_num_threads(1)
    if hasattr(os, 'sched_setaffinity'):  # or a batch is read by several threads
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    options = {'val_dataloader.dataset.domains': list(JPEG_SIZES), 'val_dataloader.num_workers': 0}
    loader = runner_for(args, **options).val_dataloader
    return timed(lambda: list(loader), args) / len(loader.dataset)


def time_epochs(args: argparse.Namespace) -> list[float]:
    """Seconds of training, and of training, validation and checkpoints, for an epoch the size of CPW's."""
    options = {'train_cfg.max_epochs': args.epochs + 1}
    for split, count in CPW_ROWS.items():
        rows = [
            row
            for domain in 'CPW'
            for row in (args.scratch / f'data/lists/{domain}-{split}.txt').read_text().splitlines()
        ]
        (args.scratch / f'data/{split}.txt').write_text('\n'.join((rows * count)[:count]))
        options[f'{split}_dataloader.dataset.ann_file'] = f'{split}.txt'
    starts, ends = [], []

    class Clock(Hook):
        def before_train_epoch(self, runner: Any) -> None:
            starts.append(time.perf_counter())

        def after_train_epoch(self, runner: Any) -> None:
            ends.append(time.perf_counter())

    runner = runner_for(args, **options)
    runner.register_hook(Clock())
    runner.train()
    # The first epoch starts the workers and warms up.
    return [(sum(ends[1:]) - sum(starts[1:])) / len(ends[1:]), (time.perf_counter() - starts[1]) / len(starts[1:])]


def peak_gflops(args: argparse.Namespace, dtype: torch.dtype) -> float:
    """The best of the machine's matrix products; on a CPU, oneDNN's may be far faster than the default."""
    side = 8192 if DEVICE.type == 'cuda' else 2048
    x = torch.randn(side, side, device=DEVICE).to(dtype)
    forms = [x, x.to_mkldnn()] if DEVICE.type == 'cpu' and torch.backends.mkldnn.is_available() else [x]
    return max(2 * side**3 / 1e9 / timed(lambda x=form: torch.nn.functional.linear(x, x), args) for form in forms)


def _with_memory(measure: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    multiprocessing.set_start_method('fork', force=True)  # as in a run of its own
    result = measure(*arguments)
    on_cpu = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return result, (torch.cuda.max_memory_allocated() if DEVICE.type == 'cuda' else on_cpu) / 1e9


def alone(measure: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A measurement and its peak memory in GB, from a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(_with_memory, measure, *arguments).result()


def make_data(root: Path) -> None:
    generate(root, (1, 2, 1))
    for camera, size in JPEG_SIZES.items():
        for path in root.glob(f'synthetic/{camera}/**/*.jpg'):
            Image.open(path).convert('RGB').resize(size).save(path, quality=95)


def batch_sizes() -> tuple[int, int]:
    """For testing and for training. The plain path takes 0.5 GB a sample to train, and 3 GB besides."""
    if DEVICE.type != 'cuda':
        return 16, 8
    fitting = int((0.85 * torch.cuda.mem_get_info()[0] / 1e9 - 3) / 0.5)
    return min(64, max(8, 4 * fitting)), min(48, max(1, fitting))


def print_row(cells: list[str]) -> None:
    """At once, so that a run which is cut short still has its figures."""
    print(f'| {cells[0]:28} | ' + ' | '.join(f'{cell:>13}' for cell in cells[1:]) + ' |', flush=True)


def main(args: argparse.Namespace) -> None:
    require_usable_gpu()
    make_data(args.scratch / 'data')
    precision = native_precisions(DEVICE)[0] if args.precision == 'auto' else args.precision
    peak = alone(peak_gflops, args, DTYPES[precision])[0]
    print(f'On {describe_device(DEVICE)}: torch {torch.__version__}, {precision}, peak {peak:.0f} GFLOP/s\n')

    if args.models is not None or args.onnx:
        print_models(args)
    if args.models is not None:
        return
    test, train = batch_sizes()
    captures = {'': ['full'], ', RGB alone': ['full', 1], ', fast preset': ['fast']}
    works = {
        'capture': (1, {f'one capture{label}': (time_capture, *how) for label, how in captures.items()}),
        'test': (test, {f'testing, batch {test}, {preset}': (time_model, 'test', test, preset) for preset in CONFIGS}),
        'train': (
            train,
            {f'training, batch {train}, {preset}': (time_model, 'train', train, preset) for preset in CONFIGS},
        ),
    }
    print_row(['work', 'plain s', 'ours s', 'ratio', 'share of peak', 'plain GB', 'ours GB'])
    print_row(['---', *['---:'] * 6])
    for work in args.only or works:
        size, cases = works[work]
        yardstick, yardstick_memory = alone(time_plain, args, work, size)
        for number, (label, (measure, *how)) in enumerate(cases.items()):
            seconds, memory = alone(measure, args, *how)
            share = GFLOP_FORWARD * size * (3 if work == 'train' else 1) / seconds / peak
            times = [
                f'{yardstick:.4f}',
                f'{seconds:.4f}',
                f'{yardstick / seconds:.1f}x',
                '-' if number else f'{share:.0%}',
            ]
            memories = [f'{gb:.1f}' if work == 'train' else '-' for gb in (yardstick_memory, memory)]
            print_row([label, *times, *memories])
    print(f'\nLoader: {1 / alone(time_loader, args)[0]:.0f} samples a second on one core.', flush=True)
    if args.epochs:
        training, whole = time_epochs(args)
        rate = CPW_ROWS['train'] / training
        print(
            f'From JPEG files: {rate:.0f} training samples a second; 100 epochs would take {whole / 0.6:.0f} minutes.'
        )


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', nargs='+', choices=('capture', 'test', 'train'))
    parser.add_argument('--precision', choices=PRECISIONS, default='auto')
    parser.add_argument('--compile', action='store_true', help="use torch.compile on the tower's blocks")
    parser.add_argument('--models', nargs='*', choices=MODELS, help='time only these, or all, as they are deployed')
    add_detector_arguments(parser)
    parser.add_argument('--onnx', action='store_true', help='also time the exports')
    parser.add_argument('--epochs', type=int, default=3 * (DEVICE.type == 'cuda'), help='whole epochs to time')
    parser.add_argument('--seconds', type=float, default=2, help='the least time to spend on each figure')
    parser.add_argument('--smoke', action='store_true', help='tiny models, to try the benchmark itself')
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(namespace=argparse.Namespace(scratch=Path(scratch))))
