"""``mmda distill``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import MMDAError
from ..runtime.recordings import is_device
from .options import add_cfg_options, add_model_arguments, capture_set, loaded_model, positive


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument('captures', help='live faces and attacks: a folder, a list or a recording; no labels needed')
    parser.add_argument('--out', required=True, type=Path, help="the student's checkpoint; the same command resumes")
    parser.add_argument('--student', default='mmda_edge/student.py', help='its config (default: %(default)s)')
    parser.add_argument('--steps', type=positive, default=1000, help='of the optimiser (default: %(default)s)')
    add_cfg_options(parser)


def run(args: Namespace) -> None:
    from ..configs import load_config
    from ..deploy.distill import distill

    if is_device(args.captures):
        raise MMDAError('Distilling reads its captures twice, so record the camera first.')
    config, teacher = load_config(args.student, overrides=args.cfg_options), loaded_model(args, args.device)
    captures = capture_set(args, args.captures, teacher.model.modalities)
    print(distill(teacher, Path(args.checkpoint), captures, config, args.steps, args.out))
    print(f'Wrote {args.out}')
