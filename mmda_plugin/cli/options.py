"""Arguments that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..datasets.layout import MODALITIES
from ..errors import choose_names, require_choice
from ..runtime.recordings import DEFAULT_FPS, is_device

_CAMERA_SECONDS = 2


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError('must be at least 1')
    return int(text)


def add_data_root(parser: ArgumentParser) -> None:
    parser.add_argument('--data-root', help='default: MMDA_DATA_ROOT, then ./data')


def add_live_label(parser: ArgumentParser) -> None:
    parser.add_argument('--live-label', type=int, choices=(0, 1), help='the number that means live (default: 1)')


def add_modalities(parser: ArgumentParser, default: Sequence[str] | None = MODALITIES) -> None:
    parser.add_argument('--modalities', nargs='+', default=default, metavar='NAME', help='use only these')


def add_checkpoint(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='usually best.pth')
    parser.add_argument('--config', help='your config, for a model with parts from outside this plugin')
    parser.add_argument('--device', help='default: the GPU if there is one')


def add_box(parser: ArgumentParser) -> None:
    parser.add_argument('--box', nargs=4, type=float, metavar=('LEFT', 'TOP', 'RIGHT', 'BOTTOM'), help='of the face')


def add_model_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    add_data_root(parser)
    add_live_label(parser)
    add_modalities(parser, default=None)
    add_frame_arguments(parser)
    parser.add_argument('--guarded', nargs='*', metavar='NAME', help='only these must show a face (default: all)')


def add_precision(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--precision',
        choices=('auto', 'bf16', 'fp16', 'fp32'),
        help="default: that of the checkpoint's thresholds, if the hardware has it",
    )


def add_detector_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--detect', action='store_true', help='find the face in each frame that has no box')
    parser.add_argument('--detector', metavar='FILE', help="detect with these YuNet weights, and don't download")


def add_frame_arguments(parser: ArgumentParser) -> None:
    """For commands that take whole frames and recordings."""
    add_detector_arguments(parser)
    parser.add_argument(
        '--fps', type=float, default=DEFAULT_FPS, help='frames a second of recordings (default: %(default)g)'
    )
    parser.add_argument(
        '--seconds', type=float, help=f'of each recording (default: all, or {_CAMERA_SECONDS} at a camera)'
    )


def detector(args: Namespace) -> Any:
    from ..runtime.detection import open_detector

    return open_detector(args.detector or args.detect)


def capture_set(args: Namespace, source: str, modalities: Sequence[str]) -> Any:
    """The captures of a folder, a list or a recording, in those of a model's modalities that the user chose."""
    from ..datasets.capture_set import CaptureSet

    for name in args.modalities or ():
        require_choice('--modalities', name, modalities)
    used = [name for name in modalities if name in (args.modalities or modalities)]
    seconds = _CAMERA_SECONDS if args.seconds is None and is_device(source) else args.seconds
    return CaptureSet(source, used, args.data_root, args.live_label, args.fps, seconds)


def loaded_model(args: Namespace, device: str | None, precision: str | None = None) -> Any:
    """The checkpoint, with a reader that detects and guards as the arguments say."""
    from ..runtime.checkpoints.loading import load_model

    loaded = load_model(args.checkpoint, device, precision, args.config)
    reader = replace(loaded.reader, detector=detector(args))
    if args.guarded is not None:
        reader = replace(reader, guarded=choose_names('--guarded', args.guarded, reader.modalities))
    return loaded._replace(reader=reader)


def add_cfg_options(parser: ArgumentParser) -> None:
    from mmengine.config import DictAction

    parser.add_argument('--cfg-options', nargs='+', action=DictAction, metavar='KEY=VALUE', help='config overrides')


def add_run_arguments(parser: ArgumentParser) -> None:
    """MMPretrain's arguments for both training and testing."""
    parser.add_argument('config', help='a config file, or a shipped one such as mmda/p1_cpw_s.py')
    parser.add_argument('--work-dir', help='default: work_dirs/<config name>')
    add_data_root(parser)
    add_cfg_options(parser)
    parser.add_argument('--amp', action='store_true', help='use 16 bits where the hardware has them, the default')
    parser.add_argument('--launcher', choices=('none', 'pytorch', 'slurm', 'mpi'), default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0, help='set by the launcher')


def run_config(args: Namespace, overrides: dict[str, Any]) -> Any:
    from ..configs import load_config

    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    overrides = overrides | {'launcher': args.launcher} | (args.cfg_options or {})
    return load_config(args.config, args.work_dir, args.data_root, overrides)
