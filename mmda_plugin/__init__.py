"""MMDA: multimodal face anti-spoofing for unseen cameras, as a plugin for MMEngine and MMPretrain."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from .registration import register

__version__ = '0.4.0'

# Huge pages for PyTorch's large CPU tensors on Linux: fewer page faults, and less fragmentation.
os.environ.setdefault('THP_MEM_ALLOC_ENABLE', '1' if sys.platform == 'linux' else '0')


def config_path(name: str = '') -> str:
    """Where a shipped config such as ``mmda/p1_cpw_s.py`` is, in an installation or a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / '.mim' / 'configs'
    return str((installed if installed.is_dir() else package.parent / 'configs') / name)


def __getattr__(name: str) -> Any:
    if name == 'FASInferencer':
        return import_module('.runtime.inferencer', __name__).FASInferencer
    if name == 'Recording':
        return import_module('.runtime.recordings', __name__).Recording
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')


register()
