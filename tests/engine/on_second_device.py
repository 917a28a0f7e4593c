"""A program: the checks of ``make gpu-check``, on a simulated device that has CUDA's rules."""

import runpy
import sys
from pathlib import Path

import mmengine.runner.runner
import torch
from second_device import GPU, Mode
from torch.distributed.utils import _to_kwargs

from mmda_plugin.models import FASModel


class Unhurried(Mode):
    """As on Apple's MPS, a copy that is not waited for may read freed memory."""

    computed = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert not (kwargs or {}).get('non_blocking'), 'a non-blocking copy to a device that is not CUDA'
        Unhurried.computed += any(getattr(argument, 'device', None) == GPU for argument in args)
        return super().__torch_dispatch__(func, types, args, kwargs)


def forward_as_ddp(model, data, mode):
    """DistributedDataParallel on GPUs moves every tensor among the arguments."""
    (moved,) = _to_kwargs((), data, GPU, False)[1]
    return model(**moved, mode=mode)


mmengine.runner.runner.get_device = lambda: 'gpu'
FASModel._run_forward = forward_as_ddp
trial = runpy.run_path(Path(__file__).parents[2] / 'tools/gpu_check.py')['Trial'](Path('trial').resolve(), 'gpu')
with Unhurried():
    for name in sys.argv[1:]:
        trial.variant(name)
    if 'fast' in sys.argv:
        trial.distill('fast')
if 'mmda_plus' in sys.argv:
    trial.export()
print(f'{Unhurried.computed} operations ran on {torch.device("gpu")}')
