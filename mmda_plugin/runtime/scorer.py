"""What the inferencer needs of a checkpoint or an export."""

from typing import Protocol

import numpy as np

from ..decision.calibration import Calibration
from .captures import Pixels


class Scorer(Protocol):
    calibration: Calibration
    image_size: int

    def __call__(self, batch: Pixels) -> np.ndarray:
        """The scores (B,) of a batch."""
