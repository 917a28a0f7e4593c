"""What the inferencer needs of a checkpoint or an export."""

from typing import Protocol

import numpy as np

from ..decision.calibration import Calibration
from .captures import Pixels, Reader


class Scorer(Protocol):
    calibration: Calibration
    reader: Reader

    def __call__(self, batch: Pixels) -> np.ndarray:
        """The scores (B,) of a batch."""
