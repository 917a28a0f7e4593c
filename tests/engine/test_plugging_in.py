"""Stock and users' parts, hooks, transforms and loops, with our data and commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.registry import init_default_scope
from mmpretrain.registry import DATASETS, MODELS
from support import SMOKE, assert_same_weights, captures_of, mmda, rows_of, tiny_model, weights_of
from torch import nn

from mmda_plugin import FASInferencer
from mmda_plugin.configs import load_config
from mmda_plugin.datasets.domains import domain_names, number_domains
from mmda_plugin.errors import MMDAError
from mmda_plugin.evaluation.rates import eer_threshold
from mmda_plugin.models import FASModel

NARROW = 'model = dict(head=dict(depth=1, hidden_channels=8))\n'


@MODELS.register_module(force=True)
class WeightedNeck(nn.Module):
    def __init__(self, num_tokens):
        super().__init__()
        self.weights = nn.Parameter(torch.ones(num_tokens, 1))

    def forward(self, inputs):
        return ((inputs[-1] * self.weights).sum(dim=1),)


@MODELS.register_module(force=True)
class EarlyFusion(FASModel):
    """A whole method that fuses inside its tower."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.tower = nn.Conv2d(3 * len(self.modalities), 8, kernel_size=8, stride=8)
        self.classifier = nn.Linear(8, 2)

    def embed(self, images, present):
        with self.autocast():
            return self.tower(images.flatten(1, 2)).relu().mean(dim=(2, 3)).float()

    def classify(self, embedded, present, domains=None):
        return self.classifier(embedded)


@pytest.fixture
def run_config(data_root):
    def train_and_test(text, work='work', flags=(), base=SMOKE):
        Path('mine.py').write_text(f'_base_ = {str(base)!r}\n{text}')
        places = ['--data-root', data_root, '--work-dir', work]
        mmda('train', 'mine.py', *places, *flags)
        mmda('test', 'mine.py', next(Path(work).glob('best*.pth')), *places)

    return train_and_test


def assert_deployable(data_root, config=None, path='work/best.pth', used=('rgb', 'ir')):
    """The checkpoint scores as it tested, and a subset's threshold is that of its own validation scores."""
    inferencer = FASInferencer(path, config=config)
    tested = [float(row['score']) for row in rows_of('work/scores.csv')]
    assert [result['score'] for result in inferencer(captures_of(data_root))] == pytest.approx(tested, abs=1e-5)
    captures = [capture for domain in 'CPW' for capture in captures_of(data_root, f'{domain}-val')]
    results = inferencer([{name: capture[name] for name in used} for capture in captures])
    live = np.array(['_live' in str(capture['rgb']) for capture in captures])
    expected = eer_threshold(live, np.array([result['score'] for result in results]))
    assert results[0]['threshold'] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    'model',
    [
        "neck=dict(_delete_=True, type='WeightedNeck')",
        "neck=dict(_delete_=True, type='NonLinearNeck', hid_channels=16, out_channels=16, with_avg_pool=False)",
        "neck=None, head=dict(_delete_=True, type='LinearClsHead', cal_acc=True)",
        "head=dict(depth=1, loss=dict(_delete_=True, type='FocalLoss'))",
        "_delete_=True, type='EarlyFusion', precision='fp32'",
    ],
)
def test_a_part_trains_tests_and_deploys(run_config, data_root, model):
    run_config(f'model = dict({model})')
    assert_deployable(data_root, 'mine.py')


@pytest.mark.parametrize(
    ('part', 'message'),
    [
        (dict(neck=dict(type='GlobalAveragePooling')), 'The neck GlobalAveragePooling does not fit'),
        (dict(neck=dict(type='GlobalAveragePooling', dim=1)), r'turned 7 samples into \(7, 3\)'),
        (dict(head=dict(type='LinearClsHead', num_classes=5)), r'it gave \(7, 5\)'),
        (dict(head=dict(type='MultiLabelLinearClsHead')), 'not the softmax'),
        (dict(head=dict(type='UDSAHead', loss=dict(type='PixelReconstructionLoss'))), 'The head UDSAHead does not fit'),
    ],
)
def test_a_part_that_cannot_fit_is_refused_when_it_is_built(part, message):
    init_default_scope('mmpretrain')
    with pytest.raises(MMDAError, match=message):
        MODELS.build(load_config(SMOKE).model.to_dict() | part)


