"""``mmda demo``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_cfg_options

SUBJECTS = (24, 8, 32)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/demo')
    parser.add_argument('--smoke', action='store_true', help='use a tiny random backbone, with no download')
    add_cfg_options(parser)


def run(args: Namespace) -> None:
    from ..configs import load_config, recipe_overrides
    from ..datasets.synthetic import generate
    from ..engine.runs import QUIET, evaluate, train
    from ..evaluation.summary import format_summary
    from ..experiments.report import write_report

    work_dir = args.work_dir or Path('work_dirs', 'demo_smoke' if args.smoke else 'demo')
    data_root = work_dir / 'data'
    overrides = QUIET | recipe_overrides('smoke' if args.smoke else 'frozen') | (args.cfg_options or {})
    backbone = 'a tiny random backbone' if args.smoke else 'frozen CLIP ViT-B/16 (a 600 MB download, once)'

    print(f'1/3 Drawing synthetic faces for four simulated cameras in {data_root}', flush=True)
    generate(data_root, (4, 2, 4) if args.smoke else SUBJECTS)
    print(f'2/3 Training MMDA on cameras C, P and W, with {backbone}', flush=True)
    config = load_config('mmda/p1_cpw_s.py', work_dir, data_root, overrides | {'resume': True})
    train(config)
    print('3/3 Testing on camera S, which training never saw', flush=True)
    summary = evaluate(config, work_dir / 'best.pth')
    zero_shot = evaluate(load_config('baselines/clip_zero_shot.py', work_dir / 'zero_shot', data_root, overrides))

    print(f'\n{format_summary(summary)}')
    print(f'Zero-shot CLIP on the same camera: HTER {zero_shot["hter"]:.2f}%, AUC {zero_shot["auc"]:.2f}%.')
    print(f'Checkpoint: {work_dir / "best.pth"}\nReport:     {write_report(work_dir)}')
