"""Fitting a neck and a head to a backbone by MMPretrain's conventions, or refusing them before any training."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...errors import MMDAError
from ..necks.md2a import MD2ANeck

_TRIAL_BATCH = 7  # unlike any number of modalities


class NeckFit(NamedTuple):
    """How to call a neck, and the shape of what it gives for one sample."""

    shape: tuple[int, ...]
    takes_tokens: bool = True  # (B, M, D), and not (B, M D)
    extras: frozenset[str] = frozenset()  # the arguments that its forward names

    def run(self, neck: nn.Module, tokens: Tensor, **offered: Any) -> tuple[Tensor, ...]:
        inputs = (tokens if self.takes_tokens else tokens.flatten(1),)
        outputs = neck(inputs, **{name: value for name, value in offered.items() if name in self.extras})
        return tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)


def _build(config: dict[str, Any], **offered: Any) -> Any:
    """A part, with those of the ``offered`` settings that its constructor names and its config does not."""
    part = MODELS.get(config['type']) if isinstance(config['type'], str) else config['type']
    named: set[str] = set()
    for owner in getattr(part, '__mro__', ()):
        parameters = inspect.signature(owner.__init__).parameters
        named.update(parameters)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return MODELS.build({name: value for name, value in offered.items() if name in named} | config)


@contextmanager
def _trial(part: nn.Module) -> Iterator[None]:
    """A run that leaves no trace in the part's statistics or in the random numbers."""
    part.eval()
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        yield
    part.train()


def build_neck(config: dict[str, Any], count: int, width: int) -> tuple[nn.Module, NeckFit]:
    """A neck for ``count`` tokens of ``width``. One that cannot take tokens gets them side by side."""
    causes = []
    for takes_tokens in (True, False):
        shape = (_TRIAL_BATCH, count, width) if takes_tokens else (_TRIAL_BATCH, count * width)
        try:
            neck = _build(config, in_channels=shape[-1], num_tokens=count, num_maps=2**count - 1)
            fit = NeckFit((), takes_tokens, frozenset(inspect.signature(neck.forward).parameters))
            if isinstance(neck, MD2ANeck) and neck.token_shape == (count, width):
                return neck, fit._replace(shape=(neck.out_channels,))
            return neck, fit._replace(shape=_try_neck(neck, fit, count, width))
        except MMDAError:
            raise
        except Exception as error:  # a stranger's module can raise anything
            causes.append(f'given (B, {", ".join(map(str, shape[1:]))}), {type(error).__name__}: {error}')
    raise MMDAError(
        f'The neck {config["type"]} does not fit: {"; ".join(causes)}. A neck maps a tuple of features, the last of '
        'which holds a token for each modality, to a tuple whose last is (B, ...).'
    )


def _try_neck(neck: nn.Module, fit: NeckFit, count: int, width: int) -> tuple[int, ...]:
    numbers = torch.zeros(_TRIAL_BATCH, dtype=torch.long)
    with _trial(neck):
        tokens, present = torch.randn(_TRIAL_BATCH, count, width), torch.ones(_TRIAL_BATCH, count, dtype=torch.bool)
        output = fit.run(neck, tokens, domains=numbers, map_ids=numbers, present=present)[-1]
    # No more numbers than modalities: it has averaged over the features, as a pooling made for images would.
    if len(output) != _TRIAL_BATCH or output[0].numel() <= count:
        raise ValueError(f'it turned {_TRIAL_BATCH} samples into {tuple(output.shape)}')
    return tuple(output.shape[1:])


def head_inputs(head: nn.Module, feats: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """MMPretrain's heads read one vector a sample."""
    return feats if getattr(head, 'takes_tokens', False) else (*feats[:-1], feats[-1].flatten(1))


def build_head(config: dict[str, Any], shape: tuple[int, ...], text: dict[str, Any]) -> Any:
    """A two-class head for features (B, *shape). ``text`` names the text tower, for a head that has prompts."""
    try:
        head = _build(config, in_channels=torch.Size(shape).numel(), num_classes=2, text=text)
        if torch.get_default_device().type != 'meta':  # there, only our own parts are built
            _try_head(head, shape)
        return head
    except MMDAError:
        raise
    except Exception as error:
        raise MMDAError(
            f'The head {config["type"]} does not fit: {type(error).__name__}: {error}. A head maps a tuple of '
            'features to logits (B, 2), and has `loss(feats, data_samples)`, as in MMPretrain.'
        ) from error


def _try_head(head: Any, shape: tuple[int, ...]) -> None:
    samples = [DataSample().set_gt_label(row % 2) for row in range(_TRIAL_BATCH)]
    with _trial(head):
        feats = head_inputs(head, (torch.randn(_TRIAL_BATCH, *shape),))
        logits = head(feats)
        if logits.shape != (_TRIAL_BATCH, 2):
            raise ValueError(f'it gave {tuple(logits.shape)} for {_TRIAL_BATCH} samples')
        if not any('loss' in name for name in head.loss(feats, samples)):
            raise ValueError('none of its losses has "loss" in its name')
        if hasattr(head, 'predict'):
            predicted = torch.stack([sample.pred_score for sample in head.predict(feats, samples)])
            if not torch.allclose(predicted, logits.softmax(dim=-1), atol=1e-5, equal_nan=True):
                raise ValueError('its scores are not the softmax of its logits')