def test_our_flip_deploys_with_every_subset(run_config, data_root):
    head = "dict(_delete_=True, type='FLIPHead', prompts_per_class=2, text_cfg=dict(width=16, heads=2, layers=1))"
    run_config(f"model = dict(type='FLIPClassifier', neck=None, head={head})\ncustom_hooks = [dict(type='EMAHook')]")
    assert_deployable(data_root)
    assert 'HTER' in mmda('calibrate', 'work/best.pth', data_root / 'lists/S-val.txt', '--out', 'mine.pth')


def test_lora_trains_deploys_and_exports(run_config, data_root):
    run_config('model = dict(backbone=dict(lora=dict(rank=2)), head=dict(depth=1))')
    first, last = weights_of('work/epoch_1.pth'), weights_of('work/epoch_2.pth')
    moved = {name for name in first if name.startswith('backbone.') and not torch.equal(first[name], last[name])}
    assert {name.rpartition('.')[2] for name in moved} == {'up', 'down'}
    assert_deployable(data_root)
    assert 'is within' in mmda('export', 'work/best.pth', '--out', 'model.onnx')


@pytest.mark.parametrize('buffers', [False, True])
def test_averaged_weights_are_saved_with_their_own_thresholds(run_config, data_root, buffers):
    averaged = f"{NARROW}custom_hooks = [dict(type='EMAHook', momentum=0.3, update_buffers={buffers})]\n"
    run_config(averaged + "default_hooks = dict(rule=dict(type='ChooseOnTestSetHook'))")
    assert_deployable(data_root)
    epoch = json.loads(Path('work/chosen_on_test_set/metrics.json').read_text())['epoch']
    chosen, saved = (FASInferencer(f'work/{name}.pth') for name in ('chosen_on_test_set/checkpoint', f'epoch_{epoch}'))
    assert chosen(captures_of(data_root)) == saved(captures_of(data_root))

    checkpoint = torch.load('work/epoch_2.pth')
    name = 'head.classifier.weight'
    assert not torch.equal(checkpoint['state_dict'][name], checkpoint['ema_state_dict'][f'module.{name}'])
    run_config(averaged, 'resumed', ['--resume', 'work/epoch_1.pth'])
    assert_same_weights('work/epoch_2.pth', 'resumed/epoch_2.pth')


@pytest.mark.parametrize('frozen', [False, True])
def test_training_by_iterations_saves_resumes_and_reports(run_config, data_root, frozen):
    text = f'{NARROW}train_cfg = dict(by_epoch=False, max_iters=5, val_interval=3)\n'
    text += "param_scheduler = dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=5)\n"
    if frozen:
        text += "model['freeze_backbone'] = True\ndefault_hooks = dict(embeddings=dict(type='StoredEmbeddingsHook'))\n"
    run_config(text)
    assert [entry['iter'] for entry in json.loads(Path('work/history.json').read_text())] == [3, 5]
    assert_deployable(data_root)
    run_config(text, 'resumed', ['--resume', 'work/iter_3.pth'])
    assert_same_weights('work/iter_5.pth', 'resumed/iter_5.pth')
    assert 'report.html' in mmda('report', 'work')


def test_an_iteration_is_an_optimiser_step_whatever_the_micro_batch(run_config):
    run_config(f'{NARROW}train_dataloader = dict(batch_size=20, batch_sampler=dict(micro_batch=4))')
    checkpoint = torch.load('work/epoch_2.pth')
    assert checkpoint['meta']['iter'] == checkpoint['optimizer']['state'][0]['step'] == 2 * 60 / 20


