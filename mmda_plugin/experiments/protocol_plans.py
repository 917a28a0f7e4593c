"""Which runs make each table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import MMDAError
from .published import ABLATIONS, Figures, published
from .recipes import Recipe

SPLITS = ('cps_w', 'cpw_s', 'csw_p', 'psw_c')
BASE_CONFIG = 'mmda/p1_cpw_s.py'


class Job(NamedTuple):
    """A config to test on ``targets``, after training ``trained_by``, or else itself on ``sources``."""

    name: str
    config: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    data: tuple[tuple[str, str, Any], ...] = ()  # a stage, and a setting of its dataset with the value
    trained_by: Job | None = None
    lacks: tuple[str, ...] = ()  # modalities that some of its domains do not have


class Row(NamedTuple):
    """The mean over ``jobs``, beside the papers' figures."""

    label: str
    jobs: list[Job]
    published: Figures = (None, None)


_MISSING = {'depth': 'no depth', 'ir': 'no IR', 'depth_ir': 'RGB only'}
_ATTENTIONS = {'none': 'no attention', 'mhsa': 'MHSA', 'da': 'DA', 'md2a': 'MD2A'}
_BASELINES = {
    'clip_zero_shot': 'zero-shot CLIP',
    'clip_linear': 'CLIP + linear',
    'flip': 'FLIP',
    'vit': 'ViT',
    'mmdg': 'MMDG',
    'dadm': 'DADM',
}


def _title(split: str) -> str:
    return split.upper().replace('_', ' to ')


def _on_split(split: str, name: str, config: str | None = None) -> Job:
    sources, targets = split.upper().split('_')
    return Job(name, config or f'mmda/{name}.py', tuple(sources), tuple(targets))


def protocol_1(split: str) -> Job:
    return _on_split(split, f'p1_{split}')


def with_mean(rows: list[Row], label: str = 'mean') -> list[Row]:
    columns = zip(*[row.published for row in rows], strict=True)
    hter, auc = (None if None in column else sum(column) / len(column) for column in columns)
    return [*rows, Row(label, [job for row in rows for job in row.jobs], (hter, auc))]


def _p1(recipe: Recipe) -> list[Row]:
    return with_mean([Row(_title(split), [protocol_1(split)], published(recipe.method, split)) for split in SPLITS])


def _p2(recipe: Recipe) -> list[Row]:
    def without(split: str, missing: str) -> Job:
        data = (('test', 'missing', tuple(missing.split('_'))),)
        return _on_split(split, f'p2_{split}_no_{missing}')._replace(data=data, trained_by=protocol_1(split))

    return [
        Row(title, [without(split, missing) for split in SPLITS], published(recipe.method, missing))
        for missing, title in _MISSING.items()
    ]


def _p3(recipe: Recipe) -> list[Row]:
    return [
        Row(_title(split), [_on_split(split, f'p3_{split}')], published(recipe.method, split))
        for split in ('cw_ps', 'ps_cw')
    ]


def _missing(recipe: Recipe) -> list[Row]:
    """With the shares of DADM's flexible loaders."""

    def lacking(stage: str, share: float) -> tuple[tuple[str, str, Any], ...]:
        return (stage, 'missing', ('depth', 'ir')), (stage, 'missing_share', share)

    trained = [
        _on_split(split, f'missing_{split}', BASE_CONFIG)._replace(data=lacking('train', 0.3)) for split in SPLITS
    ]
    rows = [Row('tested with all', trained)]
    for label, share in (('tested with 70% RGB only', 0.7), ('tested with RGB only', 1)):
        jobs = [
            job._replace(name=f'{job.name}_{share * 100:.0f}', data=job.data + lacking('test', share), trained_by=job)
            for job in trained
        ]
        rows.append(Row(label, jobs))
    return rows


def _ablations(recipe: Recipe) -> list[Row]:
    names = {
        f'{adapter}_{attention}': f'{"MoE" if adapter == "moe" else adapter}, {title}'
        for adapter in ('dense', 'moe')
        for attention, title in _ATTENTIONS.items()
    }
    names |= {f'align_{name}': f'alignment: {name}' for name in ('vanilla', 'smooth', 'rs2', 'all_classes', 'released')}
    names |= {f'depth_{depth}': f'depth {depth}' for depth in range(1, 8)}
    names |= {f'pairing_{name}': f'partner: {name}' for name in ('same', 'random', 'cross')}
    return [
        Row(label, [_on_split('ps_cw', name, f'ablations/{name}.py')], (ABLATIONS.get(name), None))
        for name, label in names.items()
    ]


def _baselines(recipe: Recipe) -> list[Row]:
    # The others are their own ways of tuning their own towers.
    changes_clip = recipe.overrides.get('model.freeze_backbone') or 'model.backbone.texture_blocks' in recipe.overrides
    rows = []
    for name, title in _BASELINES.items():
        if name.startswith('clip') or not changes_clip:
            jobs = {split: _on_split(split, f'{name}_{split}', f'baselines/{name}.py') for split in SPLITS}
            splits = [Row(f'{title}, {_title(split)}', [job], published(name, split)) for split, job in jobs.items()]
            rows += with_mean(splits, f'{title}, mean')
    return rows


def plan(name: str, recipe: Recipe) -> list[Row]:
    """A table on the benchmark's four domains."""
    if recipe.config is not None and name in ('ablations', 'baselines'):
        raise MMDAError(f'The {name} have configs of their own. Give a recipe of changes, or run p1 with your config.')
    plans = dict(p1=_p1, p2=_p2, p3=_p3, missing=_missing, ablations=_ablations, baselines=_baselines)
    return plans[name](recipe)


def tested_on(rows: list[Row], targets: Sequence[str]) -> list[Row]:
    """Only the runs that test on ``targets``. A mean over fewer runs is no longer the papers'."""
    known = dict.fromkeys(target for row in rows for job in row.jobs for target in job.targets)
    kept: list[Row] = []
    for row in rows:
        jobs = [job for job in row.jobs if set(job.targets) <= set(targets)]
        if jobs and all(jobs != earlier.jobs for earlier in kept):
            kept.append(row if jobs == row.jobs else Row(row.label, jobs))
    if not kept or not known.keys() >= set(targets):
        raise MMDAError(f'No run tests on just {", ".join(targets)}. The table tests on {", ".join(known)}.')
    return kept
