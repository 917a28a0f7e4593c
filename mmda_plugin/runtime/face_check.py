"""A tiny network that tells whether an image shows a face. ``tools/face_check`` trains it, on drawings alone.

It is apart from the model because fine-tuning makes a tower forget what is not a face. So it serves any model.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIZE = 48
STRIDES = (2, 2, 1, 2, 1, 1, 1)
FAINTEST = 2.0  # grey levels; keeps a flat image from being stretched into noise
WEIGHTS = Path(__file__).with_name('face_check.npz')


@cache
def _layers() -> list[tuple[np.ndarray, np.ndarray]]:
    """Each convolution's kernel (K, K, in, out) and bias (out,)."""
    with np.load(WEIGHTS) as stored:
        return [(stored[f'kernel_{n}'].astype(np.float32), stored[f'bias_{n}']) for n in range(len(STRIDES))]


def face_logits(grey: np.ndarray) -> np.ndarray:
    """The log odds (2,) that grey levels (SIZE, SIZE) show a face: as a picture, and as a depth map."""
    features = grey.astype(np.float32)[..., None]
    features = (features - features.mean()) / (features.std() + np.float32(FAINTEST))
    for number, ((kernel, bias), stride) in enumerate(zip(_layers(), STRIDES, strict=True)):
        if number:
            features = np.maximum(features, 0)
        windows = sliding_window_view(features, kernel.shape[:3])[::stride, ::stride]
        # Row by row, each product is too small for BLAS to wake its threads, which would then spin beside the model's.
        features = windows.reshape(*windows.shape[:2], -1) @ kernel.reshape(-1, len(bias)) + bias
    return features[0, 0]
