"""The tuned tower against open_clip's own."""

import copy

import open_clip
import pytest
import torch
from support import captures_of, randomize
from torch.nn.functional import cosine_similarity

from mmda_plugin.models import FASDataPreprocessor, OpenCLIPBackbone, UDSAHead
from mmda_plugin.runtime.images import read_capture

IMAGES = torch.randn(5, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def small(name='ViT-B-16-quickgelu', **changes):
    torch.manual_seed(0)
    tower = dict(image_size=32, patch_size=8, width=64, head_width=16, layers=3) | changes
    return randomize(OpenCLIPBackbone(name, None, 32, tower), 0.03)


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
        assert cosine_similarity(rounded, expected).min() > 0.998
        text = clip.encode_text(open_clip.get_tokenizer('ViT-B-16')(head.prompts[:2]), normalize=True)
    torch.testing.assert_close(head.prompt_embeddings[:2], text, atol=1e-5, rtol=0)


@pytest.mark.parametrize('name', ['ViT-B-16-quickgelu', 'ViT-B-16'])
@pytest.mark.parametrize(('bf16', 'tolerance'), [(False, 1e-5), (True, 3e-2)])
def test_outputs_and_gradients_match_the_plain_path(name, bf16, tolerance):
    backbone = small(name)
    weights, direction = list(backbone.parameters()), torch.randn(5, 32)
    expected = backbone.visual(IMAGES)
    with torch.autocast('cpu', torch.bfloat16, enabled=bf16):
        (training,) = backbone(IMAGES)
        with torch.no_grad():
            (inference,) = backbone.eval()(IMAGES)
    gradients = [torch.autograd.grad(out, weights, direction) for out in (training, expected)]
    for found, plain in [(training, expected), (inference, expected), *zip(*gradients, strict=True)]:
        assert (found - plain).norm() <= tolerance * plain.norm()


@torch.no_grad()
def test_prepared_weights_follow_the_real_ones():
    backbone = small().eval()
    backbone(IMAGES)
    backbone.load_state_dict(randomize(copy.deepcopy(backbone), seed=1).state_dict())
    torch.testing.assert_close(backbone(IMAGES)[0], backbone.visual(IMAGES), atol=1e-4, rtol=0)
    randomize(backbone.train(), seed=2).eval()
    torch.testing.assert_close(backbone(IMAGES)[0], backbone.visual(IMAGES), atol=1e-4, rtol=0)


@pytest.mark.parametrize('change', [dict(pool_type='avg'), dict(ls_init_value=0.1)])
def test_other_towers_take_open_clips_path(change):
    backbone = small(**change)
    assert torch.equal(backbone(IMAGES)[0], backbone.visual(IMAGES))


def test_compiled_blocks_give_the_same_outputs_and_gradients():
    backbone = small(layers=2)
    results = []
    for compiled in (False, True):
        backbone.compiled = compiled
        (out,) = backbone(IMAGES)
        results.append([out, *torch.autograd.grad(out.square().sum(), list(backbone.parameters()))])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)
