"""The parts of the ViT, MMDG and DADM baselines, against loops in float64."""

from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax
from support import randomize
from torch import nn

from mmda_plugin.errors import MMDAError
from mmda_plugin.models import CutoutAugment, PrototypeLoss
from mmda_plugin.models.classifiers.dadm import MaskedExchange
from mmda_plugin.models.classifiers.flex_vit import attend_across_channels
from mmda_plugin.models.heads.domain_heads import DomainHeads
from mmda_plugin.models.layers.adapters import AdapterExit, UAdapter, reliability
from mmda_plugin.models.layers.domain_slots import DomainSlots
from mmda_plugin.models.losses.dadm import angle_loss, mutual_information_loss
from mmda_plugin.models.losses.regrad import rebalanced_loss


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def draw(*shape):
    return torch.randn(shape, dtype=torch.float64)


def array(tensor):
    return tensor.detach().numpy()


def close(found, expected):
    np.testing.assert_allclose(array(found), expected, rtol=1e-6, atol=1e-7)


def linear(layer, x):
    return x @ array(layer.weight).T + (0 if layer.bias is None else array(layer.bias))


def activate(x):
    return x * expit(1.702 * x)


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def leave(part, x):
    """One sample's tokens (10, 8): a class token, and a grid of 3 x 3."""
    kernel, out = array(part.conv.weight), np.zeros_like(x)
    for grid, result in ((x[:1].reshape(1, 1, 8), out[:1]), (x[1:].reshape(3, 3, 8), out[1:])):
        padded = np.pad(grid, ((1, 1), (1, 1), (0, 0)))
        for row, column, down, across in product(range(len(grid)), range(len(grid)), range(3), range(3)):
            difference = padded[row + down, column + across] - part.theta * grid[row, column]
            result[row * len(grid) + column] += kernel[:, :, down, across] @ difference
    return linear(part.up, activate(out))


def test_central_difference_convolution():
    part, x = randomize(AdapterExit(12, 0.7, 0.1)).double().eval(), draw(2, 10, 8)
    close(part(x), [leave(part, sample) for sample in array(x)])


def test_reliability_is_that_of_many_draws_of_dropout():
    attended = draw(3, 5)
    deviation = nn.functional.dropout(attended.expand(20000, 3, 5), 0.3).std(dim=0)
    assert array(reliability(attended)) == pytest.approx(array(torch.exp(-2.25 * deviation).mean(dim=-1)), abs=0.005)


def test_uncertainty_guided_adapter():
    part, own, other, reliable = (
        randomize(UAdapter(12), 0.5).double().eval(),
        draw(1, 10, 12),
        draw(1, 10, 12),
        torch.rand(1, 10).double(),
    )
    m, k = activate(linear(part.down, array(own[0]))), activate(linear(part.down_other, array(other[0])))
    queries, keys, values = linear(part.query, k), linear(part.key, m), linear(part.value, m)
    attended = np.zeros((10, 8))
    for token, head in np.ndindex(10, 8):
        attended[token, head] = (
            softmax(float(reliable[0, token]) * queries[token, head] * keys[:, head]) @ values[:, head]
        )
    x = m + linear(part.merge, attended)
    x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    close(part(own, other, reliable)[0], leave(part.exit, x * array(part.norm.weight) + array(part.norm.bias)))


def test_masks_and_their_adapters():
    part, attended = randomize(MaskedExchange(12), 0.3).double().eval(), draw(1, 3, 10, 12)
    fused, information = [[], [], []], []
    for mask, pair in zip(part.pairs, combinations(range(3), 2), strict=True):
        both = np.hstack([array(attended[0, modality]) for modality in pair])
        joint = mask.joint(torch.from_numpy(both[1:].T.reshape(1, 24, 3, 3)))
        masks, joint = (array(x).reshape(-1, 9).T for x in (mask.masks(joint), joint))
        masked, joint = np.vstack([both[0], both[1:] * masks]), np.vstack([linear(mask.joint_token, both[0]), joint])
        information.append(masked.mean(axis=0).reshape(2, 12))
        for side, modality in enumerate(pair):
            halves = np.hsplit(masked, 2)[side], np.hsplit(joint, 2)[side]
            fused[modality].append(linear(mask.fuse[side], np.hstack(halves)))
    terms, tokens = part(attended, attended)
    close(
        terms[0], [leave(part.exits[m], activate(linear(part.downs[m], np.mean(fused[m], axis=0)))) for m in range(3)]
    )
    assert array(tokens[0]) == pytest.approx(np.array(information), abs=1e-6)


def test_attention_across_channels():
    patches = draw(1, 3, 4, 6)
    r, d, i = (matrix.T for matrix in array(patches[0]))
    close(attend_across_channels(patches)[0].T, r + softmax(d @ r.T, axis=1) @ r + softmax(i @ r.T, axis=1) @ r)


