"""The ``mmda`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from .. import __version__
from ..errors import MMDAError

COMMANDS = {
    'demo': 'train on synthetic data and test on an unseen camera',
    'train': 'train a config',
    'test': 'score the unseen domain with a checkpoint',
    'prepare': 'turn a dataset, your own captures or synthetic faces into a data root',
    'check': 'look for faults in a data root',
    'metrics': 'compute every metric from score files',
    'protocol': "run a table of the paper's, or over your own domains, with one method or several",
    'compare': 'say whether two runs or two recipes really differ',
    'report': "write an HTML report of a work directory's results",
    'analyze': "run the paper's diagnostics on a checkpoint",
    'cam': 'draw where a model looks in each modality of a capture',
    'infer': 'score captures',
    'calibrate': 'adapt a checkpoint to your camera',
    'distill': 'teach a small, fast student from a checkpoint and your captures',
    'export': 'write ONNX, or a slim weights file',
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # a terminal that lacks a letter must not lose the result
    description = 'Multimodal face anti-spoofing for unseen cameras.'
    parser = argparse.ArgumentParser(prog='mmda', description=description, suggest_on_error=True)
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')
    for name, purpose in COMMANDS.items():
        sentence = f'{purpose[0].upper()}{purpose[1:]}.'
        command = commands.add_parser(name, help=purpose, description=sentence, suggest_on_error=True)
        if argv[:1] == [name]:  # only the chosen command pays for its imports
            import_module(f'.{name}', __name__).add_arguments(command)
    args = parser.parse_args(argv)
    try:
        return import_module(f'.{args.command}', __name__).run(args) or 0
    except (MMDAError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def program(*command: str) -> int:
    """``main`` as a process of its own, which may change how Python collects garbage and exits."""
    # PyTorch and MMPretrain make a million objects that last. Sweeping them, as they load and again at the exit,
    # would be a quarter of a short command. Young objects are collected as usual.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    status = None

    @atexit.register  # before any library's handler, so it runs after them all
    def skip_last_sweep() -> None:
        if status is not None:
            with suppress(OSError):  # Python's own exit then reports the lost output, and fails
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(status)

    status = main([*command, *sys.argv[1:]])
    return status
