from pathlib import Path

import numpy as np
import pytest
from support import calibration_of, captures_of, mmda

from mmda_plugin import FASInferencer
from mmda_plugin.deploy.calibrate import Goal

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
    return {name for name in before if before[name] != after[name]}


def verdicts(data_root):
    return np.array([result['is_live'] for result in FASInferencer('new.pth')(captures_of(data_root))])


def test_unlabelled_captures_change_only_the_map(calibrate, trained):
    calibrate(labelled=False)
    assert changed(trained) == {'maps'}
    assert 'already exists' in calibrate(labelled=False, status=1)


def test_live_captures_set_the_threshold_for_a_bpcer(calibrate, trained, data_root):
    assert 'APCER is unmeasured' in calibrate('--live', '--bpcer', 30, rows=LIVE, labelled=False)
    assert changed(trained) == {'thresholds'}
    assert (~verdicts(data_root)[LIVE]).sum() == 2


def test_both_classes_set_the_equal_error_rate(calibrate, trained, data_root):
    calibrate()
    assert changed(trained) == {'thresholds', 'maps'}
    accepted = verdicts(data_root)
    assert accepted[~LIVE].mean() == pytest.approx((~accepted[LIVE]).mean(), abs=0.051)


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
