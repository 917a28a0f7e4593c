"""Embeddings of a frozen backbone, computed once and kept on disk."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS
from torch import Tensor
from tqdm import tqdm

from ..datasets.dataset import MultimodalFASDataset
from ..errors import MMDAError
from ..models import MMDAClassifier
from ..parallel import in_threads
from ..runtime.images import read_capture
from .access import bare_model, fas_datasets

Keys = list[bytes | None]  # of a capture's modalities; None for a missing one

_RECIPE = 1  # raise it when reading or encoding an image changes
_BATCH = 16


def cache_folder(cache_dir: str | None = None) -> Path:
    return Path(cache_dir or os.environ.get('MMDA_CACHE') or '~/.cache/mmda_plugin').expanduser()


def fingerprint(model: MMDAClassifier) -> str:
    """A digest of everything between an image's pixels and its embedding."""
    digest = hashlib.sha256(repr((_RECIPE, model.backbone, model.uses_bf16())).encode())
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
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # they describe people's faces
        self.model, self.path = model, folder / f'{fingerprint(model)}.sqlite'

    def embed(self, dataset: MultimodalFASDataset, rows: Sequence[int], view: int = 0) -> Tensor:
        """Embeddings (len(rows), M, D), zero for a missing modality. Each ``view`` but 0 is an augmented one."""
        keys = list(in_threads(lambda row: self._keys(dataset, row, view), rows, 'Looking up embeddings'))
        tokens = np.zeros((len(rows), *self.model.blank.shape), np.float32)
        with self._open() as store:
            unknown = _fill(store, keys, tokens)
            pending = np.flatnonzero(unknown.any(axis=1))
            with tqdm(total=len(pending), desc='Embedding', unit='capture', disable=not len(pending)) as progress:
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
        except sqlite3.DatabaseError as error:
            raise MMDAError(f'{self.path}: {error}. It is only a cache, and is safe to delete.') from None

    def _keys(self, dataset: MultimodalFASDataset, row: int, view: int) -> Keys:
        slots = zip(dataset.files(dataset.captures[row]), dataset.modalities, self.model.image_sizes, strict=True)
        keys = [
            hashlib.sha256(f'{modality} {dataset.image_size} {size} '.encode() + file.read_bytes()).digest()
            if file
            else None
            for file, modality, size in slots
        ]
        if not view:
            return keys
        # A capture's modalities are augmented together, so each depends on them all.
        whole = repr((view, keys, self.model.data_preprocessor.augment_settings)).encode()
        return [key and hashlib.sha256(key + whole).digest() for key in keys]

    def _image(self, dataset: MultimodalFASDataset, row: int, view_keys: Keys) -> Tensor:
        pixels = torch.from_numpy(
            read_capture(dataset.files(dataset.captures[row]), dataset.modalities, dataset.image_size)
        )
        if not view_keys:
            return pixels
        # Seeded by content and on the CPU, a view is the same whichever run first computes it.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int.from_bytes(next(filter(None, view_keys))[:7]))
            return self.model.data_preprocessor.augment(pixels[None])[0]

    @torch.no_grad()
    def _encode(self, images: Tensor, wanted: np.ndarray) -> np.ndarray:
        images = self.model.data_preprocessor.normalize(images.to(self.model.blank.device))
        return self.model.embed(images, torch.from_numpy(wanted)).cpu().numpy()


@HOOKS.register_module()
class StoredEmbeddingsHook(Hook):
    """Has the datasets yield embeddings in place of images.

    Args:
        views: Augmented views to keep of each training capture, beside the plain one.
        cache_dir: Defaults to ``MMDA_CACHE``, then ``~/.cache/mmda_plugin``.
    """

    def __init__(self, views: int = 0, cache_dir: str | None = None) -> None:
        self.views, self.folder = views, cache_folder(cache_dir)
        self._attached: list[MultimodalFASDataset] = []

    def before_train(self, runner: Runner) -> None:
        self._attach(runner, runner.train_dataloader.dataset, self.views)

    def before_val(self, runner: Runner) -> None:
        self._attach(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Runner) -> None:
        self._attach(runner, runner.test_dataloader.dataset)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        for dataset in self._attached:
            dataset.embeddings = None

    def _attach(self, runner: Runner, source: object, views: int = 0) -> None:
        model = bare_model(runner)
        if not (model.freeze_backbone and model.embeds_separately):
            raise MMDAError('StoredEmbeddingsHook needs an MMDAClassifier with freeze_backbone=True.')
        for dataset in fas_datasets(source):
            if dataset.embeddings is None:
                rows = range(runner.rank, len(dataset), runner.world_size)
                store = EmbeddingStore(model, self.folder)
                shares = all_gather_object(
                    torch.stack([store.embed(dataset, rows, view) for view in range(1 + views)], dim=1)
                )
                dataset.embeddings = torch.empty(len(dataset), *shares[0].shape[1:])
                for rank, share in enumerate(shares):
                    dataset.embeddings[rank :: runner.world_size] = share
                self._attached.append(dataset)
