import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, SMOKE, calibration_of, captures_of, mmda, rows_of

from mmda_plugin import FASInferencer
from mmda_plugin.deploy.correction import compare, corrected, excess_shift, fit_correction, held_out_odds
from mmda_plugin.deploy.goals import Goal

LIVE = np.array([True, True, False, False, False] * 5)


@pytest.fixture
def calibrate(trained, data_root):
    def command(*options, rows=slice(None), labelled=True, status=0):
        lines = np.array((data_root / 'lists/S-test.txt').read_text().splitlines())[rows]
        Path('list.txt').write_text('\n'.join(line if labelled else line[:-2] for line in lines))
        places = ['list.txt', '--data-root', data_root, '--out', 'new.pth']
        return mmda('calibrate', trained / 'best.pth', *places, *options, status=status)

    return command


def changed(trained):
    before, after = (calibration_of(path) for path in (trained / 'best.pth', 'new.pth'))
    assert after['origin']['source'] == 'calibrate'
    before, after = (one['statistics'] | {'thresholds': one['thresholds']} for one in (before, after))
    return {name for name in after if before.get(name) != after[name]}


def verdicts(data_root):
    return np.array([result['is_live'] for result in FASInferencer('new.pth')(captures_of(data_root))])


def test_unlabelled_captures_change_only_the_map(calibrate, trained):
    calibrate(labelled=False)
    assert changed(trained) == {'maps'}
    assert 'already exists' in calibrate(labelled=False, status=1)


def test_live_captures_set_the_threshold_for_a_bpcer(calibrate, trained, data_root):
    assert 'APCER is unmeasured' in calibrate('--live', '--bpcer', 30, rows=LIVE, labelled=False)
    assert changed(trained) == {'thresholds', 'live'}
    assert (~verdicts(data_root)[LIVE]).sum() == 2


def moved(trained, threshold):
    """The checkpoint as a camera that shifts every score would find it."""
    checkpoint = torch.load(trained / 'best.pth')
    checkpoint['calibration']['thresholds'] = dict.fromkeys(checkpoint['calibration']['thresholds'], threshold)
    torch.save(checkpoint, 'moved.pth')
    return 'moved.pth'


@pytest.fixture
def easy(data_root):
    """A camera whose attacks are tinted, which the source model never saw."""
    for number, capture in enumerate(captures_of(data_root) + captures_of(data_root, 'S-train')):
        path = Path(f'easy/p{number // 5}/{"live" if number % 5 < 2 else "print"}/{number}.png')
        path.parent.mkdir(parents=True, exist_ok=True)
        tint = (1, 1, 1) if number % 5 < 2 else (0.6, 0.8, 1)
        Image.fromarray((np.asarray(Image.open(capture['rgb'])) * tint).astype(np.uint8)).save(path)
    return 'easy'


def test_a_refit_learns_the_camera_says_by_how_much_and_exports(trained, easy):
    printed = mmda('calibrate', moved(trained, 0.999), easy, '--out', 'new.pth')
    before, after = re.search(r'rgb: refitted: HTER (\S+) -> (\S+) .*on held-out subjects', printed).groups()
    assert (float(before), float(after) < 15) == (50, True)
    mmda('export', 'new.pth', '--out', 'new.onnx')
    for model in ('new.pth', 'new.onnx'):
        mmda('infer', model, easy, '--csv', f'{model}.csv')
        assert json.loads(mmda('metrics', f'{model}.csv', '--json'))['hter'] < 15
    ours, theirs = ([float(row['score']) for row in rows_of(f'new.{end}.csv')] for end in ('pth', 'onnx'))
    assert ours == pytest.approx(theirs, abs=1e-4)

    assert 'rgb: kept as it was' in mmda('calibrate', 'new.pth', easy, '--out', 'again.pth')
    assert calibration_of('again.pth')['statistics'] == calibration_of('new.pth')['statistics']


def test_testing_uses_the_refit_and_other_subsets_keep_their_scores(trained, easy, data_root):
    mmda('calibrate', moved(trained, 0.999), easy, '--out', 'new.pth')
    captures, (old, new) = captures_of(data_root), map(FASInferencer, ('moved.pth', 'new.pth'))
    assert [one['score'] for one in new(captures)] == pytest.approx([one['score'] for one in old(captures)], abs=1e-6)
    options = ['--work-dir', 'work', '--cfg-options', 'test_dataloader.dataset.missing=depth,ir']
    mmda('test', SMOKE, 'new.pth', '--data-root', data_root, *options)
    expected = [one['score'] for one in new([capture['rgb'] for capture in captures])]
    assert [float(row['score']) for row in rows_of('work/scores.csv')] == pytest.approx(expected, abs=1e-4)


