import io
import statistics
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import CASES, ROOT, write_image

from mmda_plugin.errors import MMDAError
from mmda_plugin.runtime.images import read_capture, read_image

READINGS = np.random.default_rng(0).normal(600, 20, (9, 7)).astype(np.uint16)
READINGS[0, :3], READINGS[4, 4] = 0, 4000


def by_the_rule(readings, k):
    valid = [int(x) for x in readings.ravel() if x]
    m = statistics.median(valid)
    s = statistics.median(abs(x - m) for x in valid)
    return [[x and round(min(max(255 * (int(x) - m + k * s) / (2 * k * s), 0), 255)) for x in row] for row in readings]


@pytest.mark.parametrize(('modality', 'k'), [('depth', 6), ('ir', 3)])
def test_wide_readings_follow_the_median_rule_in_every_form(modality, k):
    Image.fromarray(READINGS).save('d.png')
    Image.fromarray(READINGS).save('d.tif')
    cv2.imwrite('three.png', np.dstack([READINGS] * 3))
    np.save('d.npy', READINGS)
    for source in ('d.png', 'd.tif', 'three.png', 'd.npy', READINGS, READINGS[..., None] / 1024, Image.open('d.png')):
        assert np.asarray(read_image(source, modality)).tolist() == by_the_rule(READINGS, k)


def test_flat_and_empty_readings():
    assert np.asarray(read_image(np.array([[0, 500, 500]], np.uint16), 'depth')).tolist() == [[0, 128, 128]]
    assert not np.asarray(read_image(np.zeros((2, 2), np.uint16), 'ir')).any()


def test_channel_order_alpha_grey_and_sizes():
    Image.new('RGBA', (40, 30), (10, 20, 30, 0)).save('a.png')
    Image.new('LA', (7, 9), (77, 5)).save('g.png')
    cv2.imwrite('wide.png', np.full((4, 4, 3), (3 * 257, 2 * 257, 257), np.uint16))
    pixels = read_capture(['a.png', 'g.png', None, 'wide.png'], ['rgb', 'depth', 'ir', 'rgb'], 8)
    assert pixels[..., 3, 3].tolist() == [[10, 20, 30], [77, 77, 77], [0, 0, 0], [1, 2, 3]]


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = np.zeros((16, 32), np.uint8)
    pixels[:, :16] = 255
    Image.fromarray(pixels).save('phone.jpg', exif=exif)
    upright = np.asarray(read_image('phone.jpg', 'rgb'))
    assert upright.shape == (32, 16)
    assert upright[:14].min() > 240


def test_a_box_scales_to_each_modality_and_comes_before_the_rule():
    room = np.full((20, 20), 3000, np.uint16)
    room[5:14, 2:9] = READINGS
    colour = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    boxed = read_capture([colour, room], ['rgb', 'depth'], 8, box=(4, 10, 18, 28))
    assert np.array_equal(boxed, read_capture([colour[10:28, 4:18], READINGS], ['rgb', 'depth'], 8))


def test_an_oversized_image_is_refused_from_its_header():
    def chunk(kind, body):
        return struct.pack('>I', len(body)) + kind + body + struct.pack('>I', zlib.crc32(kind + body))

    header = chunk(b'IHDR', struct.pack('>IIBBBBB', 9000, 9000, 8, 0, 0, 0, 0))
    Path('huge.png').write_bytes(b'\x89PNG\r\n\x1a\n' + header + chunk(b'IDAT', b''))
    with pytest.raises(MMDAError, match=r'huge\.png: 9000 x 9000 .* limit'):
        read_image('huge.png', 'rgb')


def test_bad_images_are_named():
    whole = write_image('cut.jpg', size=(64, 64)).read_bytes()
    Path('cut.jpg').write_bytes(whole[: len(whole) // 2])
    Path('empty.png').touch()
    for name in ('cut.jpg', 'empty.png', 'absent.jpg'):
        with pytest.raises(MMDAError, match=name):
            read_image(name, 'rgb')
    for array, cause in [
        (b'not a picture', 'not an image file'),
        (np.ones((3, 9, 9)), 'shaped'),
        (np.ones((4, 4, 3)), 'uint8'),
    ]:
        with pytest.raises(MMDAError, match=cause):
            read_image(array, 'rgb')


def test_every_way_of_writing_no_reading_gives_the_same_depth():
    zero, largest, nan = (
        np.asarray(read_image(ROOT / f'tests/cases/depth/live_holes_{name}', 'depth'), int)
        for name in ('0.png', '65535.png', 'nan.npy')
    )
    assert len(np.unique(zero)) > 30
    assert np.array_equal(largest, zero)
    assert np.abs(nan - zero).max() <= 1  # it is in metres, in fp32


def test_saturated_infrared_is_bright_and_not_a_hole():
    readings = READINGS.astype(np.uint16)
    readings[5, 5] = 65535
    assert (read_image(readings, 'ir').getpixel((5, 5)), read_image(readings, 'depth').getpixel((5, 5))) == (255, 0)


def test_one_box_needs_images_of_one_view():
    colour, box = np.zeros((720, 1280, 3), np.uint8), (400, 100, 800, 600)
    assert read_capture([colour, np.full((480, 848), 9, np.uint8)], ['rgb', 'depth'], 8, box)[1].min() == 9
    narrow = np.full((480, 640), 9, np.uint8)
    with pytest.raises(MMDAError, match='The depth image: at 640 x 480 it cannot show the same view'):
        read_capture([colour, narrow], ['rgb', 'depth'], 8, box)
    assert read_capture([colour, narrow], ['rgb', 'depth'], 8)[1].min() == 9  # crops may have any shapes


def every_form(path):
    loaded = Image.open(path)
    loaded.load()
    return [path, Path(path).read_bytes(), Image.open(path), Image.open(io.BytesIO(Path(path).read_bytes())), loaded]


@pytest.mark.parametrize(
    ('name', 'same', 'modality'),
    [('orientation_6.tiff', 'upright.png', 'ir'), ('depth_16_bit_colour.ppm', 'depth_16_bit.png', 'depth')],
)
def test_unusual_files_read_as_plain_ones_in_every_form(name, same, modality):
    expected = np.asarray(read_image(CASES / 'images' / same, modality))
    for source in every_form(CASES / 'images' / name):
        assert np.array_equal(read_image(source, modality), expected)


def test_a_bmp_of_16_bits_a_pixel_is_no_wide_image():
    header = struct.pack('<2sI4xI3i2H2I16x3I', b'BM', 70, 66, 40, 2, 1, 1, 16, 3, 4, 0xF800, 0x07E0, 0x001F)
    assert np.asarray(read_image(header + struct.pack('<2H', 0xF800, 0x001F), 'rgb')).tolist() == [
        [[255, 0, 0], [0, 0, 255]]
    ]


def test_errors_name_their_real_cause():
    with pytest.raises(MMDAError, match='larger than the limit of 64,000,000 pixels'):
        read_image(b'P5 20000 20000 255 ', 'rgb')
    with pytest.raises(MMDAError, match='shares of the image'):
        read_capture([np.zeros((99, 99, 3), np.uint8)], ['rgb'], 8, (0.2, 0.1, 0.8, 0.9))
