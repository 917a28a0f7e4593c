"""Reading a video file, which must be whole."""

import os
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

from PIL import Image

from ..errors import MMDAError
from ..files import PathLike
from .decoding import check_size

# Each frame's time in seconds, and a function that makes a capture of it. Most frames are passed over.
type Frames = Generator[tuple[float, Callable[[], dict[str, Any]]]]

_CONTAINERS = {'format_whitelist': 'mov,avi,matroska'}  # not playlists, which could lead to other files or hosts
_LONGEST_GAP = 0.25  # seconds between the last packet and the stated end


def _capture(frame: Any) -> dict[str, Any]:
    picture = Image.fromarray(frame.to_ndarray(format='rgb24'))
    return {'rgb': picture.rotate(frame.rotation, expand=True) if frame.rotation else picture}


def video_frames(path: PathLike, modalities: Sequence[str]) -> Frames:
    try:
        import av
    except ImportError:
        raise MMDAError('Reading video needs another package: pip install av') from None
    if 'rgb' not in modalities:
        raise MMDAError(f'{path} is a video, which holds only RGB.')
    if not os.path.getsize(path):
        raise MMDAError(f'{path} is truncated to nothing.')
    try:
        with open(path, 'rb') as file, av.open(file, 'r', container_options=_CONTAINERS) as container:
            stream = next(iter(container.streams.video), None)
            if not (stream and stream.codec_context and stream.codec_context.width):
                raise MMDAError('it is truncated, or holds no video')
            check_size(stream.codec_context.width, stream.codec_context.height)
            packets, end = 0, 0.0
            for packet in container.demux():
                if packet.is_corrupt:
                    raise MMDAError(f'it is truncated or damaged, after {end:.1f} s')
                if packet.pts is not None:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is stream:
                    packets += packet.size > 0
                    for frame in stream.decode(packet):
                        yield frame.time or 0.0, partial(_capture, frame)
            # Each kind of file states one of the two, and AVI counts frames that were dropped.
            stated = (container.duration or 0) / av.time_base
            if stream.frames and stream.average_rate:
                stated = stream.frames / float(stream.average_rate) if packets < stream.frames else 0
            if end < stated - _LONGEST_GAP:
                raise MMDAError(f'it is truncated: it ends after {end:.1f} s of {stated:.1f}')
    except av.FFmpegError as error:
        raise MMDAError(f'{path} is truncated, or is not a video: {error.strerror}.') from None
    except MMDAError as error:
        raise MMDAError(f'{path}: {error}.') from None
