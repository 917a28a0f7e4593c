"""ReGrad: the gradients of three modalities' auxiliary losses, rebalanced for each parameter."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return torch.dot(a.flatten(), b.flatten())


def keep(gradient: Tensor, base: Tensor) -> Tensor:
    """The part of ``gradient`` along ``base`` if they agree, and otherwise the rest of it."""
    share = _dot(gradient, base) / (_dot(base, base) + 1e-8)
    conflicts = share <= 0
    return torch.addcmul(share.abs() * base, gradient, conflicts.to(gradient.dtype))


def rebalance(gradients: Sequence[Tensor], owner: int, weights: Tensor, is_slow: bool) -> Tensor:
    """One gradient from three, for a parameter of the modality ``owner``. ``weights`` (3,) say how reliable each is.

    slow: ``g_m + w_j keep(g_j | g_m) + w_k keep(g_k | g_m)``;  fast: ``w_m keep(g_m | g_j + g_k) + g_j + g_k``.
    """
    own, (j, k) = gradients[owner], [modality for modality in range(3) if modality != owner]
    if is_slow:
        return own + weights[j] * keep(gradients[j], own) + weights[k] * keep(gradients[k], own)
    others = gradients[j] + gradients[k]
    return weights[owner] * keep(own, others) + others


def rebalanced_loss(
    losses: Tensor, owned: Sequence[Sequence[nn.Parameter]], weights: Tensor, is_slow: Sequence[bool]
) -> Tensor:
    """The sum of ``losses`` (3,), but with the rebalanced gradients, and only for each modality's ``owned`` parameters.

    As it is an ordinary loss, accumulation, clipping and distributed training need know nothing of it.
    """
    owners = [(owner, parameter) for owner, group in enumerate(owned) for parameter in group if parameter.requires_grad]
    parameters = [parameter for _, parameter in owners]
    by_loss = [torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True) for loss in losses]
    linear = losses.new_zeros(())
    for (owner, parameter), *gradients in zip(owners, *by_loss, strict=True):
        linear = linear + _dot(parameter, rebalance(gradients, owner, weights, is_slow[owner]))
    return losses.detach().sum() + (linear - linear.detach())
