"""Kills, full disks, second runs and bad checkpoints."""

import json
import multiprocessing
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch
from support import SMOKE, assert_same_weights, mmda, train_in_own_group

RATE = 'optim_wrapper.optimizer.lr=3e-3'  # that of the trained fixture


def train(root, work_dir, *more, status=0):
    return mmda('train', SMOKE, '--data-root', root, '--work-dir', work_dir, *more, status=status)


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob('*.pth')}


def test_no_loader_worker_outlives_its_run(data_root):
    stages, settings = ('train', 'val', 'test'), ('num_workers=1', 'persistent_workers=True')
    options = ['--cfg-options', *(f'{stage}_dataloader.{setting}' for stage in stages for setting in settings)]
    others = set(multiprocessing.active_children())
    train(data_root, 'work', *options, 'train_cfg.max_epochs=1')
    assert set(multiprocessing.active_children()) <= others
    mmda('test', SMOKE, 'work/best.pth', '--data-root', data_root, *options)
    assert set(multiprocessing.active_children()) <= others
    assert 'The loss is' in train(data_root, 'failed', *options, 'optim_wrapper.optimizer.lr=1e30', status=1)
    assert set(multiprocessing.active_children()) <= others


def test_a_killed_run_resumes_to_the_same_weights(data_root):
    options = ['--resume', '--cfg-options', 'train_cfg.max_epochs=3', 'model.head.depth=2']
    options += ['train_dataloader.num_workers=2', 'train_dataloader.persistent_workers=True']
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(['mmda_plugin.engine', 'open_clip'])

    def start(work_dir):
        arguments = ['train', SMOKE, '--data-root', data_root, '--work-dir', Path(work_dir).resolve(), *options]
        process = context.Process(target=train_in_own_group, args=[arguments])
        process.start()
        while process.is_alive() and not Path(work_dir).exists():
            time.sleep(0.001)
        return process

    process, began = start('whole'), time.monotonic()
    process.join()
    duration, rng, in_a_save = time.monotonic() - began, random.Random(0), 0
    for trial in range(20):
        work_dir = Path(f'killed{trial}')
        process = start(work_dir)
        time.sleep(rng.uniform(0, 0.8 * duration))
        while trial % 2 and process.is_alive() and not any(work_dir.glob('.*.pth.partial')):
            time.sleep(0.0005)
        if process.is_alive():
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
        in_a_save += any(work_dir.glob('.*.pth.partial'))
        process = start(work_dir)
        process.join()
        assert process.exitcode == 0
        for name in ('best.pth', 'epoch_3.pth'):
            assert_same_weights(work_dir / name, Path('whole', name))
        assert (work_dir / 'history.json').read_text() == Path('whole/history.json').read_text()
    assert in_a_save


def test_a_run_stopped_after_any_write_resumes_to_the_same_files(data_root, monkeypatch):
    """A random kill seldom falls between two writes, so the folder is copied after each."""
    stops, replace = [], os.replace

    def replace_and_copy(source, target):
        replace(source, target)
        if Path(target).with_name('best.pth').exists():
            stops.append(shutil.copytree('work', f'stop{len(stops)}'))

    options = ['--resume', '--cfg-options', RATE, 'train_cfg.max_epochs=3', 'default_hooks.checkpoint.interval=2']
    with monkeypatch.context() as patch:
        patch.setattr(os, 'replace', replace_and_copy)
        train(data_root, 'work', *options)
    whole = Path('work').rename('whole')
    history = json.loads((whole / 'history.json').read_text())
    best = torch.load(whole / 'best.pth', weights_only=True)['meta']['epoch']
    assert [epoch['epoch'] for epoch in history if epoch['chosen']] == [best]
    assert len(stops) >= 8
    for stop in stops:
        Path(stop).rename('work')
        train(data_root, 'work', *options)
        for name in ('best.pth', 'epoch_3.pth'):
            assert_same_weights(f'work/{name}', whole / name)
        assert json.loads(Path('work/history.json').read_text()) == history
        shutil.rmtree('work')