def test_accumulative_counts_join_whole_batches(run_config):
    run_config(f'{NARROW}train_dataloader = dict(batch_size=30)\noptim_wrapper = dict(accumulative_counts=2)')
    assert torch.load('work/epoch_2.pth')['optimizer']['state'][0]['step'] == 2


def test_the_stock_checkpoint_hook_writes_files_that_deploy_and_resume(run_config, data_root):
    hook = "dict(type='CheckpointHook', interval=1, save_best='eer', rule='less')"
    text = f'{NARROW}default_hooks = dict(checkpoint={hook})'
    run_config(text)
    assert_deployable(data_root, path=next(Path('work').glob('best_eer_*.pth')))
    run_config(text, 'resumed', ['--resume', 'work/epoch_1.pth'])
    whole, resumed = (weights_of(f'{name}/epoch_2.pth')['head.classifier.weight'] for name in ('work', 'resumed'))
    assert torch.equal(whole, resumed)


def dataset_of(data_root, **settings):
    init_default_scope('mmpretrain')
    return DATASETS.build(dict(type='MultimodalFASDataset', domains=['C'], data_root=data_root) | settings)


def test_a_stock_transform_treats_the_modalities_alike(data_root):
    np.random.seed(0)
    plain = dataset_of(data_root, missing=['ir'])
    flipping = dataset_of(data_root, missing=['ir'], pipeline=[dict(type='RandomFlip', prob=0.5)])
    flips = []
    for row, item in enumerate(flipping.__getitems__(list(range(20)))):
        flips.append(torch.equal(item['inputs'], plain[row]['inputs'].flip(-1)))
        assert flips[-1] != torch.equal(item['inputs'], plain[row]['inputs'])
    assert 3 < sum(flips) < 17
    with pytest.raises(MMDAError, match='leave out those that load or pack'):
        dataset_of(data_root, pipeline=[dict(type='PackInputs')])[0]


def test_a_run_with_random_transforms_resumes_to_the_same_weights(run_config):
    pipeline = "[dict(type='RandomResizedCrop', scale=24), dict(type='ColorJitter', brightness=0.3)]"
    text = f'{NARROW}train_dataloader = dict(dataset=dict(pipeline={pipeline}))'
    run_config(text)
    run_config(text, 'resumed', ['--resume', 'work/epoch_1.pth'])
    assert_same_weights('work/epoch_2.pth', 'resumed/epoch_2.pth')


def test_stored_embeddings_refuse_transforms_that_they_would_skip(run_config):
    text = "model = dict(freeze_backbone=True)\ndefault_hooks = dict(embeddings=dict(type='StoredEmbeddingsHook'))\n"
    with pytest.raises(AssertionError, match='Stored embeddings skip the images'):
        run_config(text + "train_dataloader = dict(dataset=dict(pipeline=[dict(type='RandomFlip', prob=0.5)]))")


def test_the_sampler_and_the_neck_see_the_same_domains(data_root):
    init_default_scope('mmpretrain')
    parts = [dict(type='MultimodalFASDataset', domains=list(names), data_root=data_root) for names in ('C', 'PC')]
    parts[0] = dict(type='RepeatDataset', dataset=parts[0], times=2)
    joined = DATASETS.build(dict(type='ConcatDataset', datasets=parts))
    samples = [joined[row]['data_samples'] for row in range(len(joined))]
    expected = [0] * 40 + [1] * 20 + [0] * 20
    assert number_domains(domain_names(joined)).tolist() == tiny_model().domains_of(samples).tolist() == expected


@pytest.mark.parametrize('frozen', [False, True])
def test_a_concatenation_trains_as_the_same_lists_do(run_config, frozen):
    text = NARROW
    if frozen:
        text += "model['freeze_backbone'] = True\ndefault_hooks = dict(embeddings=dict(type='StoredEmbeddingsHook'))\n"
    run_config(text)
    text += "parts = [dict(_base_.train_dataloader.dataset, domains=[name]) for name in 'CPW']\n"
    run_config(
        text + "train_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', datasets=parts))", 'joined'
    )
    assert_same_weights('work/epoch_2.pth', 'joined/epoch_2.pth')
