"""Running a table's jobs, picking up where an earlier attempt stopped."""

import gc
import hashlib
import json
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..configs import dataset_configs, imported_code, load_config
from ..datasets.benchmark import are_published
from ..datasets.layout import MODALITIES, SYNTHETIC_MARKER, as_names, find_data_root, is_synthetic
from ..engine.results import CHOSEN_ON_TEST
from ..engine.runs import QUIET, evaluate, lists_of, train
from ..engine.snapshots import resume_files
from ..errors import MMDAError
from ..files import write_text
from .protocol_plans import Job, Row
from .recipes import Recipe

_STAGES = ('train', 'val', 'test')


@dataclass
class Outcome:
    recipe: str
    rows: list[Row]
    seeds: list[int]
    on_published_lists: bool
    metrics: dict[tuple[Job, int], dict[str, Any]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


@dataclass
class ProtocolRunner:
    work_dir: Path
    data_root: str | None
    recipe: Recipe
    papers_rule: bool
    overrides: dict[str, Any]

    def run(self, rows: list[Row], seeds: list[int]) -> Outcome:
        jobs = list(dict.fromkeys(job for row in rows for job in row.jobs))
        lists = {path for job in jobs for path in _lists(self._config(job, 0))}
        outcome = Outcome(self.recipe.name, rows, seeds, are_published(sorted(lists), find_data_root(self.data_root)))
        runs = [(job, seed) for seed in seeds for job in jobs]
        for number, (job, seed) in enumerate(runs, 1):
            folder = self._folder(job, seed)
            print(f'[{number}/{len(runs)}] {folder}', flush=True)
            try:
                outcome.metrics[job, seed] = self._test(job, seed)
                (folder / 'error.txt').unlink(missing_ok=True)
            except Exception as error:  # one failed run must not cost the others
                write_text(folder / 'error.txt', traceback.format_exc())
                outcome.failures.append(f'{folder}: {error}')
            gc.collect()  # a Runner is a reference cycle that holds a whole model
        return outcome

    def trained(self, job: Job, seed: int) -> tuple[Config, Path]:
        """A job's config, and the folder of its finished training."""
        return self._config(job, seed), self._train(job, seed)

    @property
    def is_synthetic(self) -> bool:
        return is_synthetic(find_data_root(self.data_root))

    def _folder(self, job: Job, seed: int) -> Path:
        return self.work_dir / job.name / f'seed_{seed}'

    def _config(self, job: Job, seed: int) -> Config:
        overrides = QUIET | self.recipe.overrides
        if self.papers_rule:
            overrides['default_hooks.papers_rule'] = dict(type='ChooseOnTestSetHook')
        overrides |= self.overrides | {'randomness.seed': seed, 'resume': True}
        config = load_config(self.recipe.config or job.config, self._folder(job, seed), self.data_root, overrides)
        _point_at_data(config, job)
        return config

    def _claim(self, config: Config) -> Path:
        """The folder for these settings and lists. Several tables hold the same run, which is made once."""
        settings = {key: value for key, value in config.to_dict().items() if key not in ('work_dir', 'data_root')}
        settings['default_hooks'].pop('checkpoint')
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        for path in (*_lists(config), *imported_code(config)):
            digest.update(path.read_bytes())
        marker = find_data_root(self.data_root) / SYNTHETIC_MARKER  # its lists do not show its seed
        digest.update(marker.read_bytes() if marker.is_file() else b'')
        for stamp in sorted(self.work_dir.glob('*/seed_*/settings.sha256')):
            if stamp.read_text() == digest.hexdigest():
                return stamp.parent
        folder = Path(config.work_dir)
        if any(folder.glob('*.pth')) or (folder / 'metrics.json').exists():
            raise MMDAError('it holds a run with other settings, lists or code. Choose another --work-dir.')
        write_text(folder / 'settings.sha256', digest.hexdigest())
        return folder

    def _train(self, job: Job, seed: int) -> Path:
        config = self._config(job, seed)
        folder = self._claim(config)
        if not (folder / 'trained').exists():
            config.work_dir = str(folder)
            train(config)
            write_text(folder / 'trained', '')
            for path in resume_files(folder):  # they serve only to resume, and a table has many runs
                path.unlink()
        return folder

    def _test(self, job: Job, seed: int) -> dict[str, Any]:
        config = self._config(job, seed)
        folder = self._claim(config)
        if not (folder / 'metrics.json').exists():
            config.work_dir = str(folder)
            trained = config.train_cfg and self._train(job.trained_by or job, seed)
            if trained and job.trained_by and self.papers_rule:
                chosen = config.copy()
                chosen.work_dir = str(folder / CHOSEN_ON_TEST)
                evaluate(chosen, trained / CHOSEN_ON_TEST / 'checkpoint.pth')
            evaluate(config, trained and trained / 'best.pth')
        metrics = json.loads((folder / 'metrics.json').read_text())
        if self.papers_rule:
            # A model that does not train has no epoch to choose.
            on_test = (
                json.loads((folder / CHOSEN_ON_TEST / 'metrics.json').read_text()) if config.train_cfg else metrics
            )
            metrics |= {'eer_on_test': on_test['eer'], 'auc_on_test': on_test['auc']}
        return metrics


def _lists(config: Config) -> list[Path]:
    return [path for stage in _STAGES for path in lists_of(config, stage)]


def _point_at_data(config: Config, job: Job) -> None:
    if not {'checkpoint', 'results'} <= set(config.get('default_hooks', ())):
        raise MMDAError(f'{config.filename} must inherit our _base_/runtime.py, whose hooks write what a table reads.')
    for stage, domains in zip(_STAGES, (job.sources, job.sources, job.targets), strict=True):
        datasets = list(dataset_configs(config.get(f'{stage}_dataloader')))
        if not datasets and stage == 'train' and not config.train_cfg:
            continue
        if len(datasets) != 1:
            raise MMDAError(f'{config.filename} needs one MultimodalFASDataset for {stage}, to be given the domains.')
        datasets[0].pop('ann_file', None)
        datasets[0].update(domains=list(domains), split=stage)
        for _, key, value in filter(lambda setting: setting[0] == stage, job.data):
            datasets[0][key] = list(value) if isinstance(value, tuple) else value
    if job.lacks:
        names = as_names(config.model.get('modalities', MODALITIES))
        config.model['modalities'] = [name for name in names if name not in job.lacks]
