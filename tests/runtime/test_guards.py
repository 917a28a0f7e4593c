import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_images
from support import CASES, ROOT, SMOKE, captures_of, mmda, rows_of, run

from mmda_plugin import FASInferencer
from mmda_plugin.decision.subsets import subset_masks
from mmda_plugin.errors import MMDAError
from mmda_plugin.runtime import face_check

Y, X = np.mgrid[-1:1:112j, -1:1:112j]


def junk(rng):
    """Grey levels, by the reason that each should get."""
    grain = rng.normal(0, 3, X.shape)
    text = Image.new('L', X.shape, 230)
    ImageDraw.Draw(text).multiline_text((rng.integers(9), 0), 'no entry without a badge\n' * 9)
    photo = load_sample_images().images[rng.integers(2)]
    yield 'covered', rng.uniform(5, 20) + grain
    yield 'saturated', 330 - 50 * (X**2 + Y**2) + grain
    yield 'not_a_face', 120 + 30 * X + grain
    yield 'not_a_face', rng.uniform(0, 255, X.shape)
    yield 'not_a_face', 128 + 900 * gaussian_filter(rng.normal(size=X.shape), 5)
    yield 'not_a_face', 128 + 90 * np.sign(np.sin(rng.uniform(5, 20) * X) * np.sin(9 * Y))
    yield 'not_a_face', np.asarray(text)
    yield 'not_a_face', photo[:, rng.integers(200) :][:, :427].mean(axis=2)


@pytest.fixture(scope='module')
def inferencer(trained):
    return FASInferencer(trained / 'best.pth')


@pytest.mark.parametrize('name', ['format_1.ckpt', 'format_1_export.bin'])
def test_junk_gets_no_verdict_in_any_subset_even_from_an_old_model(name):
    old = FASInferencer(shutil.copy(ROOT / 'tests/formats' / name, 'model.onnx' if 'export' in name else 'model.pth'))
    for seed in range(3):
        for reason, levels in junk(np.random.default_rng(seed)):
            image = levels.clip(0, 255).astype(np.uint8)
            captures = [
                {name: image for name, used in zip(old.modalities, mask, strict=True) if used}
                for mask in subset_masks(3)
            ]
            assert {(one['is_live'], one['score'], one['reason']) for one in old(captures)} == {(False, None, reason)}
    assert all(old(path, on_error='report')[0]['score'] is None for path in (CASES / 'not_faces').iterdir())


def test_one_bad_sensor_fails_a_good_capture(inferencer, data_root):
    good = captures_of(data_root)[0]
    for _, levels in junk(np.random.default_rng(0)):
        for name in good:
            (result,) = inferencer(good | {name: levels.clip(0, 255).astype(np.uint8)})
            assert not result['is_live']
            assert result['error'].startswith(f'The {name} image')


def test_faces_of_every_camera_get_a_verdict(inferencer, data_root):
    captures = [capture for camera in 'WCPS' for capture in captures_of(data_root, f'{camera}-test')]
    assert [result for result in inferencer(captures) if 'error' in result] == []


def test_depth_in_false_colours_is_refused_and_raw_depth_is_not(inferencer):
    replay = {
        name: CASES / f'depth/replay_{name}.{kind}' for name, kind in dict(rgb='jpg', depth='png', ir='jpg').items()
    }
    with pytest.raises(MMDAError, match='Give raw depth'):
        inferencer(replay | {'depth': CASES / 'depth/replay_depth_colourised.png'})
    assert 'error' not in inferencer(replay)[0]
    live = dict(rgb=CASES / 'depth/live_rgb.jpg', ir=CASES / 'depth/live_ir.jpg')
    results = inferencer(
        [live | {'depth': CASES / f'depth/live_holes_{end}'} for end in ('0.png', '65535.png', 'nan.npy')]
    )
    assert [result['score'] for result in results] == pytest.approx([results[0]['score']] * 3, abs=1e-3)


def test_a_guard_can_be_lifted_from_one_modality_but_a_dead_sensor_still_fails(trained, data_root):
    lenient, good = FASInferencer(trained / 'best.pth', guarded=['rgb', 'ir']), captures_of(data_root)[0]
    slope = (120 + 30 * X).astype(np.uint8)
    results = lenient([good | {'depth': slope}, good | {'ir': slope}, good | {'depth': 0 * slope}], on_error='report')
    assert [result.get('reason') for result in results] == [None, 'not_a_face', 'dead_sensor']


