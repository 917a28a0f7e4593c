"""Helpers that tests share."""

import contextlib
import csv
import io
import multiprocessing
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from mmengine.registry import init_default_scope
from mmpretrain.registry import MODELS
from PIL import Image

from mmda_plugin.cli import main
from mmda_plugin.configs import load_config

ROOT = Path(__file__).parent.parent
CASES = ROOT / 'tests/cases'
SMOKE = ROOT / 'configs/mmda/smoke.py'


class _Output(io.StringIO):
    def close(self):  # MMEngine's loggers outlive a command
        pass


def mmda(*arguments, status=0):
    """Run a command in this process, check its exit status, and return what it printed."""
    out, errors = _Output(), _Output()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        code = main([str(argument) for argument in arguments])
    assert code == status, errors.getvalue()
    return out.getvalue() + (errors.getvalue() if status else '')


def train_smoke(root, work_dir, *options, flags=(), status=0):
    options = ['--cfg-options', *options] if options else []
    return mmda('train', SMOKE, '--data-root', root, '--work-dir', work_dir, *flags, *options, status=status)


def run(*command, status=0, **env):
    """Run a program, with this environment's first on the PATH."""
    env = os.environ | {'PATH': f'{Path(sys.executable).parent}{os.pathsep}{os.environ["PATH"]}'} | env
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, env=env)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


def randomize(module, scale=0.1, seed=0):
    """Replace the zeros that training starts from, which would hide most faults."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weights in module.parameters():
            weights.add_(scale * torch.randn(weights.shape, generator=generator))
    return module


def tiny_model(**overrides):
    init_default_scope('mmpretrain')
    torch.manual_seed(0)
    model = MODELS.build(load_config(SMOKE).model | overrides)
    return randomize(model, 0.05).eval()


def rows_of(path, skip=0):
    with open(path, newline='', encoding='utf-8') as file:
        return list(csv.DictReader(file.readlines()[skip:]))


def captures_of(root, name='S-test'):
    lines = (root / f'lists/{name}.txt').read_text().splitlines()
    return [
        {key: root / path for key, path in zip(('rgb', 'depth', 'ir'), line.split(), strict=False)} for line in lines
    ]


def write_image(path, seed=0, size=(24, 24)):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8)).save(path)
    return path


def weights_of(path):
    return torch.load(path, weights_only=True)['state_dict']


def calibration_of(path):
    return torch.load(path, weights_only=True)['calibration']


def assert_same_weights(first, second):
    torch.testing.assert_close(weights_of(first), weights_of(second), rtol=0, atol=0)
    assert calibration_of(first) == calibration_of(second)


def train_in_own_group(arguments):
    """For a child process: one signal then reaches its loader workers too."""
    os.setsid()
    multiprocessing.set_start_method('fork', force=True)
    mmda(*arguments)
