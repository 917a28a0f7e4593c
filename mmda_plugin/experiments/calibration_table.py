"""What each way of calibrating is worth, on each unseen camera."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from mmengine.config import Config
from mmpretrain.registry import DATASETS

from ..configs import dataset_configs
from ..decision.calibration import Calibration
from ..decision.verdicts import is_live
from ..deploy.adaptation import Names, adapt
from ..deploy.goals import Goal
from ..engine.calibration import Embedded, score_all
from ..engine.embeddings import EmbeddingStore, cache_folder
from ..engine.settings import share_settings
from ..errors import MMDAError
from ..evaluation.summary import SYNTHETIC_NOTE
from ..labels import UNLABELLED
from ..models import FASModel, MMDAClassifier
from ..runtime.checkpoints.loading import load_model
from .protocol_plans import Row
from .protocols import ProtocolRunner
from .sampling import embed_rows
from .typesetting import write_table

DRAWS = 5
_POOL = 1000  # of the camera's training list, which is all that is embedded


class Mode(NamedTuple):
    label: str
    goal: Goal | None
    live: int = 0
    attacks: int = 0


MODES = (
    Mode('none', None),
    Mode('40 unlabelled, all live', Goal('map'), 40),
    Mode('40 unlabelled, 90% live', Goal('map'), 36, 4),
    Mode('40 unlabelled, 40% live', Goal('map'), 16, 24),
    Mode('20 live', Goal('shift'), 20),
    Mode('40 labelled', Goal('refit'), 16, 24),
    Mode('120 labelled', Goal('refit'), 48, 72),
)


def _draw(labels: np.ndarray, subjects: np.ndarray, mode: Mode, seed: int) -> np.ndarray:
    """From as few people as will do, as a user would record them."""
    _, people = np.unique(subjects, return_inverse=True)
    rng = np.random.default_rng(seed)
    order = np.lexsort([rng.random(len(labels)), rng.permutation(people.max() + 1)[people]])
    return np.concatenate([order[labels[order] == 1][: mode.live], order[labels[order] == 0][: mode.attacks]])


def _hter(model: FASModel, calibration: Calibration, test: Embedded) -> float:
    with model.scoring(calibration):
        accepted = is_live(score_all(model, test), calibration.threshold_for(test.present.numpy()))
    truth = test.labels.numpy() == 1
    return 50 * float(accepted[~truth].mean() + (~accepted[truth]).mean())


def _measure(config: Config, checkpoint: Path) -> list[float]:
    """The mean HTER of each mode, or NaN where the camera has too few captures for it."""
    model, _, source, _ = load_model(checkpoint, config=config)
    if not (isinstance(model, MMDAClassifier) and model.embeds_separately):
        raise MMDAError('This table is for models that embed each modality separately.')
    share_settings(config)
    settings = next(dataset_configs(config.test_dataloader))
    own, tested = (DATASETS.build(settings | {'split': split}) for split in ('train', 'test'))
    rows = np.random.default_rng(0).permutation(len(own))[:_POOL].tolist()
    with TemporaryDirectory() as scratch, model.scoring(source):
        store = EmbeddingStore(model, cache_folder(None if model.freeze_backbone else scratch))
        pool, test = embed_rows(store, own, rows), embed_rows(store, tested, range(len(tested)))
    names = Names(
        *np.array([(one.attack_type, one.video, one.subject) for one in map(own.captures.__getitem__, rows)]).T
    )

    def trial(mode: Mode, seed: int) -> float:
        chosen = _draw(pool.labels.numpy(), names.subjects, mode, seed)
        if mode.goal is None:
            return _hter(model, source, test)
        if len(chosen) < mode.live + mode.attacks or (mode.goal.name == 'map' and not model.has_maps()):
            return np.nan
        data = pool.select(chosen)
        if mode.goal.name == 'map':
            data = data._replace(labels=data.labels.new_full(data.labels.shape, UNLABELLED))
        with model.scoring(source):
            calibration, _ = adapt(model, source, data, names.select(chosen), mode.goal)
        return _hter(model, calibration, test)

    return [float(np.mean([trial(mode, seed) for seed in range(DRAWS if mode.goal else 1)])) for mode in MODES]


def write_calibration_table(runner: ProtocolRunner, rows: list[Row], seeds: list[int], stem: Path) -> str:
    """Write ``stem``.md, .csv and .tex, and return the Markdown."""
    jobs, figures = list(dict.fromkeys(job for row in rows for job in row.jobs)), []
    for job in jobs:
        runs = [runner.trained(job, seed) for seed in seeds]
        figures.append(np.mean([_measure(config, folder / 'best.pth') for config, folder in runs], axis=0))
    table = [['captures from the camera', *[job.targets[0] for job in jobs], 'mean']]
    for mode, row in zip(MODES, np.transpose(figures), strict=True):
        table.append([mode.label, *['-' if np.isnan(value) else f'{value:.1f}' for value in (*row, row.mean())]])
    notes = [
        f"HTER in percent on each unseen camera's test list; {runner.recipe.name} recipe. "
        f'Means over {len(seeds)} seeds, and {DRAWS} draws from its training list.'
    ]
    if runner.is_synthetic:
        notes.append(SYNTHETIC_NOTE)
    return write_table(stem, table, table, notes)
