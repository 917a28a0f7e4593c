"""Video files, and RealSense recordings and cameras, as captures."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import MMDAError
from ..files import PathLike
from .images import Box
from .realsense import DEVICE, realsense_frames
from .video import video_frames

REALSENSE_SUFFIXES = ('.db3', '.bag')
RECORDING_SUFFIXES = ('.mp4', '.m4v', '.mov', '.avi', '.mkv', '.webm', *REALSENSE_SUFFIXES)
DEFAULT_FPS = 2.0


def is_device(source: Any) -> bool:
    return isinstance(source, str) and source.startswith(DEVICE)


def is_recording(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_device(source) or (is_path and os.fspath(source).lower().endswith(RECORDING_SUFFIXES))


@dataclass(frozen=True)
class Recording:
    """Iterating over it gives its frames as captures, one at a time.

    Args:
        source: A video file, a RealSense recording, or a camera: ``realsense:``, with its serial number if need be.
        modalities: Those to take, of the ones that it has. Depth and IR are aligned to colour.
        fps: The frames to take from each second.
        seconds: Stop after so long. A camera otherwise never stops.
        box: Of the face, in every frame.
    """

    source: PathLike
    modalities: Sequence[str] = ('rgb', 'depth', 'ir')
    fps: float = DEFAULT_FPS
    seconds: float | None = None
    box: Box | None = None

    def __post_init__(self) -> None:
        if not (0 < self.fps < math.inf and (self.seconds is None or self.seconds > 0)):
            raise MMDAError('fps and seconds must be positive numbers.')

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (capture for _, capture in self.timed())

    def timed(self) -> Iterator[tuple[float, dict[str, Any]]]:
        """Each capture after its time, in seconds from the first."""
        if not (is_device(self.source) or Path(self.source).is_file()):
            raise MMDAError(f'{self.source}: no such file.')
        is_realsense = is_device(self.source) or Path(self.source).suffix.lower() in REALSENSE_SUFFIXES
        start, taken = None, -1
        with closing((realsense_frames if is_realsense else video_frames)(self.source, self.modalities)) as frames:
            for time, convert in frames:
                start = time if start is None else start
                if time - start >= (self.seconds or math.inf):
                    return
                # A millisecond's grace, as files round their times.
                if (slot := math.floor((time - start + 1e-3) * self.fps)) != taken:
                    taken = slot
                    yield time - start, convert() | ({} if self.box is None else {'box': self.box})
        if start is None:
            raise MMDAError(f'{self.source} holds no frames.')
