"""MD2A, U-DSA and RS2 against their formulas, written out a sample at a time in float64."""

import math

import numpy as np
import pytest
import torch
from scipy.special import erf, softmax
from support import randomize

from mmda_plugin.models import MD2ANeck, RS2Loss, UDSAHead
from mmda_plugin.models.layers.pairing import draw_partners

PROMPTS = [['a', 'b', 'c'], ['d', 'e'], ['f']]


def numbers(module):
    return {name: value.double().numpy() for name, value in module.state_dict().items()}


def unit(vector):
    return vector / np.linalg.norm(vector)


def attention_map(tokens, weight, head, size):
    width = tokens.shape[1]
    rows = slice(head * size, (head + 1) * size)
    return softmax((tokens @ weight[:width][rows].T) @ (tokens @ weight[width:][rows].T).T / math.sqrt(size), axis=1)


def md2a(w, sample, partners, heads=4):
    """With several partners, the mean of their maps; with none, ordinary attention."""
    size, start = sample.shape[1] // heads, 0.8 - 0.6 * math.exp(-0.3 * 13)
    out = []
    for head in range(heads):
        weights = attention_map(sample, w['attention.query_key.weight'], head, size)
        for partner in partners:
            q, k = w['attention.lambda_q'], w['attention.lambda_k']
            strength = math.exp(q[0] @ k[0]) - math.exp(q[1] @ k[1]) + start
            weights -= (
                strength * attention_map(partner, w['attention.noise_query_key.weight'], head, size) / len(partners)
            )
        out.append(weights @ sample @ w['attention.value.weight'][head * size : (head + 1) * size].T)
    out = np.hstack(out)
    out = out / np.sqrt((out**2).mean(axis=1, keepdims=True) + 1e-5) * w['attention.norm.weight']
    return w['project.weight'] @ (sample + (1 - start) * out).ravel()


@pytest.fixture
def tokens():
    return torch.randn(5, 3, 16, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize(
    ('attention', 'partners'),
    [('md2a', [[3], [2], [1], [0], [4]]), ('da', [[0], [1], [2], [3], [4]]), ('mhsa', [[]] * 5)],
)
def test_md2a_in_training(tokens, attention, partners):
    neck = randomize(MD2ANeck(16, num_heads=4, attention=attention), 0.3)
    (found,) = neck(tokens, torch.tensor([0, 1, 1, 0, 2]))
    x = tokens.double().numpy()
    expected = [md2a(numbers(neck), sample, x[mates]) for sample, mates in zip(x, partners, strict=True)]
    np.testing.assert_allclose(found.detach(), expected, atol=2e-5)


def test_md2a_at_test_time_subtracts_the_mean_map(tokens):
    neck = randomize(MD2ANeck(16, num_heads=4), 0.3).eval()
    neck.estimate_map(tokens[1:])
    x = tokens.double().numpy()
    np.testing.assert_allclose(neck(tokens[:1])[0][0].detach(), md2a(numbers(neck), x[0], x[1:]), atol=2e-5)


@pytest.mark.parametrize(('pairing', 'allowed'), [('same', {2, 4}), ('cross', {1, 3}), ('random', {1, 2, 3, 4})])
def test_partners_are_drawn_evenly_from_those_allowed(pairing, allowed):
    generator = torch.Generator().manual_seed(0)
    drawn = [int(draw_partners(torch.tensor([0, 1, 0, 2, 0]), pairing, generator)[0]) for _ in range(600)]
    assert set(drawn) == allowed
    assert min(map(drawn.count, allowed)) > 0.75 * 600 / len(allowed)


def mixture(w, name, x, experts):
    x = x / np.sqrt((x**2).mean() + 1e-6) * w[f'{name}.norm.weight']
    gates = softmax(w[f'{name}.router.weight'] @ x + w[f'{name}.router.bias']) if experts > 1 else [1]
    total = 0
    for gate, units in zip(gates, np.split(np.arange(8), experts), strict=True):
        hidden = w[f'{name}.expand.weight'][units] @ x + w[f'{name}.expand.bias'][units]
        total = total + gate * w[f'{name}.contract.weight'][:, units] @ (hidden * (1 + erf(hidden / 2**0.5)) / 2)
    return total


def way_down(w, x, depth, experts):
    path = [4 * unit(x)]
    for layer in range(depth):
        path.append(path[-1] + mixture(w, f'adapt.{layer}', path[-1], experts))
    return path


def cross_entropy(logits, label, smoothing=0.2):
    targets = np.where(np.arange(len(logits)) == label, 1 - smoothing, smoothing / (len(logits) - 1))
    return -targets @ np.log(softmax(logits))


def alignment(vector, prompts, smoothing=0.2):
    distance = np.clip(min((1 - unit(vector) @ unit(prompt)) / 2 for prompt in prompts), 1e-4, 1 - 1e-4)
    return -(1 - smoothing) * math.log(1 - distance) - smoothing * math.log(distance)


@pytest.mark.parametrize('experts', [1, 4])
def test_udsa_and_its_losses(tokens, experts):
    depth, labels = 3, [0, 2, 1, 1, 0]
    head = UDSAHead(16, depth, experts, 8, prompts=PROMPTS, text=dict(pretrained=None, embed_dim=16))
    w = numbers(randomize(head, 0.3))
    prompts = [way_down(w, prompt, depth, experts) for prompt in w['prompt_embeddings']]
    prompt_labels = [0, 0, 0, 1, 1, 2]

    def classify(vector):
        return w['classifier.weight'] @ (4 * unit(vector)) + w['classifier.bias']

    logits, align = [], []
    for x, label in zip(tokens[:, 0].double().numpy(), labels, strict=True):
        down = way_down(w, x, depth, experts)
        up = {depth: down[depth]}
        for layer in reversed(range(depth)):
            up[layer] = down[layer] + mixture(w, f'remap.{layer}', up[layer + 1], experts)
        logits.append(classify(up[0]))
        own = [path for path, of in zip(prompts, prompt_labels, strict=True) if of == label]
        vectors = [*enumerate(down), *[(layer, up[layer]) for layer in range(depth)]]
        assert len(vectors) == 2 * depth + 1
        align.append(sum(alignment(vector, [path[layer] for path in own]) for layer, vector in vectors))

    np.testing.assert_allclose(head((tokens[:, 0],)).detach(), logits, atol=2e-5)
    losses = head.loss_by_labels((tokens[:, 0],), torch.tensor(labels))
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            'loss_cls': np.mean(list(map(cross_entropy, logits, labels, strict=True))),
            'loss_prompts': np.mean(
                list(map(cross_entropy, [classify(path[0]) for path in prompts], prompt_labels, strict=True))
            ),
            'loss_align': np.mean(align),
        },
        rel=1e-5,
    )


