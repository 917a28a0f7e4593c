"""Scoring with an ONNX export, and the metadata that makes it one of ours."""

import json
from typing import Any

import numpy as np

from ..decision.calibration import Calibration
from ..errors import MMDAError
from ..files import PathLike
from ..parallel import core_count
from .captures import Pixels, Reader
from .images import MAX_MARGIN

ONNX_FORMAT = 2  # format 1 has no crop_margin or guarded
_CALIBRATION_KEYS = ('modalities', 'thresholds', 'precision', 'origin')  # the statistics are part of the graph


def import_onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise MMDAError('Scoring an export needs another package: pip install onnxruntime') from None
    return onnxruntime


def to_metadata(calibration: Calibration, reader: Reader) -> dict[str, str]:
    plain = calibration.to_plain()
    stored = {key: plain[key] for key in _CALIBRATION_KEYS}
    stored.update(format_version=ONNX_FORMAT, image_size=reader.size, crop_margin=reader.margin, guarded=reader.guarded)
    return {key: json.dumps(value) for key, value in stored.items()}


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
        if metadata.get('format_version') not in ('1', '2'):
            raise MMDAError(f'{path} was not written by `mmda export`, or is from a newer release.')
        stored = {key: json.loads(metadata[key]) for key in _CALIBRATION_KEYS if key in metadata}
        self.calibration = Calibration.from_plain(stored)
        modalities, margin = self.calibration.modalities, float(metadata.get('crop_margin', 1))
        if not 1 <= margin <= MAX_MARGIN:
            raise MMDAError(f'{path} has a crop_margin of {margin}, outside 1 to {MAX_MARGIN}.')
        guarded = json.loads(metadata['guarded']) if 'guarded' in metadata else modalities
        self.reader = Reader(modalities, int(metadata['image_size']), margin, guarded)

    def __call__(self, batch: Pixels) -> np.ndarray:
        scores = np.empty(len(batch.images), np.float32)
        for mask in set(map(tuple, batch.present.tolist())):
            rows = (batch.present == mask).all(axis=1)
            images = batch.images[rows].transpose(1, 0, 3, 4, 2)  # (M, B, S, S, 3)
            inputs = {name: images[slot].copy() for slot, name in enumerate(self.calibration.modalities) if mask[slot]}
            scores[rows] = self.session.run(['score'], inputs)[0]
        return scores
