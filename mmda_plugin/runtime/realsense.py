"""Reading a RealSense recording or camera, with depth and IR as the colour camera would see them."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from ..errors import MMDAError
from ..files import PathLike
from .video import Frames

DEVICE = 'realsense:'
_STREAMS = {'rgb': 'color', 'depth': 'depth', 'ir': 'infrared'}
_LONGEST_SILENCE = 500  # milliseconds of colour without the other streams
_PATIENCE = 5000  # milliseconds without a frame


def _import() -> Any:
    try:
        import pyrealsense2
    except ImportError as error:
        raise MMDAError(f'RealSense needs `pip install pyrealsense2`, and libusb-1.0-0 on Linux: {error}') from None
    return pyrealsense2


def infrared_in_colour(infrared: np.ndarray, distance: np.ndarray, colour: Any, own: Any, pose: Any) -> np.ndarray:
    """The library aligns only depth. This looks up each colour pixel (H, W) in the IR image, by its ``distance``.

    ``colour`` and ``own`` are the two cameras' intrinsics, and ``pose`` leads from the first to the second.
    """
    import cv2

    is_hole = (distance == 0).astype(np.uint8)
    if is_hole.all():  # a screen can return no depth, and then all is taken to be a metre away
        distance = np.ones_like(distance)
    elif is_hole.any():  # a hole takes the nearest reading
        _, nearest = cv2.distanceTransformWithLabels(is_hole, cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL)
        distance = distance[is_hole == 0][nearest - 1]
    across = (np.arange(colour.width, dtype=np.float32) - colour.ppx) / colour.fx
    down = (np.arange(colour.height, dtype=np.float32)[:, None] - colour.ppy) / colour.fy
    turn, shift = pose.rotation, pose.translation  # the matrix is stored by columns
    x, y, z = ((turn[n] * across + turn[n + 3] * down + turn[n + 6]) * distance + shift[n] for n in range(3))
    return cv2.remap(infrared, own.fx * x / z + own.ppx, own.fy * y / z + own.ppy, cv2.INTER_LINEAR)


def _capture(frames: Any, modalities: Sequence[str], aligner: Any) -> dict[str, Any]:
    """A stream that has stopped gives None."""
    colour, depth, infrared = frames.get_color_frame(), frames.get_depth_frame(), frames.get_infrared_frame()
    if (order := colour.profile.format().name) not in ('rgb8', 'bgr8', 'rgba8', 'bgra8'):
        raise MMDAError(f'The colour stream is {order}. Record it as RGB8.')
    pixels = np.array(colour.get_data())
    images: dict[str, Any] = {'rgb': Image.fromarray(pixels[..., :3] if order[0] == 'r' else pixels[..., 2::-1])}
    if depth and set(modalities) != {'rgb'}:
        images['depth'] = np.array(aligner.process(frames).get_depth_frame().get_data())
        if 'ir' in modalities and infrared:
            views = [frame.profile.as_video_stream_profile() for frame in (colour, infrared)]
            cameras = *[view.get_intrinsics() for view in views], views[0].get_extrinsics_to(views[1])
            metres = images['depth'] * np.float32(depth.get_units())
            images['ir'] = infrared_in_colour(np.asarray(infrared.get_data()), metres, *cameras)
    return {name: images.get(name) for name in modalities}


def _open(rs: Any, context: Any, source: str) -> Any:
    if not source.startswith(DEVICE):
        playback = context.load_device(source)
        playback.set_real_time(False)  # or frames are dropped while we work
        playback.pause()
        return playback
    serial = source.removeprefix(DEVICE)
    for device in context.query_devices():
        if serial in ('', device.get_info(rs.camera_info.serial_number)):
            return device
    raise MMDAError(f'No RealSense camera{f" with the serial number {serial}" if serial else ""} is connected.')


def _profiles(sensor: Any, is_playback: bool) -> list[Any]:
    """What was recorded, or a camera's defaults. IR is the first imager's, whose view is depth's."""

    def shape(profile: Any) -> tuple[int, int, int]:
        return profile.as_video_stream_profile().width(), profile.as_video_stream_profile().height(), profile.fps()

    chosen: dict[str, Any] = {}
    offered = sorted(sensor.get_stream_profiles(), key=lambda profile: profile.stream_index())
    for profile in offered:
        if (kind := profile.stream_type().name) in ('color', 'depth') and (is_playback or profile.is_default()):
            chosen.setdefault(kind, profile)
    for profile in offered:
        is_infrared = profile.stream_type().name == 'infrared' and 'depth' in chosen
        if is_infrared and (is_playback or (profile.format().name, shape(profile)) == ('y8', shape(chosen['depth']))):
            chosen.setdefault('infrared', profile)
    return list(chosen.values())


def _framesets(rs: Any, device: Any, syncer: Any) -> Iterator[Any]:
    waited = 0
    while waited < _PATIENCE:
        has_come, frames = syncer.try_wait_for_frames(100)
        waited = 0 if has_come else waited + 100
        if has_come:
            yield frames
        elif device.is_playback() and device.as_playback().current_status() == rs.playback_status.stopped:
            return
    raise RuntimeError('it has stopped giving frames')


def _stop(sensors: list[Any], syncer: Any) -> None:
    """A recording that is left early waits for its next frames to be taken, and cannot stop until they are."""
    stopped = threading.Event()

    def drain() -> None:
        while not stopped.is_set():
            syncer.try_wait_for_frames(10)

    drainer = threading.Thread(target=drain, daemon=True)
    drainer.start()
    try:
        for sensor in sensors:
            sensor.stop()
        for sensor in sensors:
            sensor.close()
    finally:
        stopped.set()
        drainer.join()


def _frames(rs: Any, source: str, modalities: Sequence[str], stack: ExitStack) -> Frames:
    context, syncer, aligner = rs.context(), rs.syncer(), rs.align(rs.stream.color)
    device, streams = _open(rs, context, source), set()
    started: list[Any] = []
    stack.callback(_stop, started, syncer)
    for sensor in device.query_sensors():
        if profiles := _profiles(sensor, device.is_playback()):
            streams |= {profile.stream_type().name for profile in profiles}
            sensor.open(profiles)
            sensor.start(syncer)
            started.append(sensor)
    if 'color' not in streams:
        raise MMDAError(f'{source} has no colour stream to align to.')
    wanted = [name for name in modalities if _STREAMS.get(name) in streams]
    needed = {_STREAMS[name] for name in wanted} | ({'depth'} if 'ir' in wanted else set())
    if device.is_playback():
        # It returns only once the first frames are taken from it.
        threading.Thread(target=device.as_playback().resume, daemon=True).start()
    whole_at = None
    for frames in _framesets(rs, device, syncer):
        if colour := frames.get_color_frame():
            is_whole = needed <= {frame.profile.stream_type().name for frame in frames}
            if is_whole or whole_at is None:
                whole_at = colour.timestamp
            # Streams start apart and drop a frame now and then. Only a longer silence is a failure.
            if is_whole or colour.timestamp - whole_at > _LONGEST_SILENCE:
                yield colour.timestamp / 1000, partial(_capture, frames, wanted, aligner)


def realsense_frames(source: PathLike, modalities: Sequence[str]) -> Frames:
    rs, source = _import(), os.fspath(source)
    try:
        with ExitStack() as stack:
            yield from _frames(rs, source, modalities, stack)
    except RuntimeError as error:
        cause = 'cannot be read' if source.startswith(DEVICE) else 'is truncated, or is not a RealSense recording'
        raise MMDAError(f'{source} {cause}: {error}') from None
