"""One test for each fault in the authors' code; docs/method.md lists them."""

import pytest
import torch
from mmpretrain.structures import DataSample
from support import randomize, tiny_model

from mmda_plugin.models import MD2ANeck, UDSAHead
from mmda_plugin.models.heads import base
from mmda_plugin.models.losses.rs2 import smoothed_targets

IMAGES = torch.randn(6, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def scores(model, images, labels=None, domains=None):
    samples = [DataSample(metainfo={'domain': domain}) for domain in domains or [0] * len(images)]
    for sample, label in zip(samples, labels or [0] * len(images), strict=True):
        sample.set_gt_label(label)
    with torch.no_grad():
        return torch.stack([sample.pred_score[1] for sample in model(images, samples, 'predict')])


def test_every_layer_reaches_the_score():
    model = tiny_model()
    randomize(model.head, 0.15)
    before = scores(model, IMAGES)
    layers = [*model.head.adapt, *model.head.remap]
    assert len(layers) == 14
    for layer in layers:
        with torch.no_grad():
            layer.contract.weight.neg_()
            assert (scores(model, IMAGES) - before).abs().max() > 1e-5
            layer.contract.weight.neg_()


def test_a_score_ignores_batch_mates_and_order():
    model = tiny_model()
    together = scores(model, IMAGES)
    assert together.std() > 1e-3
    torch.testing.assert_close(torch.cat([scores(model, image[None]) for image in IMAGES]), together)
    torch.testing.assert_close(scores(model, IMAGES.flip(0)).flip(0), together)


def test_the_same_input_gives_the_same_score():
    model = tiny_model()
    first = scores(model, IMAGES)
    torch.manual_seed(123)
    assert torch.equal(scores(model, IMAGES), first)


def test_labels_and_domains_cannot_reach_a_score():
    model = tiny_model()
    assert torch.equal(scores(model, IMAGES), scores(model, IMAGES, [1, 0, 1, 1, 0, 1], [1, 0, 1, 1, 0, 1]))


def test_norms_stay_level_and_the_model_stays_small():
    neck, head = MD2ANeck(), UDSAHead()
    assert sum(weights.numel() for part in (neck, head) for weights in part.parameters()) < 15e6
    fused = neck(torch.randn(4, 3, 512))
    assert all(torch.equal(vector, head.vectors(fused)[0]) for vector in head.vectors(fused))
    norms = torch.stack(randomize(head, 0.02).vectors(fused)).norm(dim=-1)
    assert norms.max() < 1.1 * norms.min()


def test_prompts_are_encoded_once_and_never_train(monkeypatch):
    calls = []
    monkeypatch.setattr(base, 'encode_prompts', lambda prompts, *_: calls.append(1) or torch.randn(len(prompts), 512))
    head = UDSAHead(depth=1)
    head.init_weights()
    before = head.prompt_embeddings.clone()
    optimizer = torch.optim.SGD(head.parameters(), lr=1)
    for _ in range(2):
        sum(head.loss_by_labels((torch.randn(2, 512),), torch.tensor([0, 1])).values()).backward()
        optimizer.step()
    assert len(calls) == 1
    assert torch.equal(head.prompt_embeddings, before)
    assert {name.split('.')[0] for name, _ in head.named_parameters()} == {'adapt', 'remap', 'classifier'}


def test_smoothed_targets_sum_to_one():
    assert smoothed_targets(torch.tensor([1]), 2, 0.2)[0].tolist() == pytest.approx([0.2, 0.8])
    assert smoothed_targets(torch.tensor([0]), 5, 0.2)[0].tolist() == pytest.approx([0.8, 0.05, 0.05, 0.05, 0.05])
