"""The GPU path, as far as a CPU can show it."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import mmpretrain
import pytest
import torch
from support import ROOT, SMOKE, assert_same_weights, calibration_of, mmda, run, tiny_model, train_smoke

from mmda_plugin import hardware
from mmda_plugin.engine import settings
from mmda_plugin.engine.train_loops import fitting_micro_batch
from mmda_plugin.engine.train_step import GlobalBatchOptimWrapper
from mmda_plugin.errors import MMDAError


@pytest.mark.parametrize(
    'variants', [('fast', 'a missing modality'), ('mmda_plus', 'mmda_plus, frozen'), ('dadm', 'edge')]
)
def test_every_command_keeps_to_a_second_devices_rules(variants):
    printed = run('python', ROOT / 'tests/engine/on_second_device.py', *variants)
    assert int(re.search(r'(\d+) operations ran on gpu', printed)[1]) > 1000


def test_the_gpu_check_refuses_a_machine_without_one():
    printed = run('python', ROOT / 'tools/gpu_check.py', status=1, CUDA_VISIBLE_DEVICES='-1')
    assert 'There is no GPU here' in printed


@pytest.mark.parametrize(('generation', 'best'), [(9, 'bf16'), (8, 'bf16'), (7, 'fp16'), (6, 'fp32')])
def test_a_card_gets_the_best_precision_that_it_has(monkeypatch, generation, best):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda device: (generation, 0))
    assert hardware.native_precisions.__wrapped__(torch.device('cuda'))[0] == best


def test_tf32_lasts_only_for_its_block():
    with hardware.tf32():
        with hardware.tf32():
            assert torch.backends.cuda.matmul.allow_tf32
        assert torch.backends.cuda.matmul.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_fp16_scales_the_loss_and_skips_a_step_that_overflows():
    def step(precision, factor):
        model = tiny_model(precision=precision, neck=dict(type='MD2ANeck', attention='da')).train()
        wrapper = GlobalBatchOptimWrapper(torch.optim.SGD(model.parameters(), lr=1 / factor))
        weights = model.backbone.visual.transformer.resblocks[0].mlp.c_fc.weight
        before, images = weights.detach().clone(), torch.randn(2, 3, 3, 32, 32)
        weights.data.sub_(before)  # at zero, no update is lost to rounding
        with wrapper.optim_context(model):
            loss = factor * model(images)[:, 0].sum()
        wrapper.update_params(loss)
        return weights.detach(), wrapper.state_dict().get('loss_scaler', {}).get('scale')

    # Unscaled, gradients of this size would be zero in fp16.
    (exact, _), (scaled, scale) = step('fp32', 1e-6), step('fp16', 1e-6)
    assert (scaled - exact).norm() < 0.05 * exact.norm()
    skipped, lowered = step('fp16', 1e6)
    assert not skipped.any()
    assert lowered == scale / 2


def test_an_fp16_run_resumes_with_its_scale(data_root):
    options = ['model.precision=fp16', 'model.head.depth=1', 'optim_wrapper.clip_grad.max_norm=1']
    train_smoke(data_root, 'whole', *options)
    train_smoke(data_root, 'resumed', *options, flags=['--resume', 'whole/epoch_1.pth'])
    assert_same_weights('whole/epoch_2.pth', 'resumed/epoch_2.pth')
    whole, resumed = (torch.load(f'{name}/epoch_2.pth')['optimizer']['loss_scaler'] for name in ('whole', 'resumed'))
    assert whole == resumed
    assert calibration_of('whole/best.pth')['precision'] == 'fp16'


def test_amp_and_auto_scale_lr_work_in_our_tools_and_the_stock_ones(data_root, monkeypatch):
    monkeypatch.setattr('mmda_plugin.models.classifiers.base.native_precisions', lambda device: ('bf16', 'fp32'))
    monkeypatch.setenv('LOCAL_RANK', '0')
    options = ['--cfg-options', f'data_root={data_root}', 'train_dataloader.batch_size=24', 'model.head.depth=1']
    for name in ('ours', 'stock'):
        flags = ['--amp', '--work-dir', name, *options]
        for tool, *arguments in (('train', SMOKE, '--auto-scale-lr'), ('test', SMOKE, f'{name}/best.pth')):
            if name == 'ours':
                mmda(tool, *arguments, *flags)
            else:
                monkeypatch.setattr(sys, 'argv', [tool, *map(str, arguments), *flags])
                runpy.run_path(str(Path(mmpretrain.__file__).parent / f'.mim/tools/{tool}.py'), run_name='__main__')
    assert_same_weights('ours/best.pth', 'stock/best.pth')
    assert Path('ours/scores.csv').read_text() == Path('stock/scores.csv').read_text()
    assert calibration_of('ours/best.pth')['precision'] == 'bf16'
    assert torch.load('ours/epoch_2.pth')['optimizer']['param_groups'][0]['lr'] == 1e-3 / 2


def test_a_run_starts_by_saying_how_it_trains_and_soon_for_how_long(data_root):
    printed = train_smoke(data_root, 'work', 'train_dataloader.batch_sampler.micro_batch=10')
    assert re.search(r'Training on .*, in fp32. A step is 48 samples, in micro-batches of 10', printed)
    assert re.search(r'about 0:00:\d\d of training left', printed.partition('Epoch(train)')[0])


def test_micro_batches_follow_the_work_in_a_sample():
    model = tiny_model()
    for sizes, fitting in (([224] * 3, 8), ([224], 24), ([96] * 3, 43), ([224] * 6, 4)):
        model.image_sizes = sizes
        assert fitting_micro_batch(model) == fitting


@pytest.mark.skipif(torch.cuda.is_available(), reason='needs a machine whose PyTorch has no GPU')
@pytest.mark.parametrize('says', ['GPU 0: Tesla K80', 'Failed to initialize NVML: Driver/library version mismatch'])
def test_a_card_that_pytorch_cannot_use_is_an_error(data_root, monkeypatch, says):
    Path('nvidia-smi').write_text(f'#!/bin/sh\necho "{says}"\n')
    Path('nvidia-smi').chmod(0o755)
    monkeypatch.setenv('PATH', str(Path.cwd()), prepend=':')
    monkeypatch.delenv('CUDA_VISIBLE_DEVICES', raising=False)
    printed = train_smoke(data_root, 'work', status=1)
    assert all(part in printed for part in (says, 'pytorch.org', 'CUDA_VISIBLE_DEVICES=-1'))
    assert not Path('work').exists()
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '-1')
    hardware.require_usable_gpu()


def test_a_card_without_kernels_is_an_error(monkeypatch):
    def no_kernel(*arguments, **settings):
        raise RuntimeError('CUDA error: no kernel image is available for execution on the device\nmore')

    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch, 'ones', no_kernel)
    with pytest.raises(MMDAError, match=r'cannot run on this GPU: CUDA error: no kernel image .* Install'):
        hardware.require_usable_gpu()


@pytest.mark.parametrize(('megabytes', 'workers'), [(1, 0), (3, 1)])
def test_small_shared_memory_costs_workers_and_not_the_run(data_root, monkeypatch, megabytes, workers):
    monkeypatch.setattr(settings, 'SHARED_MEMORY', Path.cwd())
    monkeypatch.setattr(shutil, 'disk_usage', lambda path: SimpleNamespace(free=megabytes * 10**6))
    printed = train_smoke(data_root, 'work', 'train_dataloader.num_workers=2', 'train_dataloader.prefetch_factor=2')
    assert f'has room for {workers} of 2 train workers' in printed
    assert torch.load('work/best.pth')['config']['train_dataloader']['num_workers'] == workers
    assert len(json.loads(Path('work/history.json').read_text())) == 2
