"""``mmda infer``."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..datasets.layout import IMAGE_SUFFIXES, MODALITIES
from ..errors import MMDAError
from ..files import atomic_path, require_new
from ..parallel import with_progress
from ..tables import csv_line
from .options import add_model_arguments, add_precision, capture_set, positive

_COLUMNS = ('name', 'score', 'is_live', 'threshold', 'modalities', 'frames', 'error')
Results = Iterable[dict[str, Any]]


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument('source', nargs='?', help='a folder of captures, a list, or one RGB image')
    for name in MODALITIES:
        parser.add_argument(f'--{name}', nargs='+', metavar='FILE', help='one capture, or the frames of one attempt')
    parser.add_argument('--box', nargs=4, type=float, metavar=('LEFT', 'TOP', 'RIGHT', 'BOTTOM'), help='of the face')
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
    captures = [dict(zip(frames, files, strict=True)) | _box(args) for files in zip(*frames.values(), strict=True)]
    results = inferencer(captures, args.batch_size, args.show_dir, on_error='report')
    return [{'name': next(iter(frames.values()))[0]} | (inferencer.pool(results) if results[1:] else results[0])]


def _score_set(args: Namespace, inferencer: Any) -> Iterator[dict[str, Any]]:
    captures = capture_set(args, args.source, inferencer.modalities)
    boxed = (capture | _box(args) for capture in captures)
    results = inferencer.stream(boxed, args.batch_size, args.show_dir, on_error='report')
    lines_show_progress = sys.stdout.isatty() and not args.pool and args.csv in (None, '-')
    results = with_progress(results, total=len(captures), unit='capture', delay=1, disable=lines_show_progress)
    attempts = defaultdict(list)
    for result, row in zip(results, captures.rows, strict=True):
        if args.pool:
            attempts[row.domain, row.video].append(result)
        else:
            yield {'name': row.name} | result
    for (_, video), frames in attempts.items():
        yield {'name': video} | inferencer.pool(frames)


def _line(args: Namespace, result: dict[str, Any]) -> str:
    if args.json:
        return json.dumps({key: value for key, value in result.items() if not key.startswith('pred_')}) + '\n'
    used = '+'.join(result['modalities'])
    if args.csv:
        return csv_line(({'frames': 1} | result | {'modalities': used}).get(column) for column in _COLUMNS)
    if 'error' in result:
        return f'ERROR  {result["name"]}: {result["error"]}\n'
    figures = f'score {result["score"]:.4f}, threshold {result["threshold"]:.4f}'
    return f'{result["pred_class"]:5}  {figures}, {used}  {result["name"]}\n'


def run(args: Namespace) -> int:
    frames = {name: getattr(args, name) for name in MODALITIES if getattr(args, name)}
    if bool(frames) == bool(args.source):
        raise MMDAError('Give either a folder or a list, or images with --rgb, --depth and --ir.')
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
        inferencer = FASInferencer(args.checkpoint, args.device, args.precision, args.config, args.require)
        out.write(csv_line(_COLUMNS) if args.csv else '')
        for result in _score_frames(args, inferencer, frames) if frames else _score_set(args, inferencer):
            failures += 'error' in result
            out.write(_line(args, result))
    if failures:
        print(f'error: {failures} could not be scored.', file=sys.stderr)
    return int(bool(failures))
