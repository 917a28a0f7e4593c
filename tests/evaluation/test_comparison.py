import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_ind
from support import mmda

from mmda_plugin.evaluation.comparison import Pair, compare, welch_interval
from mmda_plugin.evaluation.scores import Scores


def two_methods(rng, videos=120, frames=3, gain=0.0):
    """Both see how hard each video is, and add errors of their own, mostly by video."""
    live, hard = np.arange(videos) % 3 == 0, rng.normal(size=videos)
    for lead in (1.5, 1.5 + gain):
        values = (lead * live + 0.7 * hard + 0.7 * rng.normal(size=videos))[:, None] + 0.2 * rng.normal(
            size=(videos, frames)
        )
        yield Scores.from_rows(
            [
                (score, live[video], '', 'D', f'{video}/{frame}.jpg', '', f'v{video}', 0.75, '')
                for (video, frame), score in np.ndenumerate(values)
            ]
        )


def test_the_interval_of_two_equal_methods_covers_zero_95_times_in_100():
    rng, covered = np.random.default_rng(0), []
    for trial in range(500):
        first, second = two_methods(rng)
        found = compare([Pair([first], [second])], 200, trial)
        covered.append([low <= 0 <= high for low, high in (figure['over_videos'] for figure in found.values())])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.03)


def test_the_interval_over_seeds_is_welchs():
    first, second = np.array([1.0, 2.5, 1.2]), np.array([4.0, 9.0, 3.0, 5.5])
    assert welch_interval(first, second) == pytest.approx(
        ttest_ind(second, first, equal_var=False).confidence_interval()
    )


def test_rows_are_paired_by_name_and_seeds_are_averaged():
    rng, aucs = np.random.default_rng(1), []
    for seed in range(3):
        first, second = two_methods(np.random.default_rng(1), gain=1.5)
        for scores in (first, second):
            scores.score += 0.2 * rng.normal(size=len(scores))
        for name, scores in (('a', first), ('b', second[rng.permutation(len(second))])):
            scores.write(f'{name}/p1_x/seed_{seed}/scores.csv')
            Path(f'{name}/p1_x/seed_{seed}/metrics.json').write_text('{"threshold": 0.75}')
            aucs.append(json.loads(mmda('metrics', f'{name}/p1_x/seed_{seed}', '--json'))['auc'])
    auc = json.loads(mmda('compare', 'a', 'b', '--json', '--bootstrap', 100))['figures']['auc']
    assert auc['difference'] == pytest.approx(np.mean(aucs[1::2]) - np.mean(aucs[::2]))
    assert 0 < auc['over_videos'][0] < auc['difference'] < auc['over_seeds'][1]
    assert mmda('compare', 'a/p1_x', 'b/p1_x', '--bootstrap', 100).splitlines()[4].split('|')[-2].strip() == 'B'

    second[np.arange(len(second))[::-1]].write('reversed.csv')
    same = json.loads(mmda('compare', 'b/p1_x/seed_2', 'reversed.csv', '--json', '--bootstrap', 20))['figures']
    assert {name: figure['over_videos'] for name, figure in same.items()} == {'eer': [0, 0], 'auc': [0, 0]}


def test_other_captures_are_refused():
    first, second = two_methods(np.random.default_rng(0))
    first.write('a.csv')
    second[np.arange(5, len(second))].write('b.csv')
    assert 'one has 360 captures and the other 355' in mmda('compare', 'a.csv', 'b.csv', status=1)
    second.path[7] = 'stranger.jpg'
    second.write('b.csv')
    assert 'only one has 2/1.jpg' in mmda('compare', 'a.csv', 'b.csv', status=1)
