import pytest
import torch
from support import tiny_model

from mmda_plugin.models import PhotometricAugment

PIXELS = torch.randint(256, (4, 3, 3, 32, 32), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
PRESENT = torch.tensor([[1, 1, 1], [1, 0, 1], [1, 0, 0], [0, 1, 1]], dtype=torch.bool)


def watch(model):
    sizes = []
    model.backbone.register_forward_hook(lambda module, inputs, output: sizes.append(tuple(inputs[0].shape)))
    return sizes


def test_all_modalities_go_through_the_tower_in_one_call():
    model = tiny_model()
    sizes = watch(model)
    model(PIXELS.float())
    assert sizes == [(12, 3, 32, 32)]


@pytest.mark.parametrize('training', [False, True])
@pytest.mark.parametrize('image_sizes', [None, dict(depth=16)])
def test_a_missing_modality_is_a_black_image(training, image_sizes):
    model = tiny_model(image_sizes=image_sizes).train(training)
    normalize = model.data_preprocessor.normalize
    black = model.embed(normalize(PIXELS * PRESENT[..., None, None, None]), torch.ones_like(PRESENT))
    skipped = model.embed(normalize(PIXELS), PRESENT)
    torch.testing.assert_close(skipped, black, atol=1e-5, rtol=0)
    if training:
        gradients = [
            torch.autograd.grad(out.square().sum(), model.backbone.visual.conv1.weight) for out in (skipped, black)
        ]
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_a_missing_modality_costs_no_pass():
    model = tiny_model()
    with model.scoring():
        model.blank_embeddings()
        sizes = watch(model)
        model(PIXELS.float(), present=PRESENT)
    assert sizes == [(8, 3, 32, 32)]


@pytest.mark.parametrize('hardware', [False, True])
def test_precision_follows_the_hardware(monkeypatch, hardware):
    native = ('bf16', 'fp32') if hardware else ('fp32',)
    monkeypatch.setattr('mmda_plugin.models.classifiers.base.native_precisions', lambda device: native)
    same = torch.equal(tiny_model(precision='auto')(PIXELS.float()), tiny_model(precision='fp32')(PIXELS.float()))
    assert same != hardware


def test_modalities_flip_together():
    torch.manual_seed(0)
    images = PIXELS.repeat(8, 1, 1, 1, 1)
    out = PhotometricAugment(noise=0, brightness=0, channel_offset=0, gamma=(1, 1))(images).round()
    flipped, kept = ((out == expected).flatten(1).all(dim=1) for expected in (images.flip(-1), images))
    assert (flipped ^ kept).all()
    assert 8 < flipped.sum() < 24


def test_each_modality_draws_its_own_changes_within_bounds():
    torch.manual_seed(0)
    grey = torch.full((200, 3, 3, 16, 16), 128, dtype=torch.uint8)
    shifts = PhotometricAugment(noise=0, gamma=(1, 1))(grey)[..., 0, 0] - 128
    assert 60 < shifts.abs().max() <= 70
    assert torch.corrcoef(shifts[:, :, 0].T)[0, 1].abs() < 0.2
    deviations = PhotometricAugment(brightness=0, channel_offset=0, gamma=(1, 1))(grey).std(dim=(-1, -2))
    assert 45 < deviations.max() < 60


def test_normalisation_follows_the_open_clip_weights():
    tower = dict(image_size=28, layers=1, width=64)
    backbone = dict(type='OpenCLIPBackbone', model_name='ViT-L-14', pretrained='laion2b_s32b_b82k', vision_cfg=tower)
    assert tiny_model(backbone=backbone).data_preprocessor.mean.flatten().tolist() == [127.5] * 3
