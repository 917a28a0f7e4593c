"""From captures to verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..decision import verdicts
from ..decision.verdicts import Result
from ..errors import MMDAError, Refusal, choose_names, require_choice
from ..files import PathLike
from .captures import Pixels, Reading, stack
from .detection import Detector, open_detector
from .onnx_scorer import OnnxScorer
from .pictures import free_names, save_verdict
from .recordings import Recording, is_device, is_recording
from .scorer import Scorer

_ONE_INPUT = Mapping | str | Path | bytes | bytearray | memoryview | np.ndarray | Image.Image | Recording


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
        detect: Find the face of a capture that has no box. True uses YuNet; or give a file of its weights, or a
            function from an RGB array to a list of boxes.
        guarded: The modalities that must show a face. Defaults to the model's setting, which is all of them.
    """

    def __init__(
        self,
        model: PathLike,
        device: str | None = None,
        precision: str | None = None,
        config: PathLike | None = None,
        require: str | Sequence[str] = (),
        channel_order: str = 'rgb',
        detect: bool | PathLike | Detector = False,
        guarded: str | Sequence[str] | None = None,
    ) -> None:
        is_bgr = require_choice('channel_order', channel_order, ('rgb', 'bgr')) == 'bgr'
        detector = open_detector(detect)
        self.scorer = _open(model, device, precision, config)
        self.calibration = self.scorer.calibration
        self.modalities = self.calibration.modalities
        self.reader = replace(
            self.scorer.reader,
            guarded=self.scorer.reader.guarded
            if guarded is None
            else choose_names('guarded', guarded, self.modalities),
            require=choose_names('require', require, self.modalities),
            bgr=is_bgr,
            detector=detector,
        )

    def __call__(
        self, inputs: Any, batch_size: int = 16, show_dir: PathLike | None = None, on_error: str = 'raise'
    ) -> list[Result]:
        """One result for each input: ``score``, ``is_live``, ``threshold``, ``modalities`` and any ``box``.

        What is not one face has no score, is not live, and has an ``error`` and its ``reason``.

        Args:
            inputs: A capture or a recording, or a list of them. A capture maps modalities to paths, files' bytes,
                arrays or PIL images, and may have a face ``box`` (left, top, right, bottom). A lone image is RGB.
            show_dir: Save a picture of each capture and its verdict there.
            on_error: With ``report``, bad input and a failed sensor also give such a result, in place of raising.
        """
        is_single = isinstance(inputs, _ONE_INPUT) or not isinstance(inputs, Iterable)
        return list(self.stream([inputs] if is_single else inputs, batch_size, show_dir, on_error))

    def stream(
        self, captures: Iterable[Any], batch_size: int = 16, show_dir: PathLike | None = None, on_error: str = 'raise'
    ) -> Iterator[Result]:
        """The same results as they come, holding one batch at a time. A lone ``Recording`` gives one for each frame."""
        require_choice('on_error', on_error, ('raise', 'report'))
        if batch_size < 1:
            raise MMDAError('batch_size must be at least 1.')
        if isinstance(captures, Recording):
            captures = self._fitted(captures)
        pictures = None if show_dir is None else free_names(show_dir)
        for are_recordings, run in groupby(captures, lambda one: isinstance(one, Recording) or is_recording(one)):
            if are_recordings:
                results: Iterable[Result] = (self._attempt(source, batch_size, pictures) for source in run)
            else:
                results = self._judge(run, batch_size, pictures)
            for result in results:
                if on_error == 'raise' and 'error' in result and result['reason'] not in verdicts.EVERYDAY_REASONS:
                    raise Refusal(result['error'], result['reason'])
                yield result

    pool = staticmethod(verdicts.pool)

    def _fitted(self, recording: Recording) -> Recording:
        return replace(recording, modalities=[name for name in self.modalities if name in recording.modalities])

    def _attempt(self, source: Any, batch_size: int, pictures: Iterator[Path] | None) -> Result:
        recording = self._fitted(source if isinstance(source, Recording) else Recording(source))
        if is_device(recording.source) and recording.seconds is None:
            return verdicts.failure('An attempt at a camera needs an end: give Recording(..., seconds=2).')
        try:
            return verdicts.pool(list(self._judge(iter(recording), batch_size, pictures)))
        except MMDAError as error:
            return verdicts.failure(error)

    def _judge(self, captures: Iterator[Any], batch_size: int, pictures: Iterator[Path] | None) -> Iterator[Result]:
        read = replace(self.reader, keeps_frames=pictures is not None)
        while batch := [read(capture) for capture in islice(captures, batch_size)]:
            for reading, result in zip(batch, self._verdicts(batch), strict=True):
                if reading.box is not None:
                    result['box'] = reading.box
                if pictures is not None and (reading.pixels or reading.frame):
                    result['picture'] = str(next(pictures))
                    save_verdict(reading, result, result['picture'])
                yield result

    def _verdicts(self, batch: list[Reading]) -> list[Result]:
        results = [verdicts.failure(reading.fault) for reading in batch]
        sound = {row: one.pixels for row, one in enumerate(batch) if one.pixels and not one.fault}
        doubted = {}
        for row, result in self._score(sound):
            results[row] = result
            others = self.calibration.without_doubted(sound[row].present, batch[row].depth_form)
            if others is not None and not others.any():
                advice = f'The thresholds were not set on {batch[row].depth_form} depth; `mmda calibrate` does that.'
                results[row] = verdicts.failure(advice, verdicts.OTHER_DEPTH)
            elif result['is_live'] and batch[row].doubt:
                results[row] = verdicts.failure(batch[row].doubt)
            elif others is not None and result['is_live']:
                doubted[row] = Pixels(sound[row].images * others[:, None, None, None], others)
        for row, result in self._score(doubted):
            if not result['is_live']:
                results[row] = result
        return results

    def _score(self, captures: dict[int, Pixels]) -> Iterator[tuple[int, Result]]:
        scores = self.scorer(stack(list(captures.values()))).tolist() if captures else []
        for (row, pixels), score in zip(captures.items(), scores, strict=True):
            yield row, verdicts.judge(score, pixels.present, self.calibration)
