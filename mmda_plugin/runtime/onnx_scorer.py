"""Scoring with an ONNX export, and the metadata that makes it one of ours."""

import json
from typing import Any

import numpy as np

from ..decision.calibration import Calibration
from ..errors import MMDAError
from ..files import PathLike
from ..parallel import core_count
from .captures import Pixels

ONNX_FORMAT = 1
_CALIBRATION_KEYS = ('modalities', 'thresholds', 'precision', 'origin')  # the statistics are part of the graph


def import_onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise MMDAError('Scoring an export needs another package: pip install onnxruntime') from None
    return onnxruntime


def to_metadata(calibration: Calibration, image_size: int) -> dict[str, str]:
    plain = calibration.to_plain()
    stored = {key: json.dumps(plain[key]) for key in _CALIBRATION_KEYS}
    return {'format_version': str(ONNX_FORMAT), 'image_size': str(image_size)} | stored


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
        self.image_size = int(metadata['image_size'])
        stored = {key: json.loads(metadata[key]) for key in _CALIBRATION_KEYS if key in metadata}
        self.calibration = Calibration.from_plain(stored)

    def __call__(self, batch: Pixels) -> np.ndarray:
        scores = np.empty(len(batch.images), np.float32)
        for mask in np.unique(batch.present, axis=0):
            rows = (batch.present == mask).all(axis=1)
            images = batch.images[rows].transpose(1, 0, 3, 4, 2)  # (M, B, S, S, 3)
            inputs = {name: images[slot].copy() for slot, name in enumerate(self.calibration.modalities) if mask[slot]}
            scores[rows] = self.session.run(['score'], inputs)[0]
        return scores
