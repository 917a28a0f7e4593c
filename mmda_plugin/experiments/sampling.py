"""Embeddings of a sample of every domain in a config, for analysis."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory

import numpy as np
import torch
from mmengine.config import Config

from ..configs import dataset_configs
from ..datasets.dataset import MultimodalFASDataset
from ..engine.calibration import Embedded
from ..engine.embeddings import EmbeddingStore, cache_folder
from ..engine.settings import share_settings
from ..errors import MMDAError
from ..files import PathLike
from ..models import MMDAClassifier, UDSAHead
from ..runtime.checkpoints.loading import load_model

MOST_SAMPLES = 5000  # the diagnostics compare all pairs


def embed_rows(store: EmbeddingStore, dataset: MultimodalFASDataset, rows: Sequence[int]) -> Embedded:
    """As one domain."""
    dataset.check_files(rows)
    present = torch.tensor([[file is not None for file in dataset.files(dataset.captures[row])] for row in rows])
    tokens = store.model.embed(store.embed(dataset, rows).to(store.model.device), present)
    labels = torch.from_numpy(dataset.get_gt_labels()[rows])
    return Embedded(tokens, present, labels, torch.zeros_like(labels))


def embed_domains(
    config: Config, checkpoint: PathLike, per_domain: int
) -> tuple[MMDAClassifier, Embedded, list[str], bool]:
    """The model, samples of the validation and test domains, those domains' names, and whether they are synthetic."""
    loaded = load_model(checkpoint, config=config)
    model = loaded.model
    if not (isinstance(model, MMDAClassifier) and isinstance(model.head, UDSAHead)):
        raise MMDAError('The diagnostics are of MD2A and U-DSA, which this model does not have.')
    share_settings(config)
    datasets = [
        MultimodalFASDataset(**{key: value for key, value in settings.items() if key != 'type'})
        for settings in dataset_configs([config.val_dataloader, config.test_dataloader])
    ]
    names = list(dict.fromkeys(name for dataset in datasets for name in dataset.captures.domains))
    rng = np.random.default_rng(0)
    chosen = [
        (dataset, name, rng.permutation(np.flatnonzero(dataset.captures.domain_ids == domain))[:per_domain].tolist())
        for dataset in datasets
        for domain, name in enumerate(dataset.captures.domains)
    ]
    if sum(len(rows) for *_, rows in chosen) > MOST_SAMPLES:
        raise MMDAError(f'The analysis takes at most {MOST_SAMPLES} samples. Lower --per-domain.')

    parts = []
    with TemporaryDirectory() as scratch, model.scoring(loaded.calibration):
        # Only a frozen backbone's embeddings are of use to other runs.
        store = EmbeddingStore(model, cache_folder(None if model.freeze_backbone else scratch))
        for dataset, name, rows in chosen:
            part = embed_rows(store, dataset, rows)
            parts.append(part._replace(tokens=part.tokens.cpu(), domains=part.domains + names.index(name)))
    data = Embedded(*map(torch.cat, zip(*parts, strict=True)))
    return model.cpu(), data, names, any(dataset.is_synthetic for dataset in datasets)
