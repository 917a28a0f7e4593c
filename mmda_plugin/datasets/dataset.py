"""The registered dataset."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset
from mmpretrain.registry import DATASETS
from mmpretrain.structures import DataSample

from ..errors import MMDAError
from ..parallel import in_threads
from ..runtime.images import read_capture, read_image
from .captures import Capture
from .layout import MODALITIES, as_names, find_data_root, find_lists, is_synthetic
from .lists import read_lists


@DATASETS.register_module()
class MultimodalFASDataset(BaseDataset):
    """Labelled captures from lists. An item holds uint8 ``inputs`` (M, 3, S, S) and ``present`` (M,).

    Args:
        domains, split: Read ``lists/<domain>-<split>.txt`` for each domain.
        ann_file: Lists to read in their place, absolute or under the data root.
        data_root: Defaults to ``MMDA_DATA_ROOT``, then ``data``.
        missing: Modalities to leave out of every capture, as in Protocol 2.
        live_label: The number that means live in lists that do not declare it.
        pipeline: Transforms applied to each item in the loader.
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
        self.domain_ids = self.captures.domain_ids
        self.embeddings: torch.Tensor | None = None  # (N, views, M, D); stands in for the images once it is set
        metainfo = dict(
            modalities=self.modalities,
            image_size=image_size,
            domains=self.captures.domains,
            synthetic=is_synthetic(self.root),
        )
        super().__init__(metainfo=metainfo, data_root=str(self.root), pipeline=list(pipeline), lazy_init=True)
        self._fully_initialized = True

    def __len__(self) -> int:
        return len(self.captures)

    def get_gt_labels(self) -> np.ndarray:
        return self.captures.labels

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
            domain_id=int(self.domain_ids[idx]),
            attack_type=capture.attack_type,
            video=capture.video,
            subject=capture.subject,
        )
        present = torch.tensor([file is not None for file in files])
        return dict(inputs=inputs, present=present, data_samples=DataSample(metainfo=facts))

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
