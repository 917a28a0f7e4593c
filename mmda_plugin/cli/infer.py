"""``mmda infer``."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..datasets.captures import Capture
from ..datasets.layout import IMAGE_SUFFIXES, MODALITIES
from ..errors import MMDAError
from ..files import atomic_path, require_new
from ..labels import UNLABELLED
from ..parallel import with_progress
from ..runtime.recordings import is_recording
from ..tables import csv_line
from .options import add_box, add_model_arguments, add_precision, capture_set, positive

_COLUMNS = ('name', 'score', 'is_live', 'threshold', 'modalities', 'frames', 'error', 'reason', 'box')
_FROM_ROW = ('label', 'attack_type', 'domain', 'video')  # what `mmda metrics` needs
type Results = Iterable[dict[str, Any]]


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument('source', nargs='?', help='a folder, a list, an RGB image, a recording, or realsense:')
    for name in MODALITIES:
        parser.add_argument(f'--{name}', nargs='+', metavar='FILE', help='one capture, or the frames of one attempt')
    add_box(parser)
    parser.add_argument('--require', nargs='+', default=(), metavar='NAME', help='fail a capture that lacks these')
    parser.add_argument('--pool', action='store_true', help='one verdict for each video of a folder or list')
    form = parser.add_mutually_exclusive_group()
    form.add_argument('--json', action='store_true', help='print one JSON object a line')
    form.add_argument('--csv', nargs='?', const='-', metavar='FILE', help='print CSV, or write it to a new file')
    parser.add_argument('--show-dir', help='save a picture of each capture and its verdict there')
    parser.add_argument('--batch-size', type=positive, default=16)
    add_precision(parser)


def _box(args: Namespace) -> dict[str, Any]:
    return {'box': args.box} if args.box else {}


def _score_frames(args: Namespace, inferencer: Any, frames: dict[str, list[str]]) -> Results:
    if list(frames) == ['rgb'] and all(map(is_recording, frames['rgb'])):
        raise MMDAError('--rgb takes images. Name a recording by itself: mmda infer MODEL RECORDING.')
    captures = [dict(zip(frames, files, strict=True)) | _box(args) for files in zip(*frames.values(), strict=True)]
    results = inferencer(captures, args.batch_size, args.show_dir, on_error='report')
    return [{'name': next(iter(frames.values()))[0]} | (inferencer.pool(results) if results[1:] else results[0])]


def _facts(row: Capture) -> dict[str, Any]:
    return {} if row.label == UNLABELLED else {column: getattr(row, column) for column in _FROM_ROW}


def _score_set(args: Namespace, inferencer: Any, captures: Any) -> Iterator[dict[str, Any]]:
    results = inferencer.stream(captures.inputs(args.box), args.batch_size, args.show_dir, on_error='report')
    lines_show_progress = sys.stdout.isatty() and not args.pool and args.csv in (None, '-')
    results = with_progress(results, total=len(captures), unit='capture', delay=1, disable=lines_show_progress)
    attempts = defaultdict(list)
    facts: dict[tuple[str, str], dict[str, Any]] = {}
    for result, row in zip(results, captures.rows, strict=True):
        if args.pool and 'frames' not in result:
            attempts[row.domain, row.video].append(result)
            if facts.setdefault((row.domain, row.video), _facts(row)).get('label', UNLABELLED) != row.label:
                raise MMDAError(f'{row.origin}: the frames of the video {row.video} have different labels.')
        else:
            yield {'name': row.name} | result | _facts(row)
    for key, frames in attempts.items():
        yield {'name': key[1]} | inferencer.pool(frames) | facts[key]


def _line(args: Namespace, result: dict[str, Any], columns: tuple[str, ...]) -> str:
    if args.json:
        return json.dumps({key: value for key, value in result.items() if not key.startswith('pred_')}) + '\n'
    used = '+'.join(result['modalities'])
    if args.csv:
        box = ' '.join(f'{edge:g}' for edge in result.get('box', ()))
        return csv_line(map(({'frames': 1} | result | {'modalities': used, 'box': box}).get, columns))
    if 'error' in result:
        return f'ERROR  {result["name"]}: {result["error"]}\n'
    figures = f'score {result["score"]:.4f}, threshold {result["threshold"]:.4f}'
    return f'{result["pred_class"]:5}  {figures}, {used}  {result["name"]}\n'


def run(args: Namespace) -> int:
    frames = {name: getattr(args, name) for name in MODALITIES if getattr(args, name)}
    if bool(frames) == bool(args.source):
        raise MMDAError('Give either a folder, a list or a recording, or images with --rgb, --depth and --ir.')
    if len({len(files) for files in frames.values()}) > 1:
        raise MMDAError('Give the same number of frames for each modality.')
    if args.source and args.source.lower().endswith(IMAGE_SUFFIXES):
        frames = {'rgb': [args.source]}

    from ..runtime.inferencer import FASInferencer

    failures = 0
    with ExitStack() as stack:
        out = sys.stdout
        if args.csv not in (None, '-'):
            require_new(Path(args.csv))
            out = stack.enter_context(
                stack.enter_context(atomic_path(args.csv)).open('w', encoding='utf-8', newline='')
            )
        choices = dict(require=args.require, detect=args.detector or args.detect, guarded=args.guarded)
        inferencer = FASInferencer(args.checkpoint, args.device, args.precision, args.config, **choices)
        columns: tuple[str, ...] = _COLUMNS
        if frames:
            results = _score_frames(args, inferencer, frames)
        else:
            captures = capture_set(args, args.source, inferencer.modalities)
            results = _score_set(args, inferencer, captures)
            if (captures.rows.labels != UNLABELLED).any():
                columns += _FROM_ROW
        out.write(csv_line(columns) if args.csv else '')
        for result in results:
            failures += 'error' in result
            out.write(_line(args, result, columns))
    if failures:
        print(f'error: {failures} got no verdict.', file=sys.stderr)
    return int(bool(failures))
