"""From captures to verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..decision.subsets import subset_ids
from ..errors import MMDAError, require_choice
from ..files import PathLike
from .captures import Pixels, read_pixels, stack
from .checkpoints.loading import load_model
from .pictures import save_grid, strip
from .scorers import OnnxScorer, Scorer, TorchScorer

Result = dict[str, Any]


def _verdict(score: float, threshold: float, modalities: list[str]) -> Result:
    is_live = score >= threshold
    return dict(
        score=score,
        is_live=is_live,
        threshold=threshold,
        modalities=modalities,
        pred_label=int(is_live),
        pred_class='live' if is_live else 'spoof',
    )


def _failure(cause: object) -> Result:
    return dict(score=None, is_live=False, threshold=None, modalities=[], error=str(cause))


class FASInferencer:
    """Scores captures with a checkpoint or an ONNX export, which is all that it needs.

    >>> FASInferencer('best.pth')(dict(rgb='face.jpg', depth='depth.png', ir='ir.png'))[0]['is_live']

    Args:
        device: Defaults to the GPU if there is one. An export runs on the CPU.
        precision: ``fp32``, ``bf16`` or ``auto``. Defaults to the checkpoint's.
        config: Your config file, for a model with parts from outside this plugin.
    """

    def __init__(
        self, model: PathLike, device: str | None = None, precision: str | None = None, config: PathLike | None = None
    ) -> None:
        is_onnx = Path(model).suffix.lower() == '.onnx'
        self.scorer: Scorer = (
            OnnxScorer(model) if is_onnx else TorchScorer(load_model(model, device, precision, config))
        )
        self.modalities = self.scorer.modalities

    def __call__(
        self, inputs: Any, batch_size: int = 16, show_dir: PathLike | None = None, on_error: str = 'raise'
    ) -> list[Result]:
        """One result for each capture: ``score``, ``is_live``, ``threshold`` and ``modalities``.

        Args:
            inputs: A capture or a list of them. A capture maps modalities to paths, arrays or PIL images,
                and may have a face ``box`` (left, top, right, bottom). A lone image is RGB.
            show_dir: Save a picture of each capture and its verdict there.
            on_error: With ``report``, a bad capture gets an ``error`` and no score, and the rest are scored.
        """
        is_single = isinstance(inputs, Mapping | str | Path | np.ndarray | Image.Image) or not isinstance(
            inputs, Iterable
        )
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
                result = self._judge(next(scores), pixels) if isinstance(pixels, Pixels) else _failure(pixels)
                if 'error' in result and on_error == 'raise':
                    raise MMDAError(result['error'])
                if show_dir is not None and 'error' not in result and isinstance(pixels, Pixels):
                    result['picture'] = _draw(pixels, result, Path(show_dir, f'{number:06d}.png'))
                yield result

    @staticmethod
    def pool(results: Sequence[Result]) -> Result:
        """One verdict for the frames of one attempt: their mean score against their mean threshold.

        A bad frame fails the attempt, or covering a sensor would choose which frames count.
        """
        if failed := [result['error'] for result in results if 'error' in result]:
            return _failure(failed[0]) | {'frames': len(results)}
        if not results:
            raise MMDAError('An attempt needs at least one frame.')
        score, threshold = (float(np.mean([result[key] for result in results])) for key in ('score', 'threshold'))
        used = list(dict.fromkeys(name for result in results for name in result['modalities']))
        return _verdict(score, threshold, used) | {'frames': len(results)}

    def _read(self, capture: Any) -> Pixels | MMDAError:
        try:
            return read_pixels(capture, self.modalities, self.scorer.image_size)
        except MMDAError as error:
            return error

    def _judge(self, score: float, pixels: Pixels) -> Result:
        used = [name for name, present in zip(self.modalities, pixels.present, strict=True) if present]
        threshold = float(self.scorer.thresholds[subset_ids(pixels.present)])
        if not np.isfinite(threshold):
            return _failure(f'The model has no threshold for {"+".join(used)}; `mmda calibrate` can set one.')
        return _verdict(score, threshold, used) if np.isfinite(score) else _failure('The score is not finite.')


def _draw(pixels: Pixels, result: Result, path: Path) -> str:
    enlarged = max(1, 224 // pixels.images.shape[-1])
    images = pixels.images[pixels.present].repeat(enlarged, axis=2).repeat(enlarged, axis=3)
    caption = f'{result["pred_class"].upper()}  {result["score"]:.3f}, threshold {result["threshold"]:.3f}'
    save_grid([[strip(images, caption, 'darkgreen' if result['is_live'] else 'darkred')]], path)
    return str(path)
