"""The baselines on ImageNet's ViT, through the commands."""

from pathlib import Path

import pytest
import timm
import torch
from mmengine.registry import init_default_scope
from mmpretrain.registry import MODELS
from support import assert_same_weights, captures_of, free_port, mmda, randomize, rows_of, run, weights_of

from mmda_plugin import FASInferencer
from mmda_plugin.configs import load_config, recipe_overrides
from mmda_plugin.models import FASModel
from mmda_plugin.models.heads.domain_heads import DomainHeads


def tiny(name, **overrides):
    return load_config(f'baselines/{name}.py', overrides=recipe_overrides('smoke') | overrides)


@pytest.mark.parametrize('name', ['vit', 'mmdg', 'dadm'])
def test_a_rival_accumulates_resumes_and_infers_as_it_tested(name, data_root):
    tiny(name, **{'train_dataloader.batch_sampler.micro_batch': 12, 'test_dataloader.dataset.missing': ['depth']}).dump(
        'tiny.py'
    )
    for work, flags in (('work', []), ('resumed', ['--resume', 'work/epoch_1.pth'])):
        mmda('train', 'tiny.py', '--data-root', data_root, '--work-dir', work, *flags)
    assert_same_weights('work/epoch_2.pth', 'resumed/epoch_2.pth')
    first, last = weights_of('work/epoch_1.pth'), weights_of('work/epoch_2.pth')
    moved = [
        not torch.equal(first[key], last[key]) for key in (f'backbone.vit.blocks.{n}.mlp.fc1.weight' for n in (0, 1))
    ]
    assert moved == [name == 'vit', True]

    mmda('test', 'tiny.py', 'work/best.pth', '--data-root', data_root, '--work-dir', 'work')
    captures = [dict(rgb=capture['rgb'], ir=capture['ir']) for capture in captures_of(data_root)]
    tested = [float(row['score']) for row in rows_of('work/scores.csv')]
    for batch_size in (1, 16):
        scores = [result['score'] for result in FASInferencer('work/best.pth')(captures, batch_size)]
        assert scores == pytest.approx(tested, abs=1e-5)
    mmda('cam', 'work/best.pth', '--rgb', captures[0]['rgb'], '--ir', captures[0]['ir'])
    assert 'HTER' in mmda('calibrate', 'work/best.pth', data_root / 'lists/S-val.txt', '--out', 'mine.pth')


def test_two_processes_keep_the_same_weights_and_prototypes(data_root):
    for name in ('vit', 'mmdg', 'dadm'):
        tiny(name, **{'train_cfg.max_epochs': 1, 'train_dataloader.batch_sampler.micro_batch': 8}).dump(
            f'{name}_tiny.py'
        )
    Path('ranks.py').write_text(
        'import sys, torch\n'
        'from mmda_plugin.configs import load_config\n'
        'from mmda_plugin.engine.runs import build_runner\n'
        "for name in ('vit', 'mmdg', 'dadm'):\n"
        "    config = load_config(f'{name}_tiny.py', name, sys.argv[1], dict(launcher='pytorch'))\n"
        "    runner = build_runner(config, 'train')\n"
        '    runner.train()\n'
        "    torch.save(runner.model.module.state_dict(), f'{name}{runner.rank}.pt')\n"
    )
    launcher = ['python', '-m', 'torch.distributed.run', '--nproc_per_node=2', '--master_addr=127.0.0.1']
    run(
        *launcher,
        f'--master_port={free_port()}',
        'ranks.py',
        data_root,
        GLOO_SOCKET_IFNAME='lo',
        CUDA_VISIBLE_DEVICES='',
    )
    for name in ('vit', 'mmdg', 'dadm'):
        torch.testing.assert_close(torch.load(f'{name}0.pt'), torch.load(f'{name}1.pt'), rtol=0, atol=0)


def test_dadms_heads_are_pulled_together_after_each_step(data_root, monkeypatch):
    steps = []
    monkeypatch.setattr(DomainHeads, 'pull_together', lambda heads, taken: steps.append(int(taken.sum())))
    tiny('dadm', **{'train_dataloader.batch_size': 30, 'optim_wrapper.accumulative_counts': 2}).dump('tiny.py')
    mmda('train', 'tiny.py', '--data-root', data_root)
    assert steps == [3, 3]


def test_the_vits_one_pass_gives_every_subsets_embedding():
    init_default_scope('mmpretrain')
    model = randomize(MODELS.build(tiny('vit').model), 0.02).eval()
    present = torch.tensor([[True, True, True], [True, False, True]])
    images = model.data_preprocessor.blacken(torch.randn(2, 3, 3, 32, 32), present)
    torch.testing.assert_close(
        model.embed_subsets(images, present), FASModel.embed_subsets(model, images, present), atol=1e-4, rtol=0
    )


def test_published_weights_reach_the_tower_and_each_class_token(monkeypatch):
    init_default_scope('mmpretrain')
    published = randomize(timm.models.VisionTransformer(32, 8, num_classes=0, embed_dim=32, depth=2, num_heads=2))
    monkeypatch.setattr(timm, 'create_model', lambda *name, **settings: published)
    model = MODELS.build(tiny('mmdg', **{'model.backbone.pretrained': 'some'}).model)
    model.init_weights()
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(published.norm(model.backbone(images)[0]), published.forward_features(images))
    assert all(torch.equal(token, published.cls_token[0]) for token in model.class_tokens)