@pytest.mark.parametrize('sign', [1, -1])
def test_rs2_is_clamped_and_in_fp32_under_autocast(sign):
    prompts = torch.randn(1, 2, 8, generator=torch.Generator().manual_seed(0))
    vectors = (sign * prompts[:, :1]).requires_grad_()
    with torch.autocast('cpu', torch.bfloat16):
        loss = RS2Loss()(vectors, prompts, torch.tensor([0]), torch.eye(2, dtype=torch.bool))
    loss.backward()
    assert loss.item() == pytest.approx(
        alignment(vectors[0, 0].detach().numpy(), prompts[0, :1].double().numpy()), rel=1e-4
    )
    assert vectors.grad.isfinite().all()


def test_all_classes_form_is_binary_cross_entropy_of_each_classs_distance(tokens):
    vectors, prompts, labels = tokens[:2].numpy(), tokens[2:4].numpy(), [0, 1, 1]
    membership = torch.tensor([[True, True, False], [False, False, True]])
    expected = 0
    for layer in range(2):
        classes = [prompts[layer, :2], prompts[layer, 2:]]
        for vector, label in zip(vectors[layer], labels, strict=True):
            expected += (alignment(vector, classes[label], 0.2) + alignment(vector, classes[1 - label], 0.8)) / 2 / 3
    found = RS2Loss(form='all_classes')(tokens[:2], tokens[2:4], torch.tensor(labels), membership)
    assert found.item() == pytest.approx(expected, rel=1e-4)


def test_the_classifier_starts_from_the_encoded_prompts(monkeypatch):
    encoded = np.array([unit(row) for row in np.random.default_rng(0).normal(size=(6, 16))])
    monkeypatch.setattr('mmda_plugin.models.heads.base.encode_prompts', lambda *_: torch.tensor(encoded))
    head = UDSAHead(16, prompts=PROMPTS, text=dict(embed_dim=16))
    head.init_weights()
    means = np.array([encoded[:3].mean(axis=0), encoded[3:5].mean(axis=0), encoded[5]])
    expected = [0.5 * unit(mean - means.mean(axis=0)) for mean in means]
    np.testing.assert_allclose(numbers(head)['classifier.weight'], expected, atol=1e-6)
    assert not head.classifier.bias.any()


def test_released_form_is_cross_entropy_over_best_cosines(tokens):
    vectors, prompts, labels = tokens[:2].numpy(), tokens[2:4].numpy(), [0, 1, 1]
    membership = torch.tensor([[True, True, False], [False, False, True]])
    expected = 0
    for layer in range(2):
        for vector, label in zip(vectors[layer], labels, strict=True):
            cosines = [float(unit(vector) @ unit(prompt)) for prompt in prompts[layer]]
            expected += cross_entropy(100 * np.array([max(cosines[:2]), cosines[2]]), label) / 3
    found = RS2Loss(form='released')(tokens[:2], tokens[2:4], torch.tensor(labels), membership)
    assert found.item() == pytest.approx(expected, rel=1e-4)
