import json
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from recorders import BASELINE, FOCAL, SoftwareCamera, write_realsense, write_video
from support import captures_of, mmda, rows_of, train_smoke

from mmda_plugin import FASInferencer, Recording
from mmda_plugin.errors import MMDAError
from mmda_plugin.runtime import detection

BOX = (140, 80, 252, 192)


@pytest.fixture
def rs():
    return pytest.importorskip('pyrealsense2', exc_type=ImportError)


def counting(count):
    """Each frame's level is five times its number, under noise that keeps frames from being tiny."""
    noise = np.random.default_rng(0).integers(0, 3, (count, 48, 64, 3))
    return list((5 * np.arange(count)[:, None, None, None] + noise).astype(np.uint8))


def numbers(recording):
    return [round((np.asarray(capture['rgb']).mean() - 0.5) / 5) for capture in recording]


@pytest.mark.parametrize('suffix', ['mp4', 'MOV', 'avi', 'mkv', 'webm'])
def test_frames_are_taken_at_the_stated_rate(suffix):
    path = write_video(f'clip.{suffix.lower()}', counting(30)).rename(f'clip.{suffix}')
    assert numbers(Recording(path)) == [0, 5, 10, 15, 20, 25]
    assert numbers(Recording(path, fps=5, seconds=1)) == [0, 2, 4, 6, 8]
    assert numbers(Recording(path, fps=100)) == list(range(30))


def test_a_phones_rotation_is_applied():
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :16] = 255
    (capture,) = Recording(write_video('phone.mp4', [frame], rotation=90))
    assert np.abs(np.asarray(capture['rgb'], int) - np.rot90(frame)).mean() < 2


@pytest.mark.parametrize('share', [0, 0.3, 0.6])
@pytest.mark.parametrize(
    ('name', 'options'), [('a.mp4', {}), ('b.mp4', {'movflags': 'faststart'}), ('c.avi', {}), ('d.mkv', {})]
)
def test_a_truncated_video_is_an_error(name, options, share):
    whole = write_video(name, counting(40), **options).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(MMDAError, match=rf'^{name}.*truncated'):
        list(Recording(name))


def test_a_playlist_cannot_lead_to_another_file():
    write_video('other.mp4', counting(3))
    Path('clip.mp4').write_text("ffconcat version 1.0\nfile 'other.mp4'\n")
    with pytest.raises(MMDAError, match='not a video'):
        list(Recording('clip.mp4'))


def square_before_a_wall(number=0):
    """Half a metre away, before a wall at two metres."""
    depth, infrared = np.full((120, 160), 2000, np.uint16), np.full((120, 160), 10, np.uint8)
    depth[40:80, 50:90], infrared[40:80, 50:90] = 500, 200
    return dict(depth=depth, ir=infrared, rgb=np.full((120, 160, 3), (5 * number, 0, 9), np.uint8))


def test_depth_and_infrared_are_aligned_to_colour(rs):
    write_realsense(rs, 'door.db3', [square_before_a_wall(number) for number in range(32)])
    for _ in range(3):  # streams are in step from the second frame
        captures = list(Recording('door.db3'))
        assert [capture['rgb'].getpixel((0, 0)) for capture in captures] == [(5, 0, 9), (80, 0, 9), (155, 0, 9)]
    shift = round(FOCAL * BASELINE / 0.5)
    square, beside = slice(52 + shift, 88 + shift), slice(90 + shift + 2, None)
    depth, infrared = captures[0]['depth'][60], captures[0]['ir'][60]
    assert (set(depth[square]), set(infrared[square])) == ({500}, {200})
    assert (set(depth[beside]), set(infrared[beside])) == ({2000}, {10})
    assert [list(capture) for capture in Recording('door.db3', ['ir'], seconds=0.1)] == [['ir']]


def test_a_stream_that_stops_is_a_failed_sensor(rs):
    captures = [square_before_a_wall() for _ in range(32)]
    write_realsense(rs, 'door.db3', captures[:5] + [{'rgb': capture['rgb']} for capture in captures[5:]])
    first, *_, last = Recording('door.db3')
    assert first['depth'] is not None
    assert last['depth'] is last['ir'] is None


