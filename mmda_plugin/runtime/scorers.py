"""The two runtimes behind the inferencer. Both map a batch of pixels to scores."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch
from tqdm import tqdm

from ..decision.subsets import subset_names
from ..engine.calibration import Embedded
from ..errors import MMDAError
from ..files import PathLike
from ..parallel import core_count
from .captures import CaptureSet, Pixels, read_pixels, stack
from .checkpoints.loading import Loaded

ONNX_FORMAT = 1


class Scorer(Protocol):
    modalities: tuple[str, ...]
    image_size: int
    thresholds: np.ndarray  # by subset of modalities; NaN where there is none

    def __call__(self, batch: Pixels) -> np.ndarray: ...


class TorchScorer:
    def __init__(self, loaded: Loaded) -> None:
        self.model, self.image_size = loaded.model, loaded.image_size
        self.modalities = self.model.modalities
        self.thresholds = self.model.thresholds.cpu().numpy()
        if self.model.neck is not None:
            self.model.neck.pair_at_test = False  # a verdict never depends on other captures

    @torch.no_grad()
    def embed(self, batch: Pixels) -> torch.Tensor:
        images = torch.from_numpy(batch.images).to(self.model.blank.device)
        return self.model.embed(self.model.data_preprocessor.normalize(images), torch.from_numpy(batch.present))

    @torch.no_grad()
    def score(self, tokens: torch.Tensor, present: np.ndarray) -> np.ndarray:
        mask = torch.from_numpy(present)
        return self.model.score(self.model.embed(tokens, mask), mask).cpu().numpy()

    def __call__(self, batch: Pixels) -> np.ndarray:
        return self.score(self.embed(batch), batch.present)

    def embed_set(self, captures: CaptureSet) -> Embedded:
        tokens, present = [], []
        for batch in read_batches(captures, self):
            tokens.append(self.embed(batch))
            present.append(torch.from_numpy(batch.present))
        labels, domains = captures.rows.labels, captures.rows.domain_ids
        return Embedded(torch.cat(tokens), torch.cat(present), torch.from_numpy(labels), torch.from_numpy(domains))


def read_batches(captures: CaptureSet, scorer: Scorer, size: int = 8) -> Iterable[Pixels]:
    stream = iter(tqdm(captures, unit='capture', delay=2))
    while batch := [read_pixels(capture, scorer.modalities, scorer.image_size) for capture in islice(stream, size)]:
        yield stack(batch)


def import_onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise MMDAError('ONNX needs more packages: pip install onnx onnxruntime onnxscript') from None
    return onnxruntime


class OnnxScorer:
    def __init__(self, path: PathLike) -> None:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = core_count(), 3
        try:
            self.session = runtime.InferenceSession(str(path), options, providers=['CPUExecutionProvider'])
        except Exception as error:  # its exceptions share no other base
            raise MMDAError(f'{path} is not a readable ONNX file: {error}') from None
        metadata = self.session.get_modelmeta().custom_metadata_map
        if metadata.get('format_version') != str(ONNX_FORMAT):
            raise MMDAError(f'{path} was not written by `mmda export`, or is from a newer release.')
        self.modalities = tuple(json.loads(metadata['modalities']))
        self.image_size = int(metadata['image_size'])
        thresholds = json.loads(metadata['thresholds'])
        self.thresholds = np.array([thresholds.get(name, np.nan) for name in subset_names(self.modalities)])

    def __call__(self, batch: Pixels) -> np.ndarray:
        scores = np.empty(len(batch.images), np.float32)
        for mask in np.unique(batch.present, axis=0):
            rows = (batch.present == mask).all(axis=1)
            images = batch.images[rows].transpose(1, 0, 3, 4, 2)  # (M, B, S, S, 3)
            inputs = {name: images[slot].copy() for slot, name in enumerate(self.modalities) if mask[slot]}
            scores[rows] = self.session.run(['score'], inputs)[0]
        return scores
