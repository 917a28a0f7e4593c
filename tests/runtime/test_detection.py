import json
import os
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from PIL import Image
from support import CASES, SMOKE, captures_of, mmda, rows_of, train_smoke

from mmda_plugin import FASInferencer
from mmda_plugin.errors import MMDAError
from mmda_plugin.runtime.images import cut_capture

BOX = (150, 60, 262, 172)


@pytest.fixture(scope='module')
def face(data_root):
    return {name: np.asarray(Image.open(path)) for name, path in captures_of(data_root)[0].items()}


@pytest.fixture(scope='module')
def frame(face):
    return {name: np.pad(image, [(60, 128), (150, 138), (0, 0)][: image.ndim]) for name, image in face.items()}


def test_a_detected_face_scores_as_its_crop_and_a_whole_frame_not_at_all(trained, face, frame):
    plain = FASInferencer(trained / 'best.pth')
    passer_by = (0, 0, 20, 20)
    (found,) = FASInferencer(trained / 'best.pth', detect=lambda image: [passer_by, BOX])(frame)
    assert found == plain(face)[0] | {'box': BOX}
    assert plain(frame)[0]['reason'] == 'not_a_face'


@pytest.mark.parametrize(
    ('boxes', 'reason'),
    [
        ([], 'no_face'),
        (None, 'no_face'),
        ([BOX, (0, 0, 50, 50)], 'several_faces'),
        ([(0, 0, 39, 60)], 'face_too_small'),
    ],
)
def test_anything_but_one_face_is_a_named_outcome(trained, frame, boxes, reason):
    (result,) = FASInferencer(trained / 'best.pth', detect=lambda image: boxes)(frame, show_dir='seen')
    assert (result['is_live'], result['score'], result['reason']) == (False, None, reason)
    assert Path(result['picture']).is_file()


def test_a_detector_sees_rgb_and_a_given_box_wins(trained, frame):
    seen = []
    inferencer = FASInferencer(trained / 'best.pth', channel_order='bgr', detect=lambda image: seen.append(image))
    inferencer(frame['rgb'][..., ::-1])
    assert np.array_equal(seen.pop(), frame['rgb'])
    assert inferencer(frame | {'box': BOX})[0]['box'] == BOX
    assert not seen
    with pytest.raises(MMDAError, match='depth alone'):
        inferencer({'depth': frame['depth']})


def test_the_picture_shows_the_box_on_the_frame_and_replaces_nothing(trained, frame):
    Path('seen').mkdir()
    Image.fromarray(frame['rgb']).save('seen/000000.png')
    result = json.loads(mmda('infer', trained / 'best.pth', 'seen', '--box', *BOX, '--show-dir', 'seen', '--json'))
    assert np.array_equal(Image.open('seen/000000.png'), frame['rgb'])
    scale = 672 / 400
    edge = Image.open(result['picture']).getpixel((round(BOX[0] * scale) + 1, 20 + round(100 * scale)))
    assert edge == ((0, 128, 0) if result['is_live'] else (255, 0, 0))


def test_downloaded_weights_are_checked_against_their_digest(trained, monkeypatch):
    Path('other.onnx').write_bytes(b'something else')
    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', lambda *names: 'other.onnx')
    with pytest.raises(MMDAError, match='SHA-256'):
        FASInferencer(trained / 'best.pth', detect=True)
    with pytest.raises(MMDAError, match='not a YuNet model'):
        FASInferencer(trained / 'best.pth', detect='other.onnx')


@pytest.mark.skipif('YUNET' not in os.environ, reason="needs the path of YuNet's weights in YUNET")
def test_yunet_finds_the_face(trained, frame):
    inferencer = FASInferencer(trained / 'best.pth', detect=os.environ['YUNET'])
    assert inferencer(frame)[0]['box'] == pytest.approx(BOX, abs=30)
    assert inferencer(CASES / 'not_faces/wall.png')[0]['reason'] == 'no_face'


def test_a_margin_widens_the_box_about_its_centre_and_the_face_sets_the_scale():
    colour = np.random.default_rng(0).integers(1, 256, (40, 60, 3), np.uint8)
    depth = np.full((40, 60), 3000, np.uint16)
    depth[4:20, 20:40] = 500 + np.arange(20)
    tight = cut_capture([colour, depth], ['rgb', 'depth'], (20, 4, 40, 20))
    wide = cut_capture([colour, depth], ['rgb', 'depth'], (20, 4, 40, 20), margin=2)
    assert np.array_equal(wide[0], np.pad(colour[:28, 10:50], [(4, 0), (0, 0), (0, 0)]))
    assert np.array_equal(np.asarray(wide[1])[8:24, 10:30], tight[1])


def test_training_testing_and_an_export_cut_with_the_models_margin(data_root):
    rows = [
        f'{",".join(map(str, one.values()))},{int(n % 5 < 2)},8,4,104,108'
        for n, one in enumerate(captures_of(data_root))
    ]
    Path('boxed.csv').write_text('\n'.join(['rgb,depth,ir,label,x1,y1,x2,y2', *rows]))
    options = [
        f'{stage}_dataloader.dataset.ann_file={Path("boxed.csv").resolve()}' for stage in ('train', 'val', 'test')
    ]
    options.append('model.guarded=rgb,ir')
    train_smoke(data_root, 'work', *options, 'model.crop_margin=1.5')
    test = ['test', SMOKE, 'work/best.pth', '--work-dir', 'work', '--cfg-options', *options]
    assert 'crop_margin is 1.5 there' in mmda(*test, status=1)
    mmda(*test, 'model.crop_margin=1.5')
    tested = [float(row['score']) for row in rows_of('work/scores.csv')]
    mmda('export', 'work/best.pth', '--out', 'model.onnx')
    for model in ('work/best.pth', 'model.onnx'):
        scores = [json.loads(line)['score'] for line in mmda('infer', model, 'boxed.csv', '--json').splitlines()]
        assert scores == pytest.approx(tested, abs=1e-5)
    reader = FASInferencer('model.onnx').reader
    assert (reader.margin, reader.guarded) == (1.5, ['rgb', 'ir'])


def test_a_lists_box_is_the_commands(trained):
    listed = mmda('infer', trained / 'best.pth', CASES / 'lists/box_columns.csv', '--data-root', CASES, '--json')
    names = dict(rgb='live_rgb.jpg', depth='live_holes_0.png', ir='live_ir.jpg')
    files = [part for name, file in names.items() for part in (f'--{name}', CASES / 'depth' / file)]
    boxed, whole = (
        json.loads(mmda('infer', trained / 'best.pth', *files, *box, '--json'))['score']
        for box in (['--box', 20, 10, 90, 100], [])
    )
    assert json.loads(listed)['score'] == boxed != whole


def test_whole_frames_are_noticed_before_training(data_root, frame):
    Path('data/lists').mkdir(parents=True)
    for split, first in (('train', 0), ('val', 10)):
        for number in range(first, first + 10):
            Image.fromarray(np.roll(frame['rgb'], number, axis=1)).save(f'data/{number}.png')
        Path(f'data/lists/hall-{split}.txt').write_text(
            ''.join(f'{n}.png - - {n % 2}\n' for n in range(first, first + 10))
        )
    assert 'FAULT: hall-train.txt: no verdict, for whole frames' in mmda('check', '--data-root', 'data', status=1)
    domains = [f'{stage}_dataloader.dataset.domains=hall' for stage in ('train', 'val')]
    assert 'prepare folder --detect' in train_smoke('data', 'work', *domains, status=1)
