import json
import shutil
from pathlib import Path

import pytest
from support import CASES, mmda, rows_of

from mmda_plugin.evaluation.score_files import read_scores
from mmda_plugin.evaluation.scores import COLUMNS, Scores


def metrics(text, *options):
    Path('s.txt').write_text(text)
    return json.loads(mmda('metrics', 's.txt', '--json', *options))


def test_metrics_from_our_scores_are_those_of_the_test(trained):
    found, stored = json.loads(mmda('metrics', trained, '--json')), json.loads((trained / 'metrics.json').read_text())
    assert found.items() <= stored.items()
    assert found['synthetic']
    assert '95% interval' in mmda('metrics', trained / 'scores.csv', '--by', 'video', '--bootstrap', 20)


@pytest.mark.parametrize(
    'text',
    [
        '0.9 1\n0.4 1\n0.6 0\n0.1 0\n',
        'Run 3\n\nLabel;Score\nlive;0,9\nlive;0,4\n\nspoof;0,6\nspoof;0,1\n',
        'score,is_bonafide\n9e-1,True\n.4,True\n.6,False\n.1,False',
    ],
)
def test_other_methods_files(text):
    found = metrics(text, '--threshold', 0.3)
    assert (found['auc'], found['hter'], found['live']) == (75, 25, 2)


def test_thresholds_come_from_validation_or_not_at_all():
    Path('val.txt').write_text('0.9 1\n0.7 0\n')
    assert metrics('0.85 1\n0.75 1\n0.1 0\n', '--val', 'val.txt')['bpcer'] == 50
    assert metrics('0.85 1\n0.1 0\n')['hter'] is None
    assert metrics('0.85 0\n0.1 1\n', '--live-label', 0)['auc'] == 100


@pytest.mark.parametrize(('row', 'cause'), [('nan 0', 'not a finite score'), ('0.2 7', 'not a label')])
def test_a_bad_row_is_named(row, cause):
    Path('s.txt').write_text(f'0.9 1\n\n{row}\n')
    printed = mmda('metrics', 's.txt', status=1)
    assert 's.txt, line 3' in printed
    assert cause in printed


def test_text_stays_text_and_comes_back_whole():
    rows = [
        (0.25, False, '=1+1', '@hall', '-a,"b".jpg', "'x", 'clip', 0.5, 'covered'),
        (0.5, True, '', 'D', '#é.jpg', '#7', 'v', 0.6, ''),
    ]
    Scores.from_rows(rows).write('s.csv')
    assert not any(cell.startswith(('=', '@', '-', '+')) for row in rows_of('s.csv') for cell in row.values())
    assert list(zip(*vars(read_scores('s.csv')).values(), strict=True)) == rows


@pytest.mark.parametrize(
    ('name', 'rows', 'auc'),
    [
        ('zero_is_live.csv', None, 100),
        ('commented_row.csv', 2, 100),
        ('excel_cp1252.csv', 6, 88.89),
        ('excel_utf16.txt', 6, 88.89),
    ],
)
def test_the_shared_cases(name, rows, auc):
    found = json.loads(mmda('metrics', CASES / 'scores' / name, '--json'))
    assert found['auc'] == pytest.approx(auc, abs=0.005)
    assert rows in (None, found['live'] + found['attacks'])
    assert 'excel' not in name or read_scores(CASES / 'scores' / name).path[0] == 'é.jpg'


@pytest.mark.parametrize('first', ['nan 0', 'None 0', '0.5', '0.3 1 x'])
def test_a_bad_first_row_is_no_title(first):
    Path('s.txt').write_text(f'{first}\n0.9 1\n0.2 0\n')
    assert 's.txt, line 1' in mmda('metrics', 's.txt', status=1)
    assert 'line 1' in mmda('metrics', CASES / 'scores/first_is_nan.txt', status=1)


def test_a_label_must_agree_with_its_attack_type():
    Path('s.txt').write_text('score,label,attack_type\n0.9,1,none\n0.8,1,1\n0.2,1,print\n')
    assert 'line 4: the label 1 means live' in mmda('metrics', 's.txt', status=1)


def test_a_subject_that_an_old_file_left_bare_is_no_remark():
    rows = [
        '#7,a,True,,0.9,D',
        'anna,b,False,print,0.1,d',
        '#anna,c,False,print,0.95,D',
        '#bob,x/bob/1,True,,0,D',
        '# a remark',
    ]
    Path('s.csv').write_text('\n'.join([','.join(COLUMNS), *rows]))
    scores = read_scores('s.csv')
    assert (list(scores.subject), set(scores.domain)) == (['#7', 'anna'], {'D'})


def test_two_models_scores_of_the_same_captures_are_not_pooled(trained):
    shutil.copy(trained / 'scores.csv', 'other.csv')
    assert 'score the same captures' in mmda('metrics', trained, 'other.csv', status=1)
    Path('other.csv').write_text((trained / 'scores.csv').read_text().replace('synthetic/', 'more/'))
    assert json.loads(mmda('metrics', trained, 'other.csv', '--json'))['live'] == 20
