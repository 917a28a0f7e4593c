"""Finding the one face in a frame."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import MMDAError, Refusal
from ..files import PathLike
from .images import Box

# From an RGB frame, uint8 (H, W, 3), to each face's left, top, right and bottom.
type Detector = Callable[[np.ndarray], Iterable[Sequence[float]] | None]

SMALLEST_FACE = 40  # pixels across
_HUB_FILE = 'opencv/face_detection_yunet', 'face_detection_yunet_2023mar.onnx'
_DIGEST = '8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4'
_LONGEST_SIDE = 320  # a face at a door is large, and time grows with the pixels
_LEAST_CONFIDENCE = 0.7


def _download() -> Path:
    try:
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(*_HUB_FILE))
    except (ImportError, OSError) as error:
        raise MMDAError(
            f'Could not get {_HUB_FILE[1]} from the model hub, {_HUB_FILE[0]} ({type(error).__name__}). '
            'Download it yourself, and name it with --detector FILE, or detect=FILE.'
        ) from None
    if hashlib.sha256(path.read_bytes()).hexdigest() != _DIGEST:
        raise MMDAError(f'{path} is not the expected detector: its SHA-256 differs. Delete it, and try again.')
    return path


class YuNet:
    """OpenCV's face detector, with the published weights or those in ``path``."""

    def __init__(self, path: PathLike | None = None) -> None:
        try:
            import cv2
        except ImportError:
            raise MMDAError('Detecting faces needs another package: pip install opencv-python-headless') from None
        path = _download() if path is None else Path(path).expanduser()
        if not path.is_file():
            raise MMDAError(f'{path}: no such detector.')
        self._turn = threading.Lock()  # it holds the size of the frame in hand
        try:
            level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # it warns of its own defaults
            self._network = cv2.FaceDetectorYN.create(str(path), '', (_LONGEST_SIDE,) * 2, _LEAST_CONFIDENCE)
            cv2.utils.logging.setLogLevel(level)
            self(np.zeros((64, 64, 3), np.uint8))
        except cv2.error:
            raise MMDAError(f"{path} is not a YuNet model that OpenCV's FaceDetectorYN can run.") from None

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        import cv2

        height, width = frame.shape[:2]
        scale = min(1, _LONGEST_SIDE / max(width, height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        small = cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
        with self._turn:
            self._network.setInputSize(size)
            _, faces = self._network.detect(small)
        if faces is None:
            return np.empty((0, 4))
        return np.hstack([faces[:, :2], faces[:, :2] + faces[:, 2:4]]) / scale


def open_detector(choice: bool | PathLike | Detector | None) -> Detector | None:
    """None for no detection, True for YuNet, a file of YuNet's weights, or a detector of the caller's own."""
    if choice is None or isinstance(choice, bool):
        return YuNet() if choice else None
    return choice if callable(choice) else YuNet(choice)


def find_face(detector: Detector, frame: Image.Image) -> Box:
    """The box of the one face that is large enough to judge, in whole pixels."""
    found = detector(np.asarray(frame if frame.mode == 'RGB' else frame.convert('RGB')))
    boxes = np.array([] if found is None else list(found), float)
    if not len(boxes):
        raise Refusal('No face was found.', 'no_face')
    if boxes.shape[1:] != (4,) or not np.isfinite(boxes).all():
        raise MMDAError('A detector must return a list of boxes, each of left, top, right and bottom.')
    boxes = boxes.clip(0, np.tile(frame.size, 2)).round().astype(int)
    sizes = (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
    large = boxes[sizes >= SMALLEST_FACE]
    if not len(large):
        raise Refusal(f'The face is {sizes.max()} pixels across, and needs {SMALLEST_FACE}.', 'face_too_small')
    # Judging the largest would let a live person vouch for the photograph beside them.
    if len(large) > 1:
        raise Refusal(f'There are {len(large)} faces, and a verdict is for one.', 'several_faces')
    return tuple(large[0].tolist())
