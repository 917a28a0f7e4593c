"""What the machine can do, and using it safely."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from .errors import MMDAError
from .internals.torch import cpu_has_bf16

DTYPES = {'bf16': torch.bfloat16, 'fp16': torch.float16, 'fp32': torch.float32}
PRECISIONS = ('auto', *DTYPES)

_REMEDY = (
    'Install the PyTorch build for your card and driver (https://pytorch.org/get-started/locally/), or update the '
    'driver. To use the CPU on purpose, set CUDA_VISIBLE_DEVICES=-1.'
)


@cache
def native_precisions(device: torch.device) -> tuple[str, ...]:
    """Those that the device has hardware for, best first. Emulated, 16 bits are slower than fp32."""
    if device.type == 'cuda':
        generation = torch.cuda.get_device_capability(device)[0]
        if generation >= 8:
            return 'bf16', 'fp16', 'fp32'
        # Before the tensor cores of generation 7, most cards run fp16 slowly.
        return ('fp16', 'fp32') if generation == 7 else ('fp32',)
    return ('bf16', 'fp32') if device.type == 'cpu' and cpu_has_bf16() else ('fp32',)


@cache
def prefers_onednn(dtype: torch.dtype) -> bool:
    """Whether oneDNN multiplies matrices faster than PyTorch's default, MKL, on this CPU.

    MKL leaves AMD's AVX-512 unused, but with only AVX2 it is the faster by a quarter.
    """
    return dtype != torch.float32 or torch.backends.cpu.get_cpu_capability() == 'AVX512'


def describe_device(device: torch.device) -> str:
    if device.type == 'cuda':
        return torch.cuda.get_device_name(device)
    return f'the CPU ({torch.get_num_threads()} threads)' if device.type == 'cpu' else device.type


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Only CUDA is not waited for. Apple's MPS may read a temporary after it has been freed."""
    return tensor.to(device, non_blocking=device.type == 'cuda')


@contextmanager
def tf32(enabled: bool = True) -> Iterator[None]:
    """Let a GPU's fp32 matrix products run on its tensor cores."""
    matmul = torch.backends.cuda.matmul
    switch = enabled and matmul.fp32_precision != 'tf32'
    if switch:
        matmul.allow_tf32 = True
    try:
        yield
    finally:
        if switch:
            matmul.allow_tf32 = False


def _nvidia_card() -> str:
    """What the driver's tool says of a card, or of its own failure; '' where there is no sign of one."""
    if not (tool := shutil.which('nvidia-smi')):
        return ''
    lines = subprocess.run([tool, '-L'], capture_output=True, text=True, errors='replace').stdout.splitlines()
    return next((line for line in lines if line.startswith('GPU') or 'mismatch' in line), '')


def require_usable_gpu() -> None:
    """Refuse a card that this PyTorch cannot use, as a run would otherwise take days on the CPU."""
    if torch.cuda.is_available():
        # Each process tries its own card, or all would take memory on the first.
        rank = max(int(os.environ.get(name, '0')) for name in ('LOCAL_RANK', 'SLURM_LOCALID'))
        try:
            torch.ones(1, device=f'cuda:{rank % max(torch.cuda.device_count(), 1)}').add_(1).item()
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            raise MMDAError(f'PyTorch {torch.__version__} cannot run on this GPU: {cause}. {_REMEDY}') from None
    elif os.environ.get('CUDA_VISIBLE_DEVICES') not in ('', '-1') and (card := _nvidia_card()):
        raise MMDAError(f'This machine has a GPU that PyTorch {torch.__version__} cannot use ({card}). {_REMEDY}')
