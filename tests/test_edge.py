"""The edge recipe's parts, alone and from training through to deployment."""

from pathlib import Path

import numpy as np
import open_clip
import pytest
import timm
import torch
from sklearn.linear_model import Ridge
from support import ROOT, assert_same_weights, captures_of, mmda, randomize, rows_of, weights_of

from mmda_plugin import FASInferencer
from mmda_plugin.errors import MMDAError
from mmda_plugin.models import RidgeHead, ShortCLIPBackbone, StandardiseNeck, TimmStages
from mmda_plugin.models.backbones import open_clip as backbones

TOWER = dict(image_size=32, patch_size=16, width=32, head_width=16)


@pytest.mark.parametrize('hooked', [False, True])
def test_a_short_tower_gives_the_moments_of_the_whole_ones_blocks(hooked, monkeypatch):
    whole = randomize(open_clip.CLIP(32, TOWER | dict(layers=11), dict(layers=1, width=16, heads=2), quick_gelu=True))
    monkeypatch.setattr(backbones, 'load_clip', lambda *name: whole)
    short, images, seen = ShortCLIPBackbone([1, 3], embed_dim=32, vision_cfg=TOWER), torch.randn(2, 3, 32, 32), []
    short.init_weights()
    if hooked:
        short.visual.conv1.register_forward_hook(lambda *_: None)
    for index in (0, 2):
        whole.visual.transformer.resblocks[index].register_forward_hook(lambda _, __, x: seen.append(x[:, 1:].double()))
    whole.visual(images)
    expected = torch.cat([part for x in seen for part in (x.mean(dim=1), x.std(dim=1, correction=0))], dim=1)
    torch.testing.assert_close(short(images)[0].double(), expected, atol=1e-4, rtol=0)
    assert not [key for key in short.state_dict() if 'resblocks.3' in key or key == 'visual.proj']


def test_timm_stages_are_the_moments_of_timms_feature_maps():
    tower, images = randomize(TimmStages(pretrained=False), 0.02).train(), torch.randn(2, 3, 64, 64)
    reference = timm.create_model('mobilenetv4_conv_small', features_only=True, out_indices=range(4)).eval()
    assert reference.load_state_dict(tower.net.state_dict(), strict=False).unexpected_keys == []
    maps = [x.flatten(2) for x in reference(images)]
    expected = torch.cat([part for x in maps for part in (x.mean(dim=2), x.std(dim=2, correction=0))], dim=1)
    torch.testing.assert_close(tower(images)[0], expected, atol=2e-4, rtol=1e-3)


def test_the_centre_is_summed_up_after_the_whole_image():
    tower, images = randomize(TimmStages(pretrained=False, centre=True), 0.02), torch.randn(2, 3, 80, 80)
    maps = tower.net.forward_intermediates(images, [0, 1, 2, 3], stop_early=True, intermediates_only=True)
    assert [x.shape[-1] for x in maps] == [40, 20, 10, 5]
    middles = [x[..., cut:-cut, cut:-cut] for x, cut in zip(maps, (10, 5, 2, 1), strict=True)]
    expected = [part for x in maps + middles for part in (x.mean(dim=(2, 3)), x.std(dim=(2, 3), correction=0))]
    torch.testing.assert_close(tower(images)[0], torch.cat(expected, dim=1), atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize('name', ['hf-hub:someone/resnet18', 'local-dir:/resnet18', 'no_such_model'])
def test_a_checkpoint_cannot_make_timm_fetch_anything(name):
    with pytest.raises(MMDAError, match='list_models'):
        TimmStages(name)


def test_a_feature_that_was_constant_in_training_cannot_decide_alone():
    torch.manual_seed(0)
    neck, x, present = StandardiseNeck(2, 1), torch.randn(500, 1, 2) * torch.tensor([3, 0]), torch.ones(500, 1) > 0
    assert neck((x,), present)[0][..., 0].std() == pytest.approx(1, abs=0.02)
    woken = neck.eval()((torch.tensor([[[0, 1e-4]], [[0, 1e3]]]),), present[:2])[0][:, 0, 1]
    assert woken.tolist() == pytest.approx([0, 4], abs=0.01)


def test_the_ridge_heads_loss_is_least_at_ridge_regression():
    torch.manual_seed(0)
    head, features, labels = RidgeHead(8, penalty=3).double(), torch.randn(50, 8).double(), torch.randint(2, (50,))
    exact = Ridge(3 * 50).fit(features, 2 * labels - 1)
    with torch.no_grad():
        head.weight.copy_(torch.from_numpy(exact.coef_) * 8**0.5)
        head.bias.fill_(exact.intercept_)
    sum(head.loss_by_labels((features,), labels).values()).backward()
    assert max(float(weights.grad.abs().max()) for weights in head.parameters()) < 1e-9
    np.testing.assert_allclose(head((features,)).diff()[:, 0].detach(), 4 * exact.predict(features))


@pytest.mark.parametrize('name', ['p1_cpw_s', 'frozen/p1_cpw_s'])
def test_edge_resumes_scores_alone_calibrates_and_exports(name, data_root):
    Path('edge.py').write_text(
        f"_base_ = '{ROOT}/configs/mmda_edge/{name}.py'\n"
        f"model = dict(precision='fp32', backbone=dict(pretrained=None, blocks=[1, 2], vision_cfg={TOWER}))\n"
        'train_cfg = dict(max_epochs=2)'
    )
    mmda('train', 'edge.py', '--work-dir', 'work', '--data-root', data_root)
    mmda('train', 'edge.py', '--work-dir', 'resumed', '--resume', 'work/epoch_1.pth', '--data-root', data_root)
    assert_same_weights('work/epoch_2.pth', 'resumed/epoch_2.pth')
    first, last = (weights_of(f'work/epoch_{epoch}.pth')['backbone.visual.conv1.weight'] for epoch in (1, 2))
    assert torch.equal(first, last) == ('frozen' in name)

    mmda('test', 'edge.py', 'work/best.pth', '--work-dir', 'work', '--data-root', data_root)
    captures = captures_of(data_root)
    alone = [result['score'] for result in FASInferencer('work/best.pth')(captures, batch_size=1)]
    assert alone == pytest.approx([float(row['score']) for row in rows_of('work/scores.csv')], abs=1e-4)
    if 'frozen' in name:
        mmda('cam', 'work/best.pth', '--rgb', captures[0]['rgb'])
        mmda('calibrate', 'work/best.pth', data_root / 'lists/S-val.txt', '--out', 'mine.pth')
        mmda('export', 'mine.pth', '--out', 'mine.onnx', '--int8', data_root / 'lists/S-train.txt')
        exact, rounded = ([one['score'] for one in FASInferencer(name)(captures)] for name in ('mine.pth', 'mine.onnx'))
        assert rounded == pytest.approx(exact, abs=0.05)
