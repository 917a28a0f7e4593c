"""The registered dataset."""

import copy
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset, Compose
from mmpretrain.registry import DATASETS, TRANSFORMS
from mmpretrain.structures import DataSample

from ..errors import UNCLEAR_FACE, MMDAError
from ..parallel import core_count, in_threads
from ..runtime.guards import find_refusal
from ..runtime.images import Cuts, cut_capture, depth_form, to_pixels
from .captures import Capture, fingerprint
from .filters import filter_attacks, is_among
from .layout import MODALITIES, as_names, find_data_root, find_lists, is_synthetic
from .lists import read_lists
from .transforms import LoadCapture, transform_capture

READING_THREADS = 4


@DATASETS.register_module()
class MultimodalFASDataset(BaseDataset):
    """Labelled captures from lists. An item holds uint8 ``inputs`` (M, 3, S, S) and ``present`` (M,).

    Args:
        domains, split: Read ``lists/<domain>-<split>.txt`` for each domain.
        ann_file: Lists to read in their place, absolute or under the data root.
        data_root: Defaults to ``MMDA_DATA_ROOT``, then ``data``.
        missing: Modalities to leave out, as in Protocol 2.
        missing_share: Of the captures that lack them.
        attack_types, without_attack_types: Keep only attacks of these types, or all but these.
        crop_margin: The model's, by which a row's box is widened.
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
        crop_margin: float = 1,
        missing_share: float = 1,
        attack_types: Sequence[str] = (),
        without_attack_types: Sequence[str] = (),
    ) -> None:
        self.root = find_data_root(data_root)
        self.modalities, self.image_size, self.crop_margin = as_names(modalities), image_size, crop_margin
        self.missing, self.missing_share = as_names(missing), missing_share
        if not 0 < missing_share <= 1:
            raise MMDAError(f'missing_share must be above 0 and at most 1, not {missing_share}.')
        if not set(self.missing) < set(self.modalities):
            raise MMDAError(f'missing={self.missing} must be some, but not all, of {self.modalities}.')
        self.lists = find_lists(self.root, domains, split, ann_file)
        used = [name for name in self.modalities if name not in self.missing or missing_share < 1]
        listed = read_lists(self.lists, self.root, used, live_label, labelled=True)
        self.captures = filter_attacks(listed, attack_types, without_attack_types)
        self.is_synthetic = is_synthetic(self.root)
        self.embeddings: torch.Tensor | None = None
        self._guarded: Sequence[str] | None = None
        # Not the domains: the parts of a ConcatDataset must agree on these.
        metainfo = dict(modalities=self.modalities, image_size=image_size)
        # Built here, as MMEngine would look in the default scope, which only a Runner sets.
        steps = [TRANSFORMS.build(step) if isinstance(step, dict) else step for step in pipeline]
        steps = [step for step in steps if not isinstance(step, LoadCapture)]
        super().__init__(metainfo=metainfo, data_root=str(self.root), pipeline=steps, lazy_init=True)

    def full_init(self) -> None:
        """The lists are read already."""

    def with_embeddings(self, embeddings: torch.Tensor) -> MultimodalFASDataset:
        """The same captures, with ``embeddings`` (N, views, M, D) in place of their images."""
        embedded = copy.copy(self)
        embedded.embeddings = embeddings
        return embedded

    def apply_guards(self, guarded: Sequence[str]) -> None:
        """From now on, a sample that deployment would refuse has the reason as ``no_verdict``, or ``is_unclear``."""
        self._guarded = guarded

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
        if self.missing and is_among(capture, self.missing_share):
            others = {name: path for name, path in paths.items() if path and name not in self.missing}
            paths = others or paths  # a capture is never left with nothing
        return [self.root / paths[name] if paths.get(name) else None for name in self.modalities]

    def cuts(self, capture: Capture) -> Cuts:
        return cut_capture(self.files(capture), self.modalities, capture.box, self.crop_margin)

    def depth_forms(self) -> set[str]:
        """Going by each domain's first capture with depth."""
        firsts: dict[str, Capture] = {}
        for capture in self.captures if 'depth' in self.captures.modalities else ():
            if capture.domain not in firsts and self.files(capture)[self.modalities.index('depth')]:
                firsts[capture.domain] = capture
        return {depth_form(self.cuts(capture), self.modalities) for capture in firsts.values()}

    def get_data_info(self, idx: int) -> dict[str, Any]:
        capture = self.captures[idx]
        cuts = self.cuts(capture) if self.embeddings is None or self._guarded is not None else []
        inputs = torch.from_numpy(to_pixels(cuts, self.image_size)) if self.embeddings is None else self.embeddings[idx]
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
        if self._guarded is not None:
            refusal = find_refusal(cuts, self.modalities, self.crop_margin, self._guarded)
            reason = refusal.reason if refusal else ''
            is_unclear = reason == UNCLEAR_FACE
            facts.update(no_verdict='' if is_unclear else reason, is_unclear=is_unclear)
            facts.update(depth_form=depth_form(cuts, self.modalities))
        present = torch.tensor([file is not None for file in self.files(capture)])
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
        is_watched = type(self.pipeline) is not Compose  # MMPretrain's browse_dataset puts in one that records
        if is_watched:
            item['data_samples'].set_gt_label(item['data_samples'].label)
        if is_watched or self.pipeline.transforms:
            pixels = transform_capture(self.pipeline, item['inputs'].numpy(), item['present'].tolist())
            item['inputs'] = torch.from_numpy(pixels)
        return item

    def check_files(self, rows: Iterable[int]) -> np.ndarray:
        """Decode every file of these rows, to their fingerprints. An error names those lost or corrupt."""

        def inspect(row: int) -> int | str:
            try:
                first = next(filter(None, self.cuts(self.captures[row])))
            except MMDAError as error:
                return f'{self.captures[row].origin}: {error}'
            return fingerprint(to_pixels([first], self.image_size)[0])

        fingerprints, faults = [], []
        for found in in_threads(inspect, list(rows), 'Checking files'):
            if isinstance(found, int):
                fingerprints.append(found)
                continue
            faults.append(found)
            if len(faults) == 10:
                break
        if faults:
            raise MMDAError('\n  '.join(['Listed files cannot be read (`mmda check` finds them all):', *faults]))
        return np.array(fingerprints, np.int64)
