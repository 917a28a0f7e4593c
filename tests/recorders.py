"""Making video files and RealSense recordings, with no hardware."""

import time
from pathlib import Path

import av
import numpy as np

FOCAL, BASELINE = 200, 0.05  # pixels, and metres between the depth and the colour camera


def write_video(path, frames, fps=10, rotation=0, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), 'w', options=options) as container:
        stream = container.add_stream('libvpx-vp9' if str(path).endswith('webm') else 'mpeg4', fps)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.bit_rate = 2_000_000
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format='rgb24')))
        container.mux(stream.encode())
    return Path(path)


class SoftwareCamera:
    """Its depth and IR see from one place, and its colour from ``baseline`` to their left."""

    def __init__(self, rs, height, width, baseline=BASELINE):
        self.rs, self.size, self.device = rs, (height, width), rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, '7')
        stereo, colour = self.device.add_sensor('Stereo'), self.device.add_sensor('Colour')
        stereo.add_read_only_option(rs.option.depth_units, 0.001)
        self.streams = {
            'depth': (stereo, self._stream(stereo, rs.stream.depth, 0, rs.format.z16, 2)),
            'ir': (stereo, self._stream(stereo, rs.stream.infrared, 1, rs.format.y8, 1)),
            'rgb': (colour, self._stream(colour, rs.stream.color, 0, rs.format.bgr8, 3)),
        }
        for name, shift in (('ir', 0), ('rgb', baseline)):
            pose = rs.extrinsics()
            pose.rotation, pose.translation = np.eye(3).ravel().tolist(), [shift, 0, 0]
            self.streams['depth'][1].register_extrinsics_to(self.streams[name][1], pose)

    def _stream(self, sensor, kind, index, layout, depth):
        lens, stream = self.rs.intrinsics(), self.rs.video_stream()
        lens.height, lens.width = stream.height, stream.width = self.size
        lens.ppx, lens.ppy, lens.fx, lens.fy = lens.width / 2, lens.height / 2, FOCAL, FOCAL
        stream.type, stream.index, stream.uid, stream.fmt, stream.bpp = kind, index, depth, layout, depth
        stream.fps, stream.intrinsics = 30, lens
        return sensor.add_video_stream(stream, True)

    def show(self, number, capture):
        for name, pixels in capture.items():
            pixels = np.ascontiguousarray(pixels[..., ::-1] if name == 'rgb' else pixels)
            sensor, profile = self.streams[name]
            frame = self.rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = pixels, pixels.strides[0], pixels.strides[1]
            frame.timestamp, frame.frame_number, frame.depth_units = number * 1000 / 30, number + 1, 0.001
            frame.domain, frame.profile = self.rs.timestamp_domain.hardware_clock, profile.as_video_stream_profile()
            sensor.on_video_frame(frame)


def write_realsense(rs, path, captures, baseline=BASELINE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    camera = SoftwareCamera(rs, *captures[0]['depth'].shape, baseline)
    recorder = rs.recorder(str(path), camera.device)
    sensors = recorder.query_sensors()
    for sensor in sensors:
        sensor.open(sensor.get_stream_profiles())
        sensor.start(lambda frame: None)
    for number, capture in enumerate(captures):
        camera.show(number, capture)
        time.sleep(0.005)  # the recorder writes on a thread of its own, and drops what it cannot hold
    time.sleep(0.1)
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    return Path(path)
