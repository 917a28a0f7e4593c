"""``mmda metrics``."""

import json
import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import MMDAError
from .options import add_live_label, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('scores', nargs='+', type=Path, help='score files or work directories; several are pooled')
    source = parser.add_mutually_exclusive_group()
    source.add_argument('--threshold', type=float, help='default: the one in metrics.json beside our own scores')
    source.add_argument('--val', type=Path, metavar='SCORES', help='take the EER threshold of these scores')
    parser.add_argument('--by', choices=('frame', 'video'), default='frame', help="video: its frames' mean score")
    parser.add_argument('--bootstrap', type=positive, nargs='?', const=1000, metavar='N', help='add 95%% intervals')
    parser.add_argument('--seed', type=int, default=0, help='of the bootstrap')
    parser.add_argument('--json', action='store_true')
    add_live_label(parser)


def run(args: Namespace) -> None:
    from ..evaluation.rates import eer_threshold
    from ..evaluation.resampling import bootstrap
    from ..evaluation.score_files import read_results, require_disjoint
    from ..evaluation.scores import Scores
    from ..evaluation.summary import format_summary, summarize

    def read(paths: list[Path]) -> tuple[Scores, dict]:
        paths = list(dict.fromkeys(paths))
        parts = [read_results(path, args.live_label) for path in paths]
        require_disjoint({path: scores for path, (scores, _) in zip(paths, parts, strict=True)})
        scores = Scores.join([scores for scores, _ in parts])
        flags = {flag: value for _, labels in parts for flag, value in labels.items()}
        if 'seen_before' in flags:
            flags['seen_before'] = sum(labels.get('seen_before', 0) for _, labels in parts)
        return scores.by_video() if args.by == 'video' else scores, flags

    scores, flags = read(args.scores)
    if args.val:
        validation, _ = read([args.val])
        args.threshold = eer_threshold(validation.live, validation.score)
    if args.threshold is not None:
        if not math.isfinite(args.threshold):
            raise MMDAError('--threshold must be a finite number.')
        scores.threshold[:] = args.threshold
    summary = summarize(scores) | flags
    if args.bootstrap:
        summary['intervals'] = bootstrap(scores, args.bootstrap, args.seed)
    print(json.dumps(summary, indent=1) if args.json else format_summary(summary))
