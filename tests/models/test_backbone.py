"""The tuned tower against open_clip's own."""

import open_clip
import pytest
import torch
from support import captures_of, randomize
from torch.nn.functional import cosine_similarity

from mmda_plugin.errors import MMDAError
from mmda_plugin.models import FASDataPreprocessor, OpenCLIPBackbone, UDSAHead
from mmda_plugin.models.backbones.plain_vit import is_plain_vit
from mmda_plugin.runtime.images import read_capture

TOWER = dict(image_size=32, patch_size=8, width=64, head_width=16, layers=3)
IMAGES = torch.randn(5, 3, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture(params=[False, True], ids=['mkl', 'onednn'])
def either_library(request, monkeypatch):
    monkeypatch.setattr('mmda_plugin.hardware.prefers_onednn', lambda dtype: request.param)


def small(name='ViT-B-16-quickgelu', **changes):
    torch.manual_seed(0)
    return randomize(OpenCLIPBackbone(name, None, 32, TOWER | changes), 0.03)


def test_real_weights_give_open_clips_embeddings(data_root):
    # ViT-B-16 with these weights needs QuickGELU, which the backbone works out.
    backbone, head = OpenCLIPBackbone('ViT-B-16', 'openai').eval(), UDSAHead()
    backbone.init_weights()
    head.init_weights()
    clip = open_clip.create_model('ViT-B-16-quickgelu', pretrained='openai').eval()
    capture = captures_of(data_root)[0]
    images = FASDataPreprocessor().normalize(torch.from_numpy(read_capture(list(capture.values()), list(capture), 224)))
    with torch.no_grad():
        expected = clip.encode_image(images)
        torch.testing.assert_close(backbone(images)[0], expected, atol=1e-4, rtol=0)
        with torch.autocast('cpu', torch.bfloat16):
            rounded = backbone(images)[0]
        assert cosine_similarity(rounded, expected).min() > 0.9999  # 0.999 if the pixels were rounded too
        text = clip.encode_text(open_clip.get_tokenizer('ViT-B-16')(head.prompts[:2]), normalize=True)
    torch.testing.assert_close(head.prompt_embeddings[:2], text, atol=1e-5, rtol=0)


@pytest.mark.parametrize('name', ['ViT-B-16-quickgelu', 'ViT-B-16'])
@pytest.mark.parametrize(('bf16', 'tolerance'), [(False, 1e-5), (True, 3e-2)])
def test_outputs_and_gradients_match_the_plain_path(name, bf16, tolerance, either_library):
    backbone = small(name)
    weights, direction = list(backbone.parameters()), torch.randn(5, 32)
    expected = backbone.visual(IMAGES)
    with torch.autocast('cpu', torch.bfloat16, enabled=bf16):
        (training,) = backbone(IMAGES)
        with torch.no_grad(), backbone.fixed_weights():
            (inference,) = backbone.eval()(IMAGES)
    gradients = [torch.autograd.grad(out, weights, direction) for out in (training, expected)]
    for found, plain in [(training, expected), (inference, expected), *zip(*gradients, strict=True)]:
        assert (found - plain).norm() <= tolerance * plain.norm()


@torch.no_grad()
@pytest.mark.parametrize('count', [5, 400])  # the larger batch packs its weights
def test_an_update_in_place_is_never_missed(count, either_library):
    backbone, images = small().eval(), torch.randn(count, 3, 32, 32)
    with backbone.fixed_weights():
        backbone(images)
    backbone(images)
    for weights in backbone.parameters():
        weights.data.mul_(1.1)  # as EMAHook does; it leaves no trace
    torch.testing.assert_close(backbone(images)[0], backbone.visual(images), atol=1e-4, rtol=0)


class Adapted(torch.nn.Module):
    """A layer wrapped as LoRA libraries do it, with the original's weights still in view."""

    def __init__(self, layer):
        super().__init__()
        self.layer, self.weight, self.bias = layer, layer.weight, layer.bias
        self.extra = torch.nn.Linear(layer.in_features, layer.out_features)

    def forward(self, x):
        return self.layer(x) + self.extra(x)


def test_a_wrapped_layer_runs_and_learns():
    backbone = small()
    before, mlp = backbone(IMAGES)[0], backbone.visual.transformer.resblocks[0].mlp
    mlp.c_fc = Adapted(mlp.c_fc)
    (after,) = backbone(IMAGES)
    assert torch.equal(after, backbone.visual(IMAGES))
    assert not torch.allclose(after, before, atol=1e-3)
    after.square().sum().backward()
    assert mlp.c_fc.extra.weight.grad.any()


@torch.no_grad()
def test_no_module_can_be_hooked_or_patched_unnoticed():
    backbone = small(layers=1).eval()
    with backbone.fixed_weights():
        for module in backbone.visual.modules():
            assert is_plain_vit(backbone.visual)
            with module.register_forward_hook(lambda *_: None):
                assert not is_plain_vit(backbone.visual)
            module.forward = module.forward
            assert not is_plain_vit(backbone.visual)
            del module.forward
        before = backbone(IMAGES)[0]
        with backbone.visual.ln_post.register_forward_hook(lambda _, __, output: 2 * output):
            torch.testing.assert_close(backbone(IMAGES)[0], 2 * before, atol=1e-4, rtol=0)


@pytest.mark.parametrize('size', [32, 16])
def test_the_real_modules_give_the_same_at_any_size_and_with_texture(size):
    torch.manual_seed(0)
    backbone, images = OpenCLIPBackbone('ViT-B-16', None, 32, TOWER, [1, 2]), IMAGES[..., :size, :size]
    (fast,) = backbone(images)
    with backbone.visual.register_forward_hook(lambda *_: None):
        torch.testing.assert_close(backbone(images)[0], fast, atol=1e-4, rtol=0)


def learning(backbone):
    backbone(IMAGES)[0].square().sum().backward()
    return {name for name, weights in backbone.visual.named_parameters() if weights.grad is not None}


def test_frozen_stages_leave_only_later_blocks_to_learn():
    names = learning(OpenCLIPBackbone('ViT-B-16', None, 32, TOWER, frozen_stages=2))
    outside = {name for name in names if not name.startswith('transformer.resblocks.2.')}
    assert outside == {'proj', 'ln_post.weight', 'ln_post.bias'}
    assert len(names - outside) == 12


def test_lora_starts_as_the_pretrained_tower_and_adds_a_low_rank_update(monkeypatch):
    plain = small()
    monkeypatch.setattr('mmda_plugin.models.backbones.open_clip.load_clip', lambda *_: plain)
    backbone = OpenCLIPBackbone('ViT-B-16', 'openai', 32, TOWER, frozen_stages=1, lora=dict(rank=2, alpha=6))
    backbone.init_weights()
    torch.testing.assert_close(backbone(IMAGES)[0], plain(IMAGES)[0], atol=1e-4, rtol=0)
    names = learning(backbone)
    assert len(names) == 2 * 2 * 2  # blocks, matrices, factors
    assert {name.rpartition('.')[2] for name in names} == {'up', 'down'}

    update = backbone.visual.transformer.resblocks[1].attn.parametrizations.in_proj_weight[0]
    randomize(update)
    plain.visual.transformer.resblocks[1].attn.in_proj_weight.data += 3 * update.up @ update.down
    assert is_plain_vit(backbone.visual)
    for tower in (backbone.visual, plain.visual):
        torch.testing.assert_close(backbone(IMAGES)[0], tower(IMAGES), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        (dict(frozen_stages=4), 'has 3 blocks'),
        (dict(lora=dict(targets=['qkv'])), 'must be among attn.in_proj_weight'),
        (dict(lora={}, frozen_stages=3), 'leaves free'),
    ],
)
def test_tuning_that_cannot_be_done_is_refused(settings, message):
    with pytest.raises(MMDAError, match=message):
        OpenCLIPBackbone('ViT-B-16', None, 32, TOWER, **settings)


@pytest.mark.parametrize('change', [dict(pool_type='avg'), dict(ls_init_value=0.1)])
def test_other_towers_take_open_clips_path(change):
    backbone = small(**change)
    assert not is_plain_vit(backbone.visual)
    assert torch.equal(backbone(IMAGES)[0], backbone.visual(IMAGES))


def test_compiled_blocks_give_the_same_outputs_and_gradients():
    backbone = small(layers=2)
    results = []
    for compiled in (False, True):
        backbone.compiled = compiled
        (out,) = backbone(IMAGES)
        results.append([out, *torch.autograd.grad(out.square().sum(), list(backbone.parameters()))])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)
