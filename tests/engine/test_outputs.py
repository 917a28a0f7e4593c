"""A run says what it was, and replaces nothing of the user's or of another run's."""

import hashlib
import json
import shutil
import stat
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from support import ROOT, SMOKE, mmda, train_smoke, write_image

from mmda_plugin import __version__
from mmda_plugin.datasets.synthetic import generate


@pytest.fixture
def work(trained):
    return Path(shutil.copytree(trained, 'work'))


def retest(data_root, *options, checkpoint='work/best.pth', config=SMOKE, status=0):
    options = ['--cfg-options', *options] if options else []
    return mmda('test', config, checkpoint, '--work-dir', 'work', '--data-root', data_root, *options, status=status)


def results():
    return json.loads(Path('work/metrics.json').read_text())


def test_a_work_directory_takes_one_training_at_a_time(data_root):
    with FileLock('work/.training.lock'):
        assert 'Another run is training' in train_smoke(data_root, 'work', status=1)
    assert not list(Path('work').glob('*.p*'))


def test_a_users_config_is_never_replaced(data_root):
    Path('e').mkdir()
    Path('e/my.py').write_text(text := f'_base_ = {str(SMOKE)!r}  # mine')
    mmda('train', 'e/my.py', '--work-dir', 'e', '--data-root', data_root)
    mmda('test', 'e/my.py', 'e/best.pth', '--work-dir', 'e', '--data-root', data_root)
    assert Path('e/my.py').read_text() == text
    assert 'MMDAClassifier' in Path('e/my_1.py').read_text()


@pytest.mark.parametrize(
    ('option', 'message'),
    [
        ('optim_wrapper.optimizer.lr=0.1', 'optim_wrapper.optimizer.lr at 0.003, not 0.1'),
        ('randomness.seed=5', 'randomness.seed at 0, not 5'),
        ('train_dataloader.dataset.split=test', 'other train captures'),
        ('val_dataloader.dataset.split=test', 'other val captures'),
    ],
)
def test_a_change_that_resuming_would_ignore_is_refused_and_not_saved(work, data_root, option, message):
    saved = (work / 'smoke.py').read_text()
    options = ['train_cfg.max_epochs=4', 'optim_wrapper.optimizer.lr=3e-3', option]
    assert message in train_smoke(data_root, work, *options, flags=['--resume'], status=1)
    assert 'earlier run' in train_smoke(data_root, work, *options, status=1)
    assert (work / 'smoke.py').read_text() == saved


def test_a_new_schedule_is_applied_and_a_report_does_not_mix_old_scores_with_new_weights(work, data_root):
    (work / 'best.pth').unlink()
    schedule = ['param_scheduler.type=MultiStepLR', 'param_scheduler.milestones=[2]', 'optim_wrapper.optimizer.lr=3e-3']
    train_smoke(data_root, work, 'train_cfg.max_epochs=4', *schedule, flags=['--resume'])
    assert torch.load(work / 'epoch_4.pth')['optimizer']['param_groups'][0]['lr'] == pytest.approx(3e-4)
    assert 'has changed since it was tested' in mmda('report', work, status=1)
    retest(data_root)
    mmda('report', work)


def test_the_data_root_overrides_a_saved_configs(work):
    generate('other', subjects=(1, 1, 2), seed=3)
    baked = "\nfor loader in (val_dataloader, test_dataloader): loader['dataset']['data_root'] = data_root"
    Path('old.py').write_text((work / 'smoke.py').read_text() + baked + '\ndel loader')
    for config in (work / 'smoke.py', 'old.py'):
        retest('other', 'default_hooks.results.overwrite=True', config=config)
        assert results()['live'] == 4


def test_results_say_what_they_are_of_and_give_way_to_nothing_else(work, data_root):
    tested = results()['tested']
    assert tested['checkpoint'] == {
        'path': 'best.pth',
        'sha256': hashlib.sha256((work / 'best.pth').read_bytes()).hexdigest(),
    }
    assert [Path(entry['path']).name for entry in tested['lists']] == ['S-test.txt']
    assert (tested['missing'], tested['precision'], tested['version']) == ([], 'fp32', __version__)
    assert (tested['calibration']['source'], results()['seen_before']) == ('validation', 0)
    before = results()
    assert 'other captures' in retest(data_root, 'test_dataloader.dataset.domains=W', status=1)
    assert 'other modalities' in retest(data_root, 'test_dataloader.dataset.missing=ir', status=1)
    assert 'the checkpoint best.pth' in retest(data_root, checkpoint=work / 'epoch_3.pth', status=1)
    assert results() == before


def test_results_that_do_not_say_what_they_are_of_are_kept(work, data_root):
    (work / 'metrics.json').write_text('{"hter": 1}')
    retest(data_root)
    assert [path.read_text() for path in work.glob('results_*/metrics.json')] == ['{"hter": 1}']


def test_testing_on_captures_that_trained_or_calibrated_the_model_is_said(trained, data_root):
    Path('some.txt').write_text('\n'.join((data_root / 'lists/S-test.txt').read_text().splitlines()[:15]))
    mmda('calibrate', trained / 'best.pth', 'some.txt', '--data-root', data_root, '--out', 'mine.pth')
    retest(data_root, 'test_dataloader.dataset.ann_file=[lists/S-test.txt,lists/W-train.txt]', checkpoint='mine.pth')
    assert results()['tested']['calibration']['source'] == 'calibrate'
    assert '35 of the captures trained or calibrated this model' in mmda('metrics', 'work')


def test_an_output_replaces_only_its_own_kind(work, data_root):
    picture = write_image('face.png').read_bytes()
    assert 'already exists' in mmda('report', work, '--out', work / 'scores.csv', status=1)
    assert 'already exists' in mmda(
        'check', 'lists/S-val.txt', '--data-root', data_root, '--sheet', 'face.png', status=1
    )
    assert Path('face.png').read_bytes() == picture
    for _ in range(2):
        mmda('report', work, '--out', 'page.html')
        mmda('check', 'lists/S-val.txt', '--data-root', data_root, '--sheet', 'sheet.png')


def test_embeddings_are_private_and_a_cache_that_cannot_be_written_is_named(data_root):
    Path('cache').mkdir(mode=0o755)
    frozen = [
        'model.freeze_backbone=True',
        'default_hooks.embeddings.type=StoredEmbeddingsHook',
        'train_cfg.max_epochs=1',
    ]
    train_smoke(data_root, 'work', *frozen)
    assert [stat.S_IMODE(path.stat().st_mode) for path in Path('cache').iterdir()] == [0o600]
    printed = train_smoke(
        data_root, 'next', *frozen, 'default_hooks.embeddings.cache_dir=work/best.pth/cache', status=1
    )
    assert 'Cannot write to the cache' in printed


def test_an_export_is_named_as_one_where_a_checkpoint_is_needed(data_root):
    shutil.copy(ROOT / 'tests/formats/format_1_export.bin', 'model.onnx')
    assert 'is an export' in mmda('calibrate', 'model.onnx', data_root, '--out', 'new.pth', status=1)
