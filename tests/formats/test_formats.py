"""Files of every released format still open. The checkpoint is a tiny model trained on synthetic faces."""

from pathlib import Path

import numpy as np
import pytest

from mmda_plugin import FASInferencer


def test_a_format_1_checkpoint_keeps_its_scores_and_thresholds():
    pixels = (np.arange(32 * 32 * 3).reshape(32, 32, 3) * 7 % 256).astype(np.uint8)
    captures = [dict(rgb=pixels, depth=pixels[::-1, :, 0], ir=pixels[:, ::-1, 1]), pixels]
    results = FASInferencer(Path(__file__).with_name('format_1.ckpt'))(captures)
    assert [result['score'] for result in results] == pytest.approx([0.418144, 0.449838], abs=1e-4)
    assert [result['threshold'] for result in results] == pytest.approx([0.455541, 0.46592], abs=1e-6)
