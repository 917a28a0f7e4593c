"""Two tiny networks that tell whether an image shows a face. ``tools/face_check`` trains them, on drawings alone.

They are apart from the model because fine-tuning makes a tower forget what is not a face. So they serve any model.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

QUICK, CAREFUL = 'quick', 'careful'  # the second is wider, and takes over three times as long
SIZE = 48
STRIDES = (2, 2, 1, 2, 1, 1, 1)
FAINTEST = 2.0  # grey levels; keeps a flat image from being stretched into noise
WEIGHTS = Path(__file__).with_name('face_check.npz')


@cache
def _layers(network: str) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each convolution's windows, as numbers of places (H, W, K, K); its kernel (K K in, out); and its bias (out,)."""
    layers, side = [], SIZE
    with np.load(WEIGHTS) as stored:
        for number, stride in enumerate(STRIDES):
            kernel, bias = stored[f'{network}_kernel_{number}'].astype(np.float32), stored[f'{network}_bias_{number}']
            windows = sliding_window_view(np.arange(side**2).reshape(side, side), kernel.shape[:2])[::stride, ::stride]
            layers.append((windows.copy(), kernel.reshape(-1, len(bias)), bias))
            side = len(windows)
    return layers


def face_logits(grey: np.ndarray, network: str) -> np.ndarray:
    """The log odds (2,) that grey levels (SIZE, SIZE) show a face: as a picture, and as a depth map."""
    features = grey.astype(np.float32).reshape(-1, 1)
    features -= features.mean()
    features /= np.sqrt(np.vdot(features, features) / features.size) + np.float32(FAINTEST)
    for number, (windows, kernel, bias) in enumerate(_layers(network)):
        if number:
            np.maximum(features, 0, out=features)
        # Row by row, each product is too small for BLAS to wake its threads, which would then spin beside the model's.
        features = features.take(windows, axis=0).reshape(len(windows), -1, len(kernel)) @ kernel
        features = features.reshape(-1, len(bias))
        features += bias
    return features[0]
