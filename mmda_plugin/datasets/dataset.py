"""The registered dataset."""

import copy
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset
from mmpretrain.registry import DATASETS
from mmpretrain.structures import DataSample

from ..errors import MMDAError
from ..parallel import core_count, in_threads
from ..runtime.images import read_capture, read_image
from .captures import Capture
from .layout import MODALITIES, as_names, find_data_root, find_lists, is_synthetic
from .lists import read_lists
from .transforms import transform_capture

READING_THREADS = 4


@DATASETS.register_module()
class MultimodalFASDataset(BaseDataset):
    """Labelled captures from lists. An item holds uint8 ``inputs`` (M, 3, S, S) and ``present`` (M,).

    Args:
        domains, split: Read ``lists/<domain>-<split>.txt`` for each domain.
        ann_file: Lists to read in their place, absolute or under the data root.
        data_root: Defaults to ``MMDA_DATA_ROOT``, then ``data``.
        missing: Modalities to leave out of every capture, as in Protocol 2.
        live_label: The number that means live in lists that do not declare it.
        pipeline: Transforms of one image, such as MMPretrain's, applied alike to each modality.
    """

    METAINFO = {'classes': ('spoof', 'live')}  # noqa: RUF012

    def __init__(
        self,
        domains: Sequence[str] = (),
        split: str = 'train',
        ann_file: str | Sequence[str] = (),
        data_root: str | None = None,
        modalities: Sequence[str] = MODALITIES,
        missing: Sequence[str] = (),
        image_size: int = 224,
        live_label: int | None = None,
        pipeline: Sequence[dict] = (),
    ) -> None:
        self.root = find_data_root(data_root)
        self.modalities, self.image_size = as_names(modalities), image_size
        self.missing = as_names(missing)
        if not set(self.missing) < set(self.modalities):
            raise MMDAError(f'missing={self.missing} must be some, but not all, of {self.modalities}.')
        lists = find_lists(self.root, domains, split, ann_file)
        used = [name for name in self.modalities if name not in self.missing]
        self.captures = read_lists(lists, self.root, used, live_label, labelled=True)
        self.is_synthetic = is_synthetic(self.root)
        self.embeddings: torch.Tensor | None = None
        # Not the domains: the parts of a ConcatDataset must agree on these.
        metainfo = dict(modalities=self.modalities, image_size=image_size)
        super().__init__(metainfo=metainfo, data_root=str(self.root), pipeline=list(pipeline), lazy_init=True)

    def full_init(self) -> None:
        """The lists are read already."""

    def with_embeddings(self, embeddings: torch.Tensor) -> 'MultimodalFASDataset':
        """The same captures, with ``embeddings`` (N, views, M, D) in place of their images."""
        embedded = copy.copy(self)
        embedded.embeddings = embeddings
        return embedded

    def __len__(self) -> int:
        return len(self.captures)

    def get_gt_labels(self) -> np.ndarray:
        return self.captures.labels

    def domain_names(self) -> list[str]:
        names = self.captures.domains
        return [names[number] for number in self.captures.domain_ids.tolist()]

    def get_cat_ids(self, idx: int) -> list[int]:
        return [self.captures[idx].label]

    def files(self, capture: Capture) -> list[Path | None]:
        """The capture's file for each modality, or None where it is missing."""
        paths = dict(zip(self.captures.modalities, capture.paths, strict=True))
        return [self.root / paths[name] if paths.get(name) else None for name in self.modalities]

    def get_data_info(self, idx: int) -> dict[str, Any]:
        capture = self.captures[idx]
        files = self.files(capture)
        if self.embeddings is None:
            inputs = torch.from_numpy(read_capture(files, self.modalities, self.image_size))
        else:
            inputs = self.embeddings[idx]
        # Plain values only: every tensor here would cost a shared-memory handle between processes.
        facts = dict(
            sample_idx=idx,
            img_path=capture.name,
            label=capture.label,
            domain=capture.domain,
            attack_type=capture.attack_type,
            video=capture.video,
            subject=capture.subject,
        )
        present = torch.tensor([file is not None for file in files])
        return dict(inputs=inputs, present=present, data_samples=DataSample(metainfo=facts))

    def __getitem__(self, idx: int) -> dict[str, Any]:
        return self._transform(self.get_data_info(idx))

    def __getitems__(self, rows: list[int]) -> list[dict[str, Any]]:
        """A loader's whole batch. Decoders release the GIL; transforms run in turn, to keep their random order."""
        if self.embeddings is not None or core_count() == 1:
            return [self[row] for row in rows]
        with ThreadPoolExecutor(min(READING_THREADS, core_count())) as pool:
            return [self._transform(item) for item in pool.map(self.get_data_info, rows)]

    def _transform(self, item: dict[str, Any]) -> dict[str, Any]:
        if self.pipeline.transforms:
            pixels = transform_capture(self.pipeline, item['inputs'].numpy(), item['present'].tolist())
            item['inputs'] = torch.from_numpy(pixels)
        return item

    def check_files(self, rows: Iterable[int]) -> None:
        """Decode every file of these rows, and raise an error that names those lost or corrupt."""

        def faults_of(row: int) -> list[str]:
            capture, faults = self.captures[row], []
            for file, modality in zip(self.files(capture), self.modalities, strict=True):
                try:
                    if file:
                        read_image(file, modality)
                except MMDAError as error:
                    faults.append(f'{capture.origin}: {error}')
            return faults

        found: list[str] = []
        for faults in in_threads(faults_of, list(rows), 'Checking files'):
            found += faults
            if len(found) >= 10:
                break
        if found:
            raise MMDAError('\n  '.join(['Listed files cannot be read (`mmda check` finds them all):', *found]))