def test_prototypes_follow_their_classes_and_unseen_ones_take_no_part():
    loss, first, second = PrototypeLoss((3, 5, 4)).double(), draw(4, 3, 4).requires_grad_(), draw(3, 3, 4)
    loss(first, torch.tensor([0, 0, 1, 3])).sum().backward()
    assert first.grad.isfinite().all()
    old, new = array(first), array(second)
    means = [0.2 * old[:2].mean(axis=0) + 0.8 * new[0], 0.2 * old[2] + 0.8 * new[1:].mean(axis=0), old[3]]
    expected = [
        np.mean(
            [
                -log_softmax([-np.linalg.norm(x[m] - mean[m]) for mean in means])[own]
                for x, own in zip(new, (0, 1, 1), strict=True)
            ]
        )
        for m in range(3)
    ]
    close(loss(second, torch.tensor([0, 1, 1])), expected)


def test_mutual_information():
    p, q = draw(5, 4), draw(5, 4)
    state = torch.get_rng_state()
    apart = array(p[torch.randperm(5)] + q[torch.randperm(5)]) / 2
    torch.set_rng_state(state)
    close(mutual_information_loss(p, q), -array(p + q).mean() / 2 + np.log(np.exp(apart).mean()))


@pytest.mark.parametrize(
    'domains', [[0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 4, 4, 4, 4], [0, 0, 1, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1, 2]]
)
def test_angle_loss(domains):
    features, labels, domains = draw(7, 3, 5), np.arange(7) % 2, np.array(domains)
    f, pairs, total = unit(array(features)), list(combinations(set(domains), 2)), 0
    for (label, target), (one, other) in product({0: 0.85, 1: 1}.items(), pairs):
        if set(domains[labels == label]) == set(domains):
            a, b = (f[(domains == domain) & (labels == label)] for domain in (one, other))
            total += sum((x[m] @ y[m] - target) ** 2 for x, y, m in product(a, b, range(3)))
            for (m, n), w, x, y, z in product(combinations(range(3), 2), a, a, b, b):
                total += (w[m] @ x[n] - y[m] @ z[n]) ** 2
    close(angle_loss(features, torch.from_numpy(labels), torch.from_numpy(domains)), total / max(len(pairs), 1))


def test_domain_heads_turn_to_the_least_like_and_are_averaged():
    heads, taken, x = DomainHeads(5, 6).double(), torch.tensor([True] * 3 + [False] * 2), draw(2, 6)
    before, expected = array(heads.weight)[:3].copy(), []
    for head in before:
        least = min(before, key=lambda other: (unit(head) * unit(other)).sum())
        expected.append(unit(0.995 * unit(head) + 0.005 * unit(least)) * np.linalg.norm(head, axis=1, keepdims=True))
    heads.pull_together(taken)
    close(heads(x, taken), array(x) @ np.mean(expected, axis=0).T)
    close(heads.own_logits(x, torch.tensor([2, 0])), [expected[2] @ array(x[0]), expected[0] @ array(x[1])])


@pytest.mark.parametrize('seed', range(6))
def test_rebalanced_gradients(seed):
    torch.manual_seed(seed)
    parameters, slopes, weights = [nn.Parameter(draw(4)) for _ in range(4)], draw(3, 4, 4), torch.rand(3).double()
    losses = (slopes * torch.stack(parameters)).sum(dim=(1, 2))
    is_slow = [modality != seed % 3 for modality in range(3)]
    total = rebalanced_loss(losses, [[parameter] for parameter in parameters[:3]], weights, is_slow)
    total.backward()

    def keep(g, b):
        along = (g @ b) / (b @ b) * b
        return along if g @ b > 0 else g - along

    w = array(weights)
    for m, j, k in ((0, 1, 2), (1, 0, 2), (2, 0, 1)):
        g = array(slopes[:, m])
        slow = g[m] + w[j] * keep(g[j], g[m]) + w[k] * keep(g[k], g[m])
        close(parameters[m].grad, slow if is_slow[m] else w[m] * keep(g[m], g[j] + g[k]) + g[j] + g[k])
    assert parameters[3].grad is None
    close(total, array(losses).sum())


def test_a_domain_keeps_its_slot():
    slots = DomainSlots(3)
    b, a = slots(['b', 'a']).tolist()
    restored = DomainSlots(3)
    restored.load_state_dict(slots.state_dict())
    assert restored(['c', 'A', 'b']).tolist() == [2, a, b]
    with pytest.raises(MMDAError, match='max_domains'):
        restored(['d'])


def test_a_cutout_is_one_small_square_in_every_modality():
    cut = CutoutAugment()(torch.zeros(50, 3, 3, 224, 224, dtype=torch.uint8)) == 128
    assert (cut == cut[:, :1, :1]).all()
    assert 20**2 < cut[:, 0, 0].sum(dim=(1, 2)).max() <= 29**2