def test_testing_counts_junk_as_rejected_and_calibrating_leaves_it_out(trained, data_root):
    lines = (data_root / 'lists/S-test.txt').read_text().splitlines()
    wall, grey = CASES / 'not_faces/wall.png', CASES / 'depth/replay_depth_colourised.png'
    lines += [f'{wall} - - 1', f'{lines[2].split()[0]} {grey} - 0']
    Path('list.txt').write_text('\n'.join(lines))
    places = ['--data-root', data_root, '--work-dir', 'work']
    mmda(
        'test',
        SMOKE,
        trained / 'best.pth',
        *places,
        '--cfg-options',
        f'test_dataloader.dataset.ann_file={Path("list.txt").resolve()}',
    )
    stored = json.loads(Path('work/metrics.json').read_text())
    assert sorted(stored['no_verdict'].values(), key=str) == [{'live': 0, 'attacks': 1}, {'live': 1, 'attacks': 0}]
    assert [float(row['score']) for row in rows_of('work/scores.csv') if row['no_verdict']] == [0, 0]

    mmda('infer', trained / 'best.pth', 'list.txt', '--data-root', data_root, '--csv', 'deployed.csv', status=1)
    deployed = json.loads(mmda('metrics', 'deployed.csv', '--json'))
    assert all(deployed[name] == stored[name] for name in ('hter', 'apcer', 'bpcer', 'no_verdict'))
    printed = mmda('calibrate', trained / 'best.pth', 'list.txt', '--data-root', data_root, '--out', 'mine.pth')
    assert '1 false_colours' in printed
    assert 'from 25 captures' in printed


@pytest.fixture(scope='module')
def veiled(data_root):
    """A face behind more and more cloud, from clear to hidden."""
    face = np.asarray(Image.open(captures_of(data_root)[0]['rgb']).resize(X.shape))
    cloud = 128 + 900 * gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 5)[..., None]
    return [(face + share * (cloud - face)).clip(0, 255).astype(np.uint8) for share in np.linspace(0, 1, 60)]


def with_threshold(trained, threshold):
    checkpoint = torch.load(trained / 'best.pth')
    checkpoint['calibration']['thresholds'] = dict.fromkeys(checkpoint['calibration']['thresholds'], threshold)
    torch.save(checkpoint, f'{threshold}.pth')
    return f'{threshold}.pth'


def test_an_unclear_face_can_be_rejected_but_never_accepted(trained, data_root, veiled):
    lenient, strict = (FASInferencer(with_threshold(trained, threshold)) for threshold in (0.001, 0.999))
    outcomes = [
        tuple(result.get('reason') or result['pred_class'] for result in pair)
        for pair in zip(lenient(veiled), strict(veiled), strict=True)
    ]
    assert list(dict.fromkeys(outcomes)) == [('live', 'spoof'), ('unclear_face', 'spoof'), ('not_a_face', 'not_a_face')]

    unclear, good = veiled[outcomes.index(('unclear_face', 'spoof'))], captures_of(data_root)[0]
    assert lenient(good | {'rgb': unclear})[0]['reason'] == 'unclear_face'
    assert strict(good | {'rgb': unclear, 'ir': veiled[-1]})[0]['reason'] == 'not_a_face'
    assert lenient.pool(lenient([veiled[0], unclear]))['is_live']
    assert lenient.pool(lenient([veiled[0], unclear, unclear]))['reason'] == 'unclear_face'


@pytest.mark.parametrize(('threshold', 'reasons'), [(0.001, {'unclear_face', 'not_a_face'}), (0.999, {'not_a_face'})])
def test_testing_judges_unclear_faces_as_deployment_does(trained, veiled, threshold, reasons):
    for number, levels in enumerate(veiled):
        Image.fromarray(levels).save(f'{number}.png')
    listed, checkpoint = Path('list.txt').resolve(), with_threshold(trained, threshold)
    listed.write_text('\n'.join(f'{number}.png - - {int(number < 10)}' for number in range(len(veiled))))
    places = ['--data-root', '.', '--work-dir', 'work']
    mmda('test', SMOKE, checkpoint, *places, '--cfg-options', f'test_dataloader.dataset.ann_file={listed}')
    mmda('infer', checkpoint, listed, '--csv', 'deployed.csv', status=1)
    tested = [row['no_verdict'] for row in rows_of('work/scores.csv')]
    assert tested == [row['reason'] for row in rows_of('deployed.csv')]
    assert set(tested) == {'', *reasons}


def test_the_training_tool_writes_weights_that_score_as_it_does(monkeypatch):
    program = """
import sys; sys.path.insert(0, sys.argv[1])
import numpy as np, torch, fit as train
images, labels = map(torch.from_numpy, train.draw_examples(200, 0))
networks = {name: train.fit(images, labels, widths, 30) for name, widths in train.WIDTHS.items()}
train.save(networks, 'weights.npz')
grey = train.photograph(images[:5])
logits = {name: network(train.standardize(grey)).detach().numpy() for name, network in networks.items()}
np.savez('probe.npz', grey=grey[:, 0].numpy(), **logits)
"""
    run('python', '-c', program, ROOT / 'tools/face_check')
    monkeypatch.setattr(face_check, 'WEIGHTS', 'weights.npz')
    monkeypatch.setattr(face_check, '_layers', face_check._layers.__wrapped__)
    probe = np.load('probe.npz')
    for name in (face_check.QUICK, face_check.CAREFUL):
        assert probe[name].std() > 0.1
        ours = [face_check.face_logits(grey, name) for grey in probe['grey']]
        np.testing.assert_allclose(ours, probe[name], atol=0.01)
