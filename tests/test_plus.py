"""The parts of mmda_plus, alone and from training through to deployment."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import SMOKE, assert_same_weights, captures_of, mmda, randomize, rows_of, weights_of

from mmda_plugin import FASInferencer
from mmda_plugin.models import FASDataPreprocessor, OpenCLIPBackbone, SensorAugment
from mmda_plugin.models.layers.texture import TextureFusion
from mmda_plugin.models.sensors import _compress

PLUS = f"""
_base_ = {str(SMOKE)!r}
model = dict(
    backbone=dict(texture_blocks=[1]),
    head=dict(depth=2),
    data_preprocessor=dict(augments=[dict(type='SensorAugment')], drop_modalities=0.2),
)
"""
FROZEN = [
    'model.freeze_backbone=True',
    'default_hooks.embeddings.type=StoredEmbeddingsHook',
    'default_hooks.embeddings.views=2',
]


def test_texture_is_the_deviation_of_a_blocks_patch_tokens():
    tower = dict(image_size=32, patch_size=8, width=64, head_width=16, layers=3)
    backbone, images, seen = OpenCLIPBackbone('ViT-B-16', None, 32, tower, [2]), torch.randn(2, 3, 32, 32), []
    with backbone.visual.transformer.resblocks[1].register_forward_hook(lambda _, __, output: seen.append(output)):
        expected = torch.cat([backbone.visual(images), seen[0][:, 1:].std(dim=1, correction=0)], dim=1)
    torch.testing.assert_close(backbone(images)[0], expected, atol=1e-4, rtol=0)


def test_fusion_standardises_by_the_present_samples_alone():
    torch.manual_seed(0)
    fusion, x, present = randomize(TextureFusion(2, 3, 4)), 5 + torch.randn(60, 2, 7), torch.rand(60, 2) < 0.7
    x[~present] = 1000
    for rows in torch.arange(60).split(7):
        fusion(x[rows], present[rows])
    found = fusion.eval()(x, present)
    for slot in range(2):
        embedding, texture = x[present[:, slot], slot].split([3, 4], dim=1)
        standard = (texture - texture.mean(dim=0)) / texture.std(dim=0, correction=0)
        torch.testing.assert_close(
            found[present[:, slot], slot], embedding + 0.3 * standard @ fusion.weight[slot], atol=3e-3, rtol=0
        )
    assert (found[~present] == 1000).all()


def test_sensors_invert_only_depth_and_leave_a_share_alone():
    torch.manual_seed(0)
    ramp = torch.linspace(60, 190, 32).byte().expand(200, 3, 3, 32, 32)
    out = SensorAugment(prob=0.5)(ramp, ['rgb', 'depth', 'ir'])
    assert 0 <= out.min() <= out.max() <= 255
    assert 75 < (out == ramp).flatten(1).all(dim=1).sum() < 125
    falls = (out[..., 8:24, 8:12].mean(dim=(2, 3, 4)) > out[..., 8:24, 20:24].mean(dim=(2, 3, 4))).sum(dim=0)
    assert falls[0] == falls[2] == 0
    assert 30 < falls[1] < 70


def test_compression_loses_about_as_much_as_jpeg(data_root):
    torch.manual_seed(0)
    grey = Image.open(captures_of(data_root, 'P-test')[0]['ir'])
    losses = []
    for quality in (97, 50):
        grey.save(file := io.BytesIO(), 'JPEG', quality=quality)
        losses.append(np.abs(np.asarray(Image.open(file), float) - np.asarray(grey)).mean())
    pixels = torch.tensor(np.array(grey)).expand(20, 1, -1, -1) / 255
    assert losses[0] < 255 * (_compress(pixels) - pixels).abs().mean() < losses[1]


def test_dropping_modalities_keeps_one_and_only_in_training():
    torch.manual_seed(0)
    present = torch.tensor([[True, True, True], [False, False, True]]).repeat(1000, 1)
    batch = dict(inputs=torch.zeros(2000, 3, 4), present=present, data_samples=[])
    preprocessor = FASDataPreprocessor(drop_modalities=0.2)
    kept = preprocessor(batch, training=True)['present']
    assert kept.any(dim=1).all()
    assert torch.equal(kept[1::2], present[1::2])
    assert kept[::2].float().mean() == pytest.approx(0.8, abs=0.03)
    assert torch.equal(preprocessor(batch)['present'], present)


@pytest.mark.parametrize('options', [[], FROZEN])
def test_plus_resumes_scores_alone_calibrates_and_exports(data_root, options):
    Path('plus.py').write_text(PLUS)
    common = ['--data-root', data_root, '--cfg-options', 'optim_wrapper.optimizer.lr=1e-2', *options]
    mmda('train', 'plus.py', '--work-dir', 'work', *common)
    mmda('train', 'plus.py', '--work-dir', 'resumed', '--resume', 'work/epoch_1.pth', *common)
    assert_same_weights('work/epoch_2.pth', 'resumed/epoch_2.pth')
    assert weights_of('work/best.pth')['texture.weight'].any()

    mmda('test', 'plus.py', 'work/best.pth', '--work-dir', 'work', *common)
    captures = captures_of(data_root)
    alone = [result['score'] for result in FASInferencer('work/best.pth')(captures, batch_size=1)]
    assert alone == pytest.approx([float(row['score']) for row in rows_of('work/scores.csv')], abs=1e-5)

    mmda('calibrate', 'work/best.pth', data_root / 'lists/S-val.txt', '--out', 'mine.pth')
    mmda('export', 'mine.pth', '--out', 'mine.onnx')
    ours, theirs = (json.loads(mmda('infer', name, captures[0]['rgb'], '--json')) for name in ('mine.pth', 'mine.onnx'))
    assert theirs['score'] == pytest.approx(ours['score'], abs=1e-4)
