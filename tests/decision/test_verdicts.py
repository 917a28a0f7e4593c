import json
import math

import numpy as np
import pytest

from mmda_plugin.decision import verdicts
from mmda_plugin.decision.calibration import Calibration, up_to_fp32
from mmda_plugin.decision.verdicts import judge
from mmda_plugin.evaluation.scores import Scores

MAPS = np.random.default_rng(0).random((3, 2, 2), np.float32)
CALIBRATION = Calibration(('rgb', 'ir'), np.array([0.3, math.nan, 0.6]), {'maps': MAPS}, 'bf16', {'captures': 9})


def test_a_calibration_comes_back_whole_from_plain_data():
    found = Calibration.from_plain(json.loads(json.dumps(CALIBRATION.to_plain(), allow_nan=False)))
    assert found.to_plain()['thresholds'] == {'rgb': 0.3, 'rgb+ir': 0.6}
    np.testing.assert_array_equal(found.thresholds, CALIBRATION.thresholds)
    np.testing.assert_array_equal(found.statistics['maps'], MAPS, strict=True)
    assert (found.modalities, found.precision, found.origin) == (('rgb', 'ir'), 'bf16', {'captures': 9})


@pytest.mark.parametrize(
    ('score', 'present', 'live', 'failed'),
    [
        (0.3, [True, False], True, False),
        (0.3, [True, True], False, False),
        (1.0, [False, True], False, True),
        (math.nan, [True, True], False, True),
        (math.inf, [True, True], False, True),
    ],
)
def test_only_a_finite_score_at_its_subsets_threshold_is_live(score, present, live, failed):
    result = judge(score, np.array(present), CALIBRATION)
    assert (result['is_live'], 'error' in result) == (live, failed)


def test_rounding_a_threshold_changes_no_verdict_on_fp32_scores():
    for threshold in np.random.default_rng(0).random(200).tolist():
        nearest = np.float32(threshold)
        scores = np.array([np.nextafter(nearest, np.float32(0)), nearest, np.nextafter(nearest, np.float32(1))])
        assert ((scores >= np.float32(up_to_fp32(threshold))) == (scores.astype(float) >= threshold)).all()


@pytest.mark.parametrize(
    ('reasons', 'is_live'),
    [(['no_face', 'face_too_small'], True), (['no_face'] * 3, False), (['covered'], False), (['several_faces'], False)],
)
def test_only_frames_that_show_nobody_are_passed_over_and_at_most_half(reasons, is_live):
    good = dict(score=0.9, threshold=0.5, modalities=['rgb'])
    assert verdicts.pool([good, good, *[verdicts.failure('', reason) for reason in reasons]])['is_live'] is is_live


def test_scores_by_video_have_the_verdicts_that_a_door_gives():
    rng, rows, expected = np.random.default_rng(0), [], []
    for video in range(300):
        attempt = []
        for reason in rng.choice(
            ['', 'no_face', 'unclear_face', 'covered'], rng.integers(1, 6), p=[0.6, 0.2, 0.15, 0.05]
        ):
            score = 0.0 if reason else rng.uniform(0.3, 1)
            attempt.append(
                verdicts.failure('None.', reason) if reason else dict(score=score, threshold=0.5, modalities=['rgb'])
            )
            rows.append((score, True, '', 'all', '', '', str(video), 0.5, reason))
        expected.append(verdicts.pool(attempt)['score'] or 0)
    assert 50 < np.count_nonzero(expected) < 250
    np.testing.assert_allclose(Scores.from_rows(rows).by_video().score, expected)
