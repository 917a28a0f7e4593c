"""The paper's diagnostics of a trained model, as plain data."""

from typing import Any

import numpy as np
import torch

from ..engine.calibration import Embedded
from ..evaluation.rates import error_curve
from ..models import MMDAClassifier
from ..models.layers.pairing import PAIRINGS, draw_partners
from ..models.losses.rs2 import best_cosines
from .statistics import hsic, pair_distances, variance_ratio

DRAWS = 10


def layer_names(depth: int) -> list[str]:
    return [f'v{layer}' for layer in range(depth + 1)] + [f"v'{layer}" for layer in reversed(range(depth))]


def stages(model: MMDAClassifier, data: Embedded) -> dict[str, np.ndarray]:
    """Features (N, ...) before MD2A, after it, at the bottom of U-DSA and at its output."""
    vectors = model.head.vectors(model.fuse(data.tokens, data.present, data.domains))
    found = [
        model.neck_inputs(data.tokens, data.present).flatten(1),
        vectors[0],
        vectors[len(vectors) // 2],
        vectors[-1],
    ]
    names = ['before MD2A', 'after MD2A', 'U-DSA bottom', 'U-DSA output']
    return {name: features.numpy() for name, features in zip(names, found, strict=True)}


def domain_shift(features: np.ndarray, data: Embedded) -> dict[str, Any]:
    found = {}
    for label, name in enumerate(['spoof', 'live']):
        rows = data.labels.numpy() == label
        part = features[rows], data.domains.numpy()[rows]
        found[name] = {
            'variance_ratio': variance_ratio(*part),
            'l2': pair_distances(*part, 'euclidean'),
            'cosine': pair_distances(*part, 'cosine'),
        }
    return found


def pairing_swap(model: MMDAClassifier, data: Embedded) -> dict[str, Any]:
    """Hold each sample and redraw its partner. Drift is how far the mean residual is from same-domain pairing's."""
    neck, tokens, domains = model.neck, model.neck_inputs(data.tokens, data.present), data.domains
    maps, generator = neck.attention.noise_map(tokens), torch.Generator().manual_seed(0)
    found: dict[str, Any] = {'hsic_before': hsic(tokens.flatten(1).numpy(), domains.numpy())}
    means = {}
    for pairing in PAIRINGS:
        residuals, logits = [], []
        for _ in range(DRAWS):
            noise = maps[draw_partners(domains, pairing, generator)]
            residuals.append(neck.attention.strength() * neck.attention.read(noise, tokens))
            purified = neck.purify(tokens, noise).flatten(1)
            spoof, live = model.head((neck.project(purified),)).unbind(dim=-1)
            logits.append(spoof - live)
        drawn = torch.stack(residuals).flatten(2)  # (DRAWS, N, M D)
        means[pairing] = drawn.mean(dim=0)
        found[pairing] = {
            'residual_variance': float(drawn.var(dim=0).mean()),
            'spoof_logit_variance': float(torch.stack(logits).var(dim=0).mean()),
            'mean_residual_drift': float((means[pairing] - means['same']).norm(dim=-1).mean()),
            'hsic_after': hsic(purified.numpy(), domains.numpy()),
        }
    return found


def layer_aucs(model: MMDAClassifier, data: Embedded) -> dict[str, dict[str, float]]:
    """The AUC of each U-DSA vector, as read by the classifier and by the nearest prompts."""
    head = model.head
    vectors, prompts = head.paths(model.fuse(data.tokens, data.present, data.domains))
    readings = {'classifier': head.classify(vectors), 'prompts': best_cosines(vectors, prompts, head.membership)}
    return {
        reader: {
            name: 100 * error_curve(data.labels.numpy(), (layer[:, 1] - layer[:, 0]).numpy()).auc
            for name, layer in zip(layer_names(len(head.adapt)), layers, strict=True)
        }
        for reader, layers in readings.items()
    }
