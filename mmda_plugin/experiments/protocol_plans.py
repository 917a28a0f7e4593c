"""Which runs make each of the paper's tables, and the figures published for them."""

from typing import NamedTuple

SPLITS = ('cps_w', 'cpw_s', 'csw_p', 'psw_c')


class Job(NamedTuple):
    """A config to test, after training ``trained_by`` or else itself."""

    config: str
    trained_by: str = ''
    split: str = ''  # replaces the config's domains


class Row(NamedTuple):
    """The mean over ``jobs``, beside the papers' HTER and AUC in percent."""

    label: str
    jobs: list[Job]
    published: tuple[float | None, float | None] = (None, None)


_P1 = ((1.22, 99.99), (4.21, 98.62), (4.34, 98.58), (6.25, 98.18))
_P2 = {'depth': ('no depth', (11.10, 93.97)), 'ir': ('no IR', (5.98, 98.30)), 'depth_ir': ('RGB only', (13.36, 93.74))}
_P3 = {'cw_ps': (7.52, 96.84), 'ps_cw': (6.30, 98.35)}
_ATTENTIONS = {'none': 'no attention', 'mhsa': 'MHSA', 'da': 'DA', 'md2a': 'MD2A'}
_GRID = {'dense': (23.26, 25.85, 16.49, 13.47), 'moe': (22.92, 12.83, 12.72, 9.70)}
_ALIGNMENTS = {'vanilla': 9.70, 'smooth': 9.17, 'rs2': 8.88, 'all_classes': None, 'released': None}
_BASELINES = {
    'clip_zero_shot': ('zero-shot CLIP', None),
    'clip_linear': ('CLIP + linear', ((14.55, 90.47), (18.17, 90.02), (24.13, 83.15), (38.33, 65.71))),
    'flip': ('FLIP', ((13.19, 93.79), (11.73, 94.93), (17.39, 90.63), (22.14, 83.95))),
}


def _title(split: str) -> str:
    return split.upper().replace('_', ' to ')


def _with_mean(rows: list[Row], label: str) -> list[Row]:
    columns = zip(*[row.published for row in rows], strict=True)
    hter, auc = (None if None in column else sum(column) / len(column) for column in columns)
    return [*rows, Row(label, [job for row in rows for job in row.jobs], (hter, auc))]


def _ablations() -> list[Row]:
    entries: list[tuple[str, str, float | None]] = [
        (f'{"MoE" if adapter == "moe" else adapter}, {title}', f'{adapter}_{attention}', hter)
        for adapter, figures in _GRID.items()
        for (attention, title), hter in zip(_ATTENTIONS.items(), figures, strict=True)
    ]
    entries += [(f'alignment: {name}', f'align_{name}', hter) for name, hter in _ALIGNMENTS.items()]
    entries += [(f'depth {depth}', f'depth_{depth}', None) for depth in range(1, 8)]
    entries += [(f'partner: {name}', f'pairing_{name}', None) for name in ('same', 'random', 'cross')]
    return [Row(label, [Job(f'ablations/{name}.py')], (hter, None)) for label, name, hter in entries]


def _baselines(recipe: str) -> list[Row]:
    rows = []
    for name, (title, published) in _BASELINES.items():
        if name != 'flip' or 'frozen' not in recipe:  # FLIP is nothing but the fine-tuning of both towers
            splits = [
                Row(f'{title}, {_title(split)}', [Job(f'baselines/{name}.py', split=split)], figures)
                for split, figures in zip(SPLITS, published or [(None, None)] * 4, strict=True)
            ]
            rows += _with_mean(splits, f'{title}, mean')
    return rows


def plan(name: str, recipe: str) -> list[Row]:
    if name == 'p1':
        pairs = zip(SPLITS, _P1, strict=True)
        return _with_mean(
            [Row(_title(split), [Job(f'mmda/p1_{split}.py')], figures) for split, figures in pairs], 'mean'
        )
    if name == 'p2':
        return [
            Row(title, [Job(f'mmda/p2_{split}_no_{missing}.py', f'mmda/p1_{split}.py') for split in SPLITS], figures)
            for missing, (title, figures) in _P2.items()
        ]
    if name == 'p3':
        return [Row(_title(split), [Job(f'mmda/p3_{split}.py')], figures) for split, figures in _P3.items()]
    return _ablations() if name == 'ablations' else _baselines(recipe)
