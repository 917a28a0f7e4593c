"""From captures to verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..decision import verdicts
from ..decision.verdicts import Result
from ..errors import MMDAError, require_choice
from ..files import PathLike
from .captures import Pixels, read_pixels, stack
from .onnx_scorer import OnnxScorer
from .pictures import save_grid, strip
from .scorer import Scorer

_ONE_CAPTURE = Mapping | str | Path | bytes | bytearray | memoryview | np.ndarray | Image.Image


def _open(path: PathLike, device: str | None, precision: str | None, config: PathLike | None) -> Scorer:
    if Path(path).suffix.lower() == '.onnx':
        return OnnxScorer(path)
    try:
        from .checkpoints.loading import load_model
        from .checkpoints.scorer import CheckpointScorer
    except ModuleNotFoundError as error:
        raise MMDAError(f'{path} needs the full installation, which has {error.name}. An export does not.') from None
    return CheckpointScorer(load_model(path, device, precision, config))


class FASInferencer:
    """Scores captures with a checkpoint or an ONNX export, which is all that it needs.

    >>> FASInferencer('best.pth')(dict(rgb='face.jpg', depth='depth.png', ir='ir.png'))[0]['is_live']

    Args:
        device: Defaults to the GPU if there is one. An export runs on the CPU.
        precision: ``fp32``, ``bf16`` or ``fp16``. Defaults to that of the thresholds, if the hardware has it.
        config: Your config file, for a model with parts from outside this plugin.
        require: Modalities that no capture may leave out.
        channel_order: Of colour arrays: ``rgb``, or ``bgr`` as OpenCV gives them. Files say their own.
    """

    def __init__(
        self,
        model: PathLike,
        device: str | None = None,
        precision: str | None = None,
        config: PathLike | None = None,
        require: str | Sequence[str] = (),
        channel_order: str = 'rgb',
    ) -> None:
        self.channel_order = require_choice('channel_order', channel_order, ('rgb', 'bgr'))
        self.scorer = _open(model, device, precision, config)
        self.calibration = self.scorer.calibration
        self.modalities = self.calibration.modalities
        names = [require] if isinstance(require, str) else require
        self.require = [require_choice('require', name, self.modalities) for name in names]

    def __call__(
        self, inputs: Any, batch_size: int = 16, show_dir: PathLike | None = None, on_error: str = 'raise'
    ) -> list[Result]:
        """One result for each capture: ``score``, ``is_live``, ``threshold`` and ``modalities``.

        Args:
            inputs: A capture or a list of them. A capture maps modalities to paths, files' bytes, arrays or PIL
                images, and may have a face ``box`` (left, top, right, bottom). A lone image is RGB.
            show_dir: Save a picture of each capture and its verdict there.
            on_error: With ``report``, a bad capture gets an ``error`` and no score, and the rest are scored.
        """
        is_single = isinstance(inputs, _ONE_CAPTURE) or not isinstance(inputs, Iterable)
        return list(self.stream([inputs] if is_single else inputs, batch_size, show_dir, on_error))

    def stream(
        self, captures: Iterable[Any], batch_size: int = 16, show_dir: PathLike | None = None, on_error: str = 'raise'
    ) -> Iterator[Result]:
        """The same results as they come, holding one batch at a time."""
        require_choice('on_error', on_error, ('raise', 'report'))
        if batch_size < 1:
            raise MMDAError('batch_size must be at least 1.')
        remaining, numbers = iter(captures), count()
        while batch := [self._read(capture) for capture in islice(remaining, batch_size)]:
            readable = [pixels for pixels in batch if isinstance(pixels, Pixels)]
            scores = iter(self.scorer(stack(readable)).tolist() if readable else ())
            for pixels, number in zip(batch, numbers, strict=False):
                if isinstance(pixels, Pixels):
                    result = verdicts.judge(next(scores), pixels.present, self.calibration)
                else:
                    result = verdicts.failure(pixels)
                if 'error' in result and on_error == 'raise':
                    raise MMDAError(result['error'])
                if show_dir is not None and 'error' not in result and isinstance(pixels, Pixels):
                    result['picture'] = _draw(pixels, result, Path(show_dir, f'{number:06d}.png'))
                yield result

    pool = staticmethod(verdicts.pool)

    def _read(self, capture: Any) -> Pixels | MMDAError:
        try:
            return read_pixels(
                capture, self.modalities, self.scorer.image_size, self.require, self.channel_order == 'bgr'
            )
        except MMDAError as error:
            return error


def _draw(pixels: Pixels, result: Result, path: Path) -> str:
    enlarged = max(1, 224 // pixels.images.shape[-1])
    images = pixels.images[pixels.present].repeat(enlarged, axis=2).repeat(enlarged, axis=3)
    caption = f'{result["pred_class"].upper()}  {result["score"]:.3f}, threshold {result["threshold"]:.3f}'
    save_grid([[strip(images, caption, 'darkgreen' if result['is_live'] else 'darkred')]], path)
    return str(path)
