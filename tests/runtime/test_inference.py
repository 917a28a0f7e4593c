import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import captures_of, mmda, rows_of

from mmda_plugin import FASInferencer
from mmda_plugin.errors import MMDAError


@pytest.fixture(scope='module')
def inferencer(trained):
    return FASInferencer(trained / 'best.pth')


def scores(results):
    return [result['score'] for result in results]


def test_a_capture_scores_the_same_alone_in_a_batch_and_in_testing(inferencer, trained, data_root):
    captures = captures_of(data_root)
    tested = pytest.approx([float(row['score']) for row in rows_of(trained / 'scores.csv')], abs=1e-5)
    assert [inferencer(capture)[0]['score'] for capture in captures] == tested
    assert scores(inferencer(captures[::-1], batch_size=7))[::-1] == tested


def test_paths_arrays_and_pictures_agree(inferencer, data_root):
    capture = captures_of(data_root)[0]
    pictures = {name: Image.open(path) for name, path in capture.items()}
    arrays = {name: np.asarray(picture) for name, picture in pictures.items()}
    padded = {name: np.pad(array, [(5, 9), (7, 3), (0, 0)][: array.ndim]) for name, array in arrays.items()}
    first, *others = scores(inferencer([capture, pictures, arrays, padded | {'box': (7, 5, 119, 117)}]))
    assert others == pytest.approx([first] * 3, abs=1e-6)


def test_each_subset_has_its_own_threshold_in_a_mixed_batch(inferencer, data_root):
    capture = captures_of(data_root)[0]
    mixed = [capture, capture['rgb'], {'rgb': capture['rgb'], 'ir': capture['ir']}, {'ir': capture['ir']}]
    results = inferencer(mixed)
    assert [result['modalities'] for result in results] == [['rgb', 'depth', 'ir'], ['rgb'], ['rgb', 'ir'], ['ir']]
    assert len({result['threshold'] for result in results}) == 4
    assert scores(results) == pytest.approx([inferencer(one)[0]['score'] for one in mixed], abs=1e-6)
    assert all(result['is_live'] == (result['score'] >= result['threshold']) for result in results)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'depth': np.zeros((9, 9), np.uint16)}, 'depth image is blank'),
        ({'ir': np.full((9, 9), 255, np.uint8)}, 'ir image is blank'),
        ({'depth': np.full((9, 9), np.nan)}, 'depth image is blank'),
        ({'depth': None}, 'depth image is missing'),
        ({'box': None}, 'no face was found'),
        ({'infrared': 'x.png'}, "not 'infrared'"),
        ({'box': (500, 500, 600, 600)}, 'covers none'),
        ({'box': 'face'}, 'four numbers'),
        ({'rgb': None, 'depth': None, 'ir': None}, 'rgb image is missing'),
    ],
)
def test_bad_input_is_an_error_and_never_live(inferencer, data_root, change, message):
    good = captures_of(data_root)[0]
    with pytest.raises(MMDAError, match=message):
        inferencer(good | change)
    bad, other = inferencer([good | change, good], on_error='report')
    assert (bad['is_live'], bad['score'], other) == (False, None, inferencer(good)[0])
    assert inferencer.pool([other, bad])['is_live'] is False


def test_an_empty_capture_is_an_error(inferencer):
    with pytest.raises(MMDAError, match='at least one'):
        inferencer({})


def test_bytes_and_bgr_arrays_score_as_the_file_does(inferencer, trained, data_root):
    capture = captures_of(data_root)[0]
    encoded = {name: path.read_bytes() for name, path in capture.items()}
    assert inferencer(encoded) == inferencer(capture)
    assert inferencer(encoded['rgb']) == inferencer(capture['rgb'])
    frame = capture | {'rgb': np.asarray(Image.open(capture['rgb']))[..., ::-1]}
    opencv = FASInferencer(trained / 'best.pth', channel_order='bgr')
    assert opencv(frame) == opencv(encoded) == inferencer(capture) != inferencer(frame)


def test_a_required_modality_cannot_be_left_out(trained, data_root):
    capture = captures_of(data_root)[0]
    whole, lacking = FASInferencer(trained / 'best.pth', require='depth')([capture, capture['rgb']], on_error='report')
    assert 'error' not in whole
    assert (lacking['is_live'], lacking['error']) == (False, 'The capture has no depth image, which is required.')
    assert 'no ir image' in mmda('infer', trained / 'best.pth', capture['rgb'], '--require', 'rgb', 'ir', status=1)
    assert 'must be one of' in mmda('infer', trained / 'best.pth', capture['rgb'], '--require', 'nir', status=1)