def test_live_faces_move_a_far_threshold_and_only_once(trained, data_root):
    lines = np.array((data_root / 'lists/S-test.txt').read_text().splitlines())[LIVE]
    Path('live.txt').write_text('\n'.join(lines))
    camera = ['live.txt', '--data-root', data_root]
    printed = mmda('check', *camera, '--checkpoint', moved(trained, 0.999))
    assert '100% of 10 live captures are rejected' in printed
    assert 'deviations below' in printed
    assert 'far from those: calibrate' in printed
    mmda('calibrate', 'moved.pth', *camera, '--out', 'new.pth')
    assert verdicts(data_root)[LIVE].any()
    assert '0.5 deviations below' in mmda('check', *camera, '--checkpoint', 'new.pth')
    mmda('calibrate', 'new.pth', *camera, '--out', 'again.pth')
    assert calibration_of('again.pth')['thresholds'] == pytest.approx(calibration_of('new.pth')['thresholds'], abs=1e-5)
    old = ROOT / 'tests/formats/format_2.ckpt'
    assert '--bpcer 5' in mmda('calibrate', old, *camera, '--out', 'old.pth', status=1)


def test_a_near_camera_whose_attacks_pass_is_told_to_calibrate(trained, data_root):
    lines = [line for name in 'CPW' for line in (data_root / f'lists/{name}-val.txt').read_text().splitlines()]
    Path('both.txt').write_text('\n'.join(lines))
    Path('live.txt').write_text('\n'.join(line for line in lines if line.endswith('1')))
    model = ['--data-root', data_root, '--checkpoint', trained / 'best.pth']
    assert 'The camera is near those' in mmda('check', 'live.txt', *model)
    assert 'too many attacks pass' in mmda('check', 'both.txt', *model)


def test_a_small_shift_is_left_alone():
    assert [excess_shift(margin, np.array([3.0, 2.0])) for margin in (0, 2.5, 3.9, 6)] == [-2, 0, 0, 2]


def test_the_correction_is_balanced_ridge_regression_of_what_the_model_leaves():
    rng = np.random.default_rng(0)
    truth, odds = np.arange(30) < 10, rng.normal(size=30)
    features = np.hstack([rng.normal(size=(30, 50)) * rng.uniform(0.1, 9, 50), np.full((30, 3), 7.0)])
    x = np.hstack([np.ones((30, 1)), (features - features.mean(0))[:, :50] / features.std(0)[:50] / 50**0.5])
    given, balance = 0.8 * odds / odds.std(), np.where(truth, 1.5, 0.75)
    weights = np.linalg.solve(x.T * balance @ x + np.diag([0] + [2] * 50), x.T * balance @ (2 * truth - 1 - given))
    correction = fit_correction(odds, features, truth)
    np.testing.assert_allclose(corrected(correction, odds, features), 2 * (given + x @ weights), atol=1e-4)
    assert not correction[-3:].any()


def test_near_copies_do_not_vouch_for_each_other():
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    truth, features = groups % 2 == 0, rng.normal(size=(40, 100))[groups] + 0.01 * rng.normal(size=(400, 100))
    odds = rng.normal(size=40)[groups]
    fitted = corrected(fit_correction(odds, features, truth), odds, features)
    change = compare(fitted >= 0, held_out_odds(odds, features, truth, groups) >= 0, truth, groups)
    assert (change.before < 5, change.after > 30) == (True, True)
    assert change.low < change.after - change.before - 8 < change.after - change.before + 8 < change.high


def test_an_apcer_holds_for_the_worst_attack_type(calibrate, data_root):
    calibrate('--apcer', 40)
    assert verdicts(data_root).reshape(5, 5)[:, 2:].sum(axis=0).max() == 1


@pytest.mark.parametrize(
    ('options', 'rows', 'message'),
    [
        (['--bpcer', 1], LIVE, 'needs 100 live captures or more, but there are 10'),
        (['--apcer', 10], slice(None), 'needs 10 videos or lone captures of print'),
        (['--apcer', 50], LIVE, 'no attacks'),
        ([], slice(5), 'needs 5 live captures'),
        (['--live'], slice(None), 'line 3 is print'),
        (['--bpcer', 0], LIVE, 'between 0 and 100'),
    ],
)
def test_what_the_captures_cannot_support_is_refused(calibrate, options, rows, message):
    assert message in calibrate(*options, rows=rows, status=1)
    assert not Path('new.pth').exists()


@pytest.mark.parametrize('count', [20, 39, 100])
def test_the_rate_holds_on_new_captures_on_average(count):
    # For uniform scores, a threshold is its own BPCER.
    draws = np.random.default_rng(0).random((2000, count))
    mean = np.mean([Goal('bpcer', 5).threshold(scores, np.ones(count), np.zeros(count)) for scores in draws])
    assert 0.045 < mean < 0.052
