"""Embeddings of a frozen backbone, computed once and kept on disk."""

import copy
import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..datasets.dataset import MultimodalFASDataset
from ..errors import MMDAError
from ..models import MMDAClassifier
from ..parallel import in_threads
from ..runtime.images import to_pixels
from .access import bare_model, find_hook

type Keys = list[bytes | None]  # of a capture's modalities; None for a missing one

_RECIPE = 2  # raise it when reading or encoding an image changes
_BATCH = 16


def cache_folder(cache_dir: str | None = None) -> Path:
    return Path(cache_dir or os.environ.get('MMDA_CACHE') or '~/.cache/mmda_plugin').expanduser()


def _arithmetic(model: MMDAClassifier) -> str:
    rounded = getattr(model.backbone, 'weight_dtype', None)
    return model.tower_precision() + (f' on weights in {rounded}' if rounded else '')


def fingerprint(model: MMDAClassifier) -> str:
    """A digest of everything between an image's pixels and its embedding."""
    digest = hashlib.sha256(repr((_RECIPE, model.backbone, _arithmetic(model))).encode())
    for part in (model.data_preprocessor, model.backbone):
        for tensor in part.state_dict().values():
            digest.update(tensor.cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]


def _fill(store: sqlite3.Connection, keys: list[Keys], tokens: np.ndarray) -> np.ndarray:
    """Copy the stored embeddings into ``tokens`` (N, M, D), and mark (N, M) those still to compute."""
    unknown = np.zeros(tokens.shape[:2], bool)
    for row, slot in np.ndindex(unknown.shape):
        if key := keys[row][slot]:
            found = store.execute('SELECT vector FROM embeddings WHERE key = ?', [key]).fetchone()
            unknown[row, slot] = found is None
            tokens[row, slot] = np.frombuffer(found[0], np.float32) if found else 0
    return unknown


class EmbeddingStore:
    """A backbone's embeddings by the image's content, so every split and copy of a dataset shares them."""

    def __init__(self, model: MMDAClassifier, folder: Path) -> None:
        self.model, self.path = model, folder / f'{fingerprint(model)}.sqlite'
        try:
            # They describe people's faces. SQLite gives its journal the same permissions.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            self.path.chmod(0o600)
        except OSError as error:
            raise MMDAError(
                f'Cannot write to the cache {folder}: {error.strerror}. Name another in MMDA_CACHE.'
            ) from None

    def embed(self, dataset: MultimodalFASDataset, rows: Sequence[int], view: int = 0) -> Tensor:
        """Embeddings (len(rows), M, D), zero for a missing modality. Each ``view`` but 0 is an augmented one."""
        keys = list(in_threads(lambda row: self._keys(dataset, row, view), rows, 'Looking up embeddings'))
        tokens = np.zeros((len(rows), *self.model.embedding_shape), np.float32)
        with self._open() as store:
            unknown = _fill(store, keys, tokens)
            pending = np.flatnonzero(unknown.any(axis=1)).tolist()
            with tqdm(total=len(pending), desc='Embedding', unit='capture', disable=not pending) as progress:
                for start in range(0, len(pending), _BATCH):
                    batch = pending[start : start + _BATCH]
                    images = [self._image(dataset, rows[index], keys[index] if view else []) for index in batch]
                    fresh = self._encode(torch.stack(images), unknown[batch])
                    for index, slot in np.argwhere(unknown[batch]):
                        tokens[batch[index], slot] = fresh[index, slot]
                        entry = keys[batch[index]][slot], fresh[index, slot].tobytes()
                        store.execute('INSERT OR REPLACE INTO embeddings VALUES (?, ?)', entry)
                    store.commit()
                    progress.update(len(batch))
        return torch.from_numpy(tokens)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=600)) as store:
                store.execute('CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)')
                yield store
        except sqlite3.OperationalError as error:  # read-only, full or locked
            raise MMDAError(f'Cannot write to the cache {self.path}: {error}. Name another in MMDA_CACHE.') from None
        except sqlite3.DatabaseError as error:
            raise MMDAError(f'{self.path}: {error}. It is only a cache, and is safe to delete.') from None

    def _keys(self, dataset: MultimodalFASDataset, row: int, view: int) -> Keys:
        capture = dataset.captures[row]
        # A box is in the pixels of the first image, and the margin also says which readings set the scale.
        cut = f'{capture.box} {dataset.crop_margin} ' if capture.box or dataset.crop_margin != 1 else ''
        keys: Keys = []
        for file, modality, size in zip(
            dataset.files(capture), dataset.modalities, self.model.image_sizes, strict=True
        ):
            if file is None:
                keys.append(None)
                continue
            first = next(filter(None, keys), b'') if capture.box else b''
            reading = f'{modality} {dataset.image_size} {size} {cut}'.encode()
            keys.append(hashlib.sha256(reading + first + file.read_bytes()).digest())
        if not view:
            return keys
        # A capture's modalities are augmented together, so each depends on them all.
        whole = repr((view, keys, self.model.data_preprocessor.augment_settings)).encode()
        return [key and hashlib.sha256(key + whole).digest() for key in keys]

    def _image(self, dataset: MultimodalFASDataset, row: int, view_keys: Keys) -> Tensor:
        pixels = torch.from_numpy(to_pixels(dataset.cuts(dataset.captures[row]), dataset.image_size))
        if not view_keys:
            return pixels
        # Seeded by content and on the CPU, a view is the same whichever run first computes it.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int.from_bytes(next(filter(None, view_keys))[:7]))
            return self.model.data_preprocessor.augment(pixels[None])[0]

    @torch.no_grad()
    def _encode(self, images: Tensor, wanted: np.ndarray) -> np.ndarray:
        images = self.model.data_preprocessor.normalize(images.to(self.model.device))
        return self.model.embed(images, torch.from_numpy(wanted)).cpu().numpy()