def test_a_capture_that_lacks_a_file_of_its_neighbours_fails(trained, data_root):
    shutil.copytree(data_root / 'synthetic/S/test0000', 'faces')
    shutil.copytree(data_root / 'synthetic/S/test0001', 'faces/more')
    shutil.rmtree('faces/4_replay/depth')
    mmda('infer', trained / 'best.pth', 'faces', '--csv', 'out.csv', status=1)
    assert [row['name'] for row in rows_of('out.csv') if row['error']] == ['4_replay/color/0001.jpg']
    printed = mmda('calibrate', trained / 'best.pth', 'faces', '--out', 'mine.pth', status=1)
    assert '4_replay/color/0001.jpg: The depth image is missing' in printed
    assert mmda('infer', trained / 'best.pth', 'faces', '--modalities', 'rgb', 'ir').count('rgb+ir') == 10


def test_streaming_reads_only_a_batch_ahead(inferencer, data_root):
    captures = iter(captures_of(data_root))
    next(inferencer.stream(captures, batch_size=4))
    assert len(list(captures)) == 21


@pytest.mark.parametrize(
    'backbone',
    [
        {'type': 'os.mkdir', 'path': 'sprung'},
        {'type': 'OpenCLIPBackbone', 'model_name': 'local-dir:sprung'},
        {'type': 'OpenCLIPBackbone', 'vision_cfg': {'timm_model_name': 'local-dir:sprung'}},
        {'type': 'OpenCLIPBackbone', 'vision_cfg': {'layers': 10**9}},
    ],
)
def test_a_checkpoint_cannot_name_what_is_built(trained, backbone):
    checkpoint = torch.load(trained / 'best.pth', weights_only=True)
    checkpoint['config']['model']['backbone'] = backbone
    torch.save(checkpoint, 'theirs.pth')
    with pytest.raises(MMDAError, match=r'If you trust it|is not one of'):
        FASInferencer('theirs.pth')
    assert not Path('sprung').exists()


def test_the_command_scores_one_capture_and_pools_frames(inferencer, trained, data_root):
    first, second = captures_of(data_root)[:2]
    options = [part for name, path in first.items() for part in (f'--{name}', path)]
    found = json.loads(mmda('infer', trained / 'best.pth', *options, '--json', '--show-dir', 'shown'))
    assert found['score'] == inferencer(first)[0]['score']
    assert Image.open(found['picture']).width > 600
    pooled = json.loads(mmda('infer', trained / 'best.pth', '--rgb', first['rgb'], second['rgb'], '--json'))
    assert (pooled['frames'], pooled['score']) == (2, np.mean(scores(inferencer([first['rgb'], second['rgb']]))))


def test_a_bad_capture_in_a_folder_gets_an_error_row(trained, data_root):
    shutil.copytree(data_root / 'synthetic/S/test0000', 'faces')
    Path('faces/1_live').rename('faces/=live')
    Path('faces/3_print/ir/0001.jpg').write_bytes(b'')
    mmda('infer', trained / 'best.pth', 'faces', '--csv', 'out.csv', status=1)
    rows = {row['name']: row for row in rows_of('out.csv')}
    assert '3_print/ir/0001.jpg' in rows.pop('3_print/color/0001.jpg')['error']
    assert [row['modalities'] for row in rows.values()] == ['rgb+depth+ir'] * 4
    assert "'=live/color/0001.jpg" in rows


def test_a_list_is_pooled_by_video(trained, data_root):
    rows = [f'{capture["rgb"]},{number // 3}' for number, capture in enumerate(captures_of(data_root)[:5])]
    Path('list.csv').write_text('\n'.join(['rgb,video', *rows]))
    printed = mmda('infer', trained / 'best.pth', 'list.csv', '--pool', '--json', '--modalities', 'rgb', 'ir')
    results = [json.loads(line) for line in printed.splitlines()]
    assert [(result['frames'], result['modalities']) for result in results] == [(3, ['rgb', 'ir']), (2, ['rgb', 'ir'])]
    assert len(mmda('infer', trained / 'best.pth', data_root / 'lists/S-test.txt').splitlines()) == 25