@pytest.mark.skipif(not Path('/dev/full').exists(), reason='needs a device that is always full')
@pytest.mark.parametrize('background', [False, True])
def test_a_full_disk_loses_no_earlier_checkpoint(trained, data_root, background):
    before = files(shutil.copytree(trained, 'work'))
    for name in ('best.pth', 'epoch_4.pth'):
        Path(f'work/.{name}.partial').symlink_to('/dev/full')
    options = [RATE, 'train_cfg.max_epochs=4', f'default_hooks.checkpoint.background={background}']
    assert 'Could not write' in train(data_root, 'work', '--resume', '--cfg-options', *options, status=1)
    assert files('work') == before


def test_writing_in_the_background_saves_the_same(data_root):
    for background in (False, True):
        train(data_root, f'{background}', '--cfg-options', f'default_hooks.checkpoint.background={background}')
    for name in ('best.pth', 'epoch_1.pth', 'epoch_2.pth'):
        assert_same_weights(f'True/{name}', f'False/{name}')


def test_a_non_finite_loss_stops_the_run(trained, data_root):
    before = files(shutil.copytree(trained, 'work'))
    options = [RATE, 'train_cfg.max_epochs=5', 'model.head.loss.form=released', 'model.head.loss.logit_scale=nan']
    assert 'The loss is nan in epoch 4' in train(data_root, 'work', '--resume', '--cfg-options', *options, status=1)
    assert files('work') == before


def test_a_second_run_must_ask_to_overwrite(trained, data_root):
    before = files(shutil.copytree(trained, 'work'))
    assert 'earlier run' in train(data_root, 'work', status=1)
    assert 'earlier run' in train(data_root, 'work', '--resume', trained / 'epoch_2.pth', status=1)
    other_split = ['--cfg-options', 'train_dataloader.dataset.domains=C,S']
    assert 'cannot resume there' in train(data_root, 'work', '--resume', *other_split, status=1)
    assert files('work') == before
    train(data_root, 'work', '--cfg-options', 'default_hooks.checkpoint.overwrite=True')
    assert sorted(files('work')) == ['best.pth', 'epoch_1.pth', 'epoch_2.pth']
    assert files('work')['best.pth'] != before['best.pth']


class Trap:
    def __reduce__(self):
        return os.mkdir, ('sprung',)


def test_bad_checkpoints_are_refused(trained, data_root):
    def refusal(path, *options):
        options = ['--cfg-options', *options] if options else []
        return mmda('test', SMOKE, path, '--data-root', data_root, *options, status=1).rpartition('error: ')[2]

    best = trained / 'best.pth'
    Path('cut.pth').write_bytes(best.read_bytes()[:-1000])
    checkpoint = torch.load(best, weights_only=True)
    torch.save(checkpoint | {'extra': Trap()}, 'pickled.pth')
    torch.save(checkpoint | {'format_version': 99}, 'newer.pth')
    assert 'cut.pth is truncated' in refusal('cut.pth')
    assert 'pickled.pth holds a pickled Python object' in refusal('pickled.pth')
    assert 'Upgrade' in refusal('newer.pth')
    assert 'unexpected keys, such as head.adapt.3' in refusal(best, 'model.head.depth=3')
    assert 'another shape' in refusal(best, 'model.head.num_experts=2')
    assert 'attention is md2a there and da here' in refusal(best, 'model.neck.attention=da')
    assert 'modalities is' in refusal(best, 'model.modalities=depth,rgb,ir')
    assert not Path('sprung').exists()


def test_resuming_runs_nothing_from_the_checkpoint(trained, data_root):
    checkpoint = torch.load(trained / 'epoch_3.pth', weights_only=True)
    checkpoint['meta']['config'] = f'open({str(Path("sprung").resolve())!r}, "w")'
    torch.save(checkpoint, 'theirs.pth')
    train(data_root, 'work', '--resume', 'theirs.pth', '--cfg-options', RATE)
    assert not Path('sprung').exists()
    assert 'no optimiser state' in train(data_root, 'other', '--resume', trained / 'best.pth', status=1)