@HOOKS.register_module()
class StoredEmbeddingsHook(Hook):
    """Offers our loops loaders of stored embeddings in place of images.

    Args:
        views: Augmented views to keep of each training capture, beside the plain one.
        cache_dir: Defaults to ``MMDA_CACHE``, then ``~/.cache/mmda_plugin``.
    """

    def __init__(self, views: int = 0, cache_dir: str | None = None) -> None:
        self.views, self.folder = views, cache_folder(cache_dir)
        self._loaders: dict[tuple[DataLoader, str], DataLoader] = {}
        self._stores: dict[str, EmbeddingStore] = {}  # by precision; finding one digests the whole tower

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._loaders.clear()
        self._stores.clear()

    def loader_for(self, runner: Runner, loader: DataLoader, training: bool) -> DataLoader:
        """A loader of the same batches as ``loader``, embedded."""
        model = bare_model(runner)
        if not (isinstance(model, MMDAClassifier) and model.freeze_backbone and model.embeds_separately):
            raise MMDAError('StoredEmbeddingsHook needs an MMDAClassifier with freeze_backbone=True.')
        precision = _arithmetic(model)
        if precision not in self._stores:
            self._stores[precision] = EmbeddingStore(model, self.folder)
        if (loader, precision) not in self._loaders:
            dataset = _embedded(loader.dataset, self._stores[precision], self.views if training else 0)
            embedded = DataLoader(dataset, batch_sampler=loader.batch_sampler, collate_fn=loader.collate_fn)
            self._loaders[loader, precision] = self._loaders[embedded, precision] = embedded
        return self._loaders[loader, precision]


def _embedded(dataset: Any, store: EmbeddingStore, views: int) -> Any:
    """A copy of a dataset, or of a wrapper round several, that yields embeddings. The ranks share the work."""
    if not isinstance(dataset, MultimodalFASDataset):
        wrapper = copy.copy(dataset)
        if hasattr(dataset, 'datasets'):
            wrapper.datasets = [_embedded(part, store, views) for part in dataset.datasets]
        elif hasattr(dataset, 'dataset'):
            wrapper.dataset = _embedded(dataset.dataset, store, views)
        return wrapper
    if dataset.pipeline.transforms:
        raise MMDAError(
            'Stored embeddings skip the images, and so the pipeline. Augment with model.data_preprocessor.augments '
            'and default_hooks.embeddings.views.'
        )
    rank, world_size = get_dist_info()
    rows = range(rank, len(dataset), world_size)
    shares = all_gather_object(torch.stack([store.embed(dataset, rows, view) for view in range(1 + views)], dim=1))
    embeddings = torch.empty(len(dataset), *shares[0].shape[1:])
    for owner, share in enumerate(shares):
        embeddings[owner::world_size] = share
    return dataset.with_embeddings(embeddings)


def loader_to_use(runner: Runner, loader: DataLoader, training: bool = False) -> DataLoader:
    hook = find_hook(runner, StoredEmbeddingsHook)
    return loader if hook is None else hook.loader_for(runner, loader, training)
