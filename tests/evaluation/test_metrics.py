"""The metrics against plain counting."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from mmda_plugin.errors import MMDAError
from mmda_plugin.evaluation.resampling import Headline, bootstrap
from mmda_plugin.evaluation.scores import Scores
from mmda_plugin.evaluation.summary import HEADLINE, format_summary, summarize


def table(scores, kinds, threshold=0.5, videos=None):
    videos = videos or [''] * len(scores)
    rows = zip(scores, kinds, videos, strict=True)
    return Scores.from_rows([(score, not kind, kind, 'D', '', '', video, threshold, '') for score, kind, video in rows])


def accepted(scores, threshold):
    return Fraction(100 * sum(bool(score >= threshold) for score in scores), len(scores))


@pytest.mark.parametrize('seed', range(60))
def test_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    kinds = ['', 'print', *rng.choice(['', 'print', 'mask'], rng.integers(1, 150)).tolist()]
    scores = rng.random(len(kinds)) + 0.3 * (np.array(kinds) == '')
    scores = (scores.round(1) if seed % 2 else scores).tolist()
    threshold = scores[0]
    groups = {kind: [score for score, of in zip(scores, kinds, strict=True) if of == kind] for kind in set(kinds)}
    live = groups.pop('')
    attacks = [score for group in groups.values() for score in group]

    def rates(at):
        return accepted(attacks, at), 100 - accepted(live, at)

    def apcer(at):
        return max(accepted(group, at) for group in groups.values())

    midpoints = [(low + high) / 2 for low, high in pairwise(sorted(set(scores)))]
    equal = min(midpoints, key=lambda at: (abs(rates(at)[0] - rates(at)[1]), -at))
    cuts = [*set(scores), 9]
    expected = {
        'hter': sum(rates(threshold)) / 2,
        'eer': sum(rates(equal)) / 2,
        'eer_threshold': equal,
        'auc': 100 * np.mean([(one > other) + (one == other) / 2 for one in live for other in attacks]),
        'apcer': apcer(threshold),
        'bpcer': rates(threshold)[1],
        'acer': (apcer(threshold) + rates(threshold)[1]) / 2,
        'bpcer_at_apcer_5': min(rates(at)[1] for at in cuts if apcer(at) <= 5),
        'tpr_at_fpr_1': max(accepted(live, at) for at in cuts if rates(at)[0] <= 1),
    }
    found = summarize(table(scores, kinds, threshold))
    assert {name: found[name] for name in expected} == pytest.approx(
        {name: float(value) for name, value in expected.items()}
    )


def test_one_class_gives_only_its_own_rate():
    live, attacks = summarize(table([0.2, 0.9], ['', ''])), summarize(table([0.2, 0.9], ['mask', 'mask']))
    assert (live['bpcer'], live['apcer'], live['hter'], live['auc']) == (50, None, None, None)
    assert (attacks['bpcer'], attacks['apcer'], attacks['eer']) == (None, 50, None)


def test_equal_scores_are_chance():
    found = summarize(table([0.5] * 3, ['', 'mask', '']))
    assert (found['eer'], found['auc'], found['hter']) == (50, 50, 50)


@pytest.mark.parametrize('bad', [np.nan, np.inf])
def test_a_score_that_is_not_finite_is_an_error(bad):
    with pytest.raises(MMDAError, match='1 of 2 scores are NaN or infinite'):
        summarize(table([bad, 0.1], ['', 'mask']))


def test_repeating_frames_does_not_narrow_an_interval():
    scores, kinds = np.random.default_rng(0).random(40).tolist(), ['', 'mask'] * 20
    videos = [f'v{number}' for number in range(40)]
    once = bootstrap(table(scores, kinds, videos=videos), 100)
    assert once['hter'][1] - once['hter'][0] > 20
    assert bootstrap(table(scores * 10, kinds * 10, videos=videos * 10), 100)['hter'] == pytest.approx(once['hter'])


def test_a_video_scores_the_mean_of_its_frames():
    videos = table([0.2, 0.1, 0.9], ['', 'mask', ''], videos=['a', 'b', 'a']).by_video()
    assert videos.score.tolist() == pytest.approx([0.55, 0.1])
    with pytest.raises(MMDAError, match='both live and attack'):
        table([0.2, 0.1], ['', 'mask'], videos=['a', 'a']).by_video()


@pytest.mark.parametrize('seed', range(20))
def test_counting_rows_several_times_is_repeating_them(seed):
    rng = np.random.default_rng(seed)
    kinds = ['', 'print', 'mask', *rng.choice(['', 'print', 'mask'], 40).tolist()]
    scores = table((rng.random(43) + 0.3 * (np.array(kinds) == '')).round(1 + seed % 3).tolist(), kinds)
    times = np.concatenate([[1, 1, 1], rng.integers(0, 4, 40)])
    repeated = summarize(scores[np.repeat(np.arange(43), times)])
    assert Headline(scores)(times) == pytest.approx({name: repeated[name] for name in HEADLINE})


@pytest.mark.parametrize(
    ('each', 'shown'),
    [(19, []), (48, ['APCER 5%']), (50, ['APCER 5%', 'FPR 1%']), (500, ['APCER 1%', 'APCER 5%', 'FPR 1%', 'FPR 0.1%'])],
)
def test_an_operating_point_needs_enough_attacks(each, shown):
    kinds = ['', 'print', 'mask'] * each
    printed = format_summary(summarize(table(np.linspace(0, 1, len(kinds)).tolist(), kinds)))
    assert [point for point in ('APCER 1%', 'APCER 5%', 'FPR 1%', 'FPR 0.1%') if point in printed] == shown
