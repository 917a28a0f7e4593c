import json
import statistics
from pathlib import Path

import pytest
from support import ROOT, SMOKE, mmda, rows_of

from mmda_plugin.datasets.synthetic import generate
from mmda_plugin.experiments import protocols
from mmda_plugin.experiments.protocol_plans import plan
from mmda_plugin.experiments.protocol_tables import latex


@pytest.fixture
def protocol(data_root):
    def command(name, *more, options=(), status=0):
        places = ['--recipe', 'smoke', '--data-root', data_root, '--work-dir', 'work']
        small = ['--cfg-options', 'train_cfg.max_epochs=1', 'model.head.depth=1', *options]
        return mmda('protocol', name, *places, *more, *small, status=status)

    return command


@pytest.fixture
def trainings(monkeypatch):
    started, train = [], protocols.train
    monkeypatch.setattr(protocols, 'train', lambda config: started.append(config.work_dir) or train(config))
    return started


@pytest.mark.parametrize(('name', 'count'), [('p1', 4), ('p2', 12), ('p3', 2), ('ablations', 23), ('baselines', 12)])
def test_plans_name_real_configs(name, count):
    jobs = {job for row in plan(name, 'paper') for job in row.jobs}
    assert len(jobs) == count
    assert all((ROOT / 'configs' / job.config).is_file() for job in jobs)


def test_a_failed_run_is_reported_and_only_it_is_repeated(protocol, trainings):
    Path('work/p3_cw_ps/seed_1/epoch_1.pth').mkdir(parents=True)
    assert 'error: work/p3_cw_ps/seed_1' in protocol('p3', '--seeds', 0, 1, status=1)
    assert [row['seeds'] for row in rows_of('work/p3.csv')] == ['1', '2']
    Path('work/p3_cw_ps/seed_1/epoch_1.pth').rmdir()
    trainings.clear()
    printed = protocol('p3', '--seeds', 0, 1)
    assert trainings == ['work/p3_cw_ps/seed_1']

    aucs = [json.loads(Path(f'work/p3_cw_ps/seed_{seed}/metrics.json').read_text())['auc'] for seed in (0, 1)]
    row = rows_of('work/p3.csv')[0]
    assert [float(row['AUC mean']), float(row['AUC deviation'])] == pytest.approx(
        [statistics.mean(aucs), statistics.stdev(aucs)]
    )
    assert 'synthetic' in printed
    assert '7.52' not in printed + Path('work/p3.tex').read_text()
    assert 'other settings' in protocol('p3', options=['optim_wrapper.optimizer.lr=0.5'], status=1)


def test_protocol_2_reuses_protocol_1_and_published_figures_need_published_lists(protocol, trainings, monkeypatch):
    monkeypatch.setattr(protocols, 'are_published', lambda lists, root: True)
    assert '4.21' in protocol('p1', '--papers-rule')
    printed = protocol('p2', '--papers-rule')
    assert len(trainings) == 4
    assert 'EER (epoch chosen on the test set)' in printed
    assert '11.10' in printed


def test_latex_keeps_text_as_text():
    assert r'a\&b\_c \textbackslash{}x \textless{} & 1 $\pm$ 2' in latex([['run', 'x'], [r'a&b_c \x <', '1 ± 2']], [])


def test_the_calibration_table_has_a_row_for_each_mode_that_the_data_allows():
    generate('data', subjects=(10, 2, 3))
    options = [
        '--recipe',
        'smoke',
        '--data-root',
        'data',
        '--work-dir',
        'work',
        '--cfg-options',
        'train_cfg.max_epochs=1',
    ]
    assert 'synthetic' in mmda('protocol', 'calibration', *options)
    rows = {row['captures from the camera']: row for row in rows_of('work/calibration.csv')}
    assert [name for name, row in rows.items() if row['mean'] != '-'] == [
        'none',
        '40 unlabelled, 40% live',
        '20 live',
        '40 labelled',
    ]
    mmda('test', SMOKE, 'work/p1_cpw_s/seed_0/best.pth', '--data-root', 'data', '--work-dir', 'plain')
    assert float(rows['none']['S']) == pytest.approx(
        json.loads(Path('plain/metrics.json').read_text())['hter'], abs=0.06
    )
