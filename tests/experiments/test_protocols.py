import json
import shutil
import statistics
from collections import Counter
from pathlib import Path

import pytest
import torch
from mmpretrain.registry import DATASETS
from support import ROOT, SMOKE, mmda, rows_of

from mmda_plugin.configs import load_config
from mmda_plugin.datasets.dataset import MultimodalFASDataset
from mmda_plugin.datasets.synthetic import generate
from mmda_plugin.errors import MMDAError
from mmda_plugin.experiments import protocols
from mmda_plugin.experiments.protocol_plans import plan
from mmda_plugin.experiments.recipes import Recipe
from mmda_plugin.experiments.typesetting import latex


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


@pytest.mark.parametrize(
    ('name', 'count'), [('p1', 4), ('p2', 12), ('p3', 2), ('ablations', 23), ('baselines', 24), ('missing', 12)]
)
def test_plans_name_real_configs(name, count):
    jobs = {job for row in plan(name, Recipe('paper', {})) for job in row.jobs}
    assert len(jobs) == count
    for job in jobs if name in ('p1', 'p2', 'p3', 'ablations') else ():
        tested = load_config(job.config).test_dataloader.dataset
        assert tuple(tested.domains) == job.targets
        assert tuple(tested.get('missing', ())) == (job.data[0][2] if job.data else ())
    assert all((ROOT / 'configs' / job.config).is_file() for job in jobs)


def test_a_failed_run_is_reported_and_only_it_is_repeated(protocol, trainings):
    Path('work/p3_cw_ps/seed_1/epoch_1.pth').mkdir(parents=True)
    assert 'error: work/p3_cw_ps/seed_1' in protocol('p3', '--seeds', 0, 1, status=1)
    assert [row['seeds'] for row in rows_of('work/p3.csv')] == ['1', '2']
    mmda('report', 'work/p3_cw_ps/seed_0')
    assert '<title>p3_cw_ps, seed 0:' in Path('work/p3_cw_ps/seed_0/report.html').read_text()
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


def settings_of(folder, stage):
    return torch.load(f'{folder}/seed_0/best.pth')['config'][f'{stage}_dataloader']['dataset']


def test_an_attack_that_is_left_out_is_met_only_in_the_test(protocol, data_root):
    assert 'S: mask' in protocol('attacks', '--domains', 'S')
    for kind in ('mask', 'print', 'replay'):
        assert {row['attack_type'] for row in rows_of(f'work/attack_S_{kind}/seed_0/scores.csv')} == {'', kind}
        for stage in ('train', 'val'):
            dataset = DATASETS.build(settings_of(f'work/attack_S_{kind}', stage))
            assert dataset.captures.attack_types() == {'mask', 'print', 'replay'} - {kind}


def test_a_filter_that_could_leave_attacks_in_is_refused(data_root):
    with pytest.raises(MMDAError, match="no attack of the type 'masks', only mask, print, replay"):
        MultimodalFASDataset(['S'], data_root=data_root, without_attack_types=['masks'])
    Path('mine.txt').write_text('rgb,label,attack_type\na.jpg,1,\nb.jpg,0,Mask\nc.jpg,0,\n')
    with pytest.raises(MMDAError, match='line 4: this attack has no type'):
        MultimodalFASDataset(ann_file='mine.txt', data_root='.', modalities='rgb', without_attack_types='MASK')


def test_training_can_lack_modalities_in_a_share_of_its_captures(protocol, trainings):
    assert 'tested with 70% RGB only' in protocol('missing', '--targets', 'S')
    assert len(trainings) == 1
    dataset = DATASETS.build(settings_of('work/missing_cpw_s', 'train'))
    marks = Counter(tuple(dataset[row]['present'].tolist()) for row in range(len(dataset)))
    assert set(marks) == {(True, True, True), (True, False, False)}
    assert 8 < marks[True, False, False] < 28
    assert len({row['threshold'] for row in rows_of('work/missing_cpw_s_70/seed_0/scores.csv')}) == 2


def test_the_users_own_rgb_domains_are_left_out_in_turn_and_c_is_not_cefa(data_root):
    for domain, camera in (('C', 'W'), ('hall', 'P')):
        for path in (data_root / 'synthetic' / camera).glob('*/*/color/*'):
            person, video = path.parts[-4:-2]
            Path(domain, person, video[2:]).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(domain, person, video[2:], f'{video[0]}.jpg'))
        mmda('prepare', 'folder', domain, '--domain', domain, '--modalities', 'rgb')
    assert 'published list' not in mmda('check', '--modalities', 'rgb')
    printed = mmda('protocol', 'domains', '--recipe', 'smoke', '--work-dir', 'work')
    assert [row['run'] for row in rows_of('work/domains.csv')] == ['to C', 'to hall', 'mean']
    assert 'no depth or ir' in printed
    assert "papers'" not in printed
    assert settings_of('work/domain_C', 'train')['domains'] == ['hall']


def test_several_methods_share_a_table_with_the_best_in_bold(data_root, monkeypatch):
    monkeypatch.setattr(protocols, 'are_published', lambda lists, root: True)
    places = ['--data-root', data_root, '--work-dir', 'work', '--cfg-options', 'train_cfg.max_epochs=1']
    mmda('protocol', 'p1', '--recipe', 'paper', 'vit', '--budget', 'smoke', '--targets', 'S', *places)
    ours, vit, _, theirs = rows_of('work/p1_methods.csv')
    assert (theirs['method'], theirs['CPW to S: HTER mean']) == ("vit_smoke (the papers')", '44.05')
    for metric, choose in (('HTER', min), ('AUC', max)):
        best = choose(float(row[f'CPW to S: {metric} mean']) for row in (ours, vit))
        assert f'**{best:.2f}**' in Path('work/p1_methods.md').read_text()
        assert rf'\textbf{{{best:.2f}}}' in Path('work/p1_methods.tex').read_text()
    assert r'\textbf{4.21}' not in Path('work/p1_methods.tex').read_text()