def test_a_truncated_realsense_recording_is_an_error(rs, trained):
    whole = write_realsense(rs, 'door.db3', [square_before_a_wall()] * 10).read_bytes()
    Path('cut.db3').write_bytes(whole[: len(whole) // 2])
    assert 'cut.db3 is truncated' in mmda('infer', trained / 'best.pth', 'cut.db3', status=1)


def test_a_camera_gives_frames_until_told_to_stop(rs, monkeypatch):
    camera = SoftwareCamera(rs, 120, 160)
    monkeypatch.setattr(rs, 'context', lambda: SimpleNamespace(query_devices=lambda: [camera.device]))
    with pytest.raises(MMDAError, match='No RealSense camera with the serial number 8 is connected'):
        list(Recording('realsense:8'))
    done = threading.Event()

    def film():
        for number in range(10_000):
            if done.wait(0.01):
                return
            camera.show(number, square_before_a_wall())

    (thread := threading.Thread(target=film)).start()
    try:
        captures = list(Recording('realsense:7', fps=10, seconds=0.3))
    finally:
        done.set()
        thread.join()
    assert 1 <= len(captures) <= 3
    assert captures[0]['depth'][60, 90] == 500


def in_a_room(capture):
    """A capture's face at BOX of a wider frame, with its depth in millimetres."""
    frame = {}
    for name, path in capture.items():
        face = np.asarray(Image.open(path))
        frame[name] = np.pad(face, [(80, 96), (140, 132), (0, 0)][: face.ndim])
    frame['depth'] = np.where(frame['depth'] > 20, 700 - frame['depth'].astype(np.uint16) // 2, 0).astype(np.uint16)
    return frame


@pytest.mark.parametrize('suffix', ['mp4', 'db3'])
def test_recordings_go_from_a_folder_to_a_verdict(suffix, data_root, monkeypatch, request):
    faces = captures_of(data_root)
    for number in (0, 3, 5, 8, 10, 13):
        path = f'door/person{number // 5}/{"replay" if number % 5 else "live"}/take.{suffix}'
        frames = [in_a_room(faces[number])] * 18
        if suffix == 'mp4':
            write_video(path, [frame['rgb'] for frame in frames], fps=30)
        else:
            write_realsense(request.getfixturevalue('rs'), path, frames, baseline=0)
    monkeypatch.setattr(detection, 'YuNet', lambda *path: lambda frame: [BOX])

    assert 'with --detect' in mmda('prepare', 'folder', 'door', '--data-root', 'data')
    mmda('prepare', 'folder', 'door', '--data-root', 'data', '--detect', '--fps', 4)
    rows = [row for split in ('train', 'val', 'test') for row in rows_of(f'data/lists/door-{split}.txt', skip=1)]
    assert (len(rows), len({row['video'] for row in rows})) == (18, 6)
    assert {tuple(int(row[edge]) for edge in ('left', 'top', 'right', 'bottom')) for row in rows} == {BOX}
    mmda('check', '--data-root', 'data')

    train_smoke('data', 'work', *[f'{stage}_dataloader.dataset.domains=door' for stage in ('train', 'val')])
    printed = mmda('calibrate', 'work/best.pth', 'door', '--detect', '--out', 'mine.pth')
    assert 'Captures: 6 live, 6 replay, from 6 videos' in printed
    take = f'door/person0/live/take.{suffix}'
    result = json.loads(mmda('infer', 'mine.pth', take, '--detect', '--fps', 4, '--json'))
    assert (result['frames'], result['modalities']) == (3, ['rgb'] if suffix == 'mp4' else ['rgb', 'depth', 'ir'])
    assert FASInferencer('mine.pth', detect=True)(take)[0]['frames'] == 2

    # What was listed for training is what deployment sees.
    split = next(
        name for name in ('train', 'val', 'test') if 'person0' in Path(f'data/lists/door-{name}.txt').read_text()
    )
    pooled = mmda('infer', 'mine.pth', f'data/lists/door-{split}.txt', '--pool', '--json').splitlines()[0]
    assert json.loads(pooled)['score'] == pytest.approx(result['score'], abs=1e-6)
    assert len(mmda('infer', 'mine.pth', 'door', '--detect').splitlines()) == 6


def test_a_stream_takes_only_the_models_modalities(rs, data_root):
    train_smoke(data_root, 'work', 'model.modalities=rgb', 'train_cfg.max_epochs=1')
    write_realsense(rs, 'door.db3', [in_a_room(captures_of(data_root)[0])] * 18)
    results = FASInferencer('work/best.pth').stream(Recording('door.db3', box=BOX))
    assert [result['modalities'] for result in results] == [['rgb']] * 2
