"""Train the face check's weights: ``python tools/face_check/fit.py``. It takes about 75 minutes on one core."""

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from examples import draw_examples
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from tqdm import trange

from mmda_plugin.internals.torch import cpu_has_bf16
from mmda_plugin.runtime.face_check import CAREFUL, FAINTEST, QUICK, SIZE, STRIDES, WEIGHTS

KERNELS = (4, 3, 3, 3, 4, 1, 1)
WIDTHS = {QUICK: (1, 16, 32, 48, 64, 96, 48, 2), CAREFUL: (1, 32, 64, 96, 128, 128, 64, 2)}
STEPS = {QUICK: 30_000, CAREFUL: 26_000}
BATCH = 128
_ROUND = 50  # steps whose rows are drawn together


def build(widths: tuple[int, ...]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after, kernel, stride in zip(widths, widths[1:], KERNELS, STRIDES, strict=False):
        layers += [nn.Conv2d(before, after, kernel, stride), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers[:-2], nn.Flatten()).to(memory_format=torch.channels_last)


def _draw(x: Tensor, low: float, high: float, share: float = 1) -> Tensor:
    """A uniform number (B, 1, 1, 1) for a ``share`` of the images, and zero for the rest."""
    return torch.empty(len(x), 1, 1, 1).uniform_(low, high) * (torch.rand(len(x), 1, 1, 1) < share)


def _field(x: Tensor, cells: int) -> Tensor:
    return F.interpolate(torch.randn(len(x), 1, cells, cells), SIZE, mode='bilinear', align_corners=True)


def photograph(images: Tensor) -> Tensor:
    """Drawings, uint8 (B, S, S), as a poor camera in poor light would show them: grey levels (B, 1, SIZE, SIZE)."""
    x = images[:, None] / 255
    frame = 0.93 * torch.eye(2, 3) + 0.035 * torch.randn(len(x), 2, 3)
    frame[::2, 0] *= -1
    grid = F.affine_grid(frame, [len(x), 1, SIZE, SIZE], align_corners=False)
    warp = torch.stack([_field(x, 6)[:, 0], _field(x, 6)[:, 0]], dim=-1) * _draw(x, 0, 0.035)
    x = F.grid_sample(x, grid + warp, padding_mode='border', align_corners=False)
    well_lit = x
    x = x * (1 + _field(x, 3) * _draw(x, 0, 0.4, 0.6) + _field(x, 12) * _draw(x, 0, 0.13, 0.6)).clamp(min=0.1)
    x = x + (_field(x, 5) - 1.1).clamp(0, 1) * _draw(x, -1, 2, 0.25)  # glare, or something in the way
    coarse = F.interpolate(x, int(torch.randint(16, 36, ())), mode='bilinear', antialias=True)
    x = x.lerp(F.interpolate(coarse, SIZE, mode='bilinear'), _draw(x, -0.7, 2, 0.6).clamp(max=1))
    middle = x.mean(dim=(2, 3), keepdim=True)
    x = middle + (x - middle) * (1 + _draw(x, -0.6, 1.6, 0.45))  # haze, or hard light
    x = x.clamp(min=0) ** _draw(x, -0.7, 0.8, 0.7).exp()
    x = (
        x
        / x.amax(dim=(2, 3), keepdim=True).clamp(min=0.05)
        * (1 + _draw(x, 0, 1.2, 0.25))
        * (1 - _draw(x, 0, 0.8, 0.3))
    )
    x = x.lerp(well_lit, _draw(x, 0.6, 1, 0.25))
    return 255 * (x + torch.randn_like(x) * _draw(x, 0, 0.17) ** 2).clamp(0, 1)


def standardize(grey: Tensor) -> Tensor:
    deviation, mean = torch.std_mean(grey, dim=(2, 3), keepdim=True, correction=0)
    return (grey - mean) / (deviation + FAINTEST)


def fit(images: Tensor, labels: Tensor, widths: tuple[int, ...], steps: int) -> nn.Sequential:
    network = build(widths)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps, pct_start=0.1)
    # Most junk is easy, so what was mistaken for a face is drawn again more often.
    is_junk, odds = labels.nansum(dim=1) == 0, torch.ones(len(images))
    for step in trange(steps, desc='Training', mininterval=5):
        if step % _ROUND == 0:
            draws = torch.multinomial(odds, _ROUND * BATCH, replacement=True).view(_ROUND, BATCH)
        rows = draws[step % _ROUND]
        grey = photograph(images[rows])
        # A face that the camera has all but erased would teach that anything faint is one.
        known = ~labels[rows].isnan() & (is_junk[rows] | (grey.std(dim=(1, 2, 3)) > 10))[:, None]
        with torch.autocast('cpu', torch.bfloat16, enabled=cpu_has_bf16()):
            logits = network(standardize(grey)).float()
        loss = F.binary_cross_entropy_with_logits(logits[known], labels[rows][known])
        belief = (logits.detach().sigmoid() * known).amax(dim=1)
        odds[rows] = torch.where(is_junk[rows], odds[rows].lerp(0.4 + 12 * belief, 0.5), 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def save(networks: dict[str, nn.Sequential], path: Path) -> None:
    arrays = {}
    for name, network in networks.items():
        for number in range(len(STRIDES)):
            layer, after = network[3 * number : 3 * number + 2]
            if isinstance(after, nn.BatchNorm2d):
                layer = fuse_conv_bn_eval(layer, after)
            arrays[f'{name}_kernel_{number}'] = layer.weight.permute(2, 3, 1, 0).half().contiguous().numpy()
            arrays[f'{name}_bias_{number}'] = layer.bias.detach().numpy()
    np.savez(path, **arrays)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--examples', type=int, default=200_000)
    parser.add_argument('--steps', type=int, help='for each network (default: its own)')
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--out', type=Path, default=WEIGHTS)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    images, labels = map(torch.from_numpy, draw_examples(args.examples, args.seed))
    networks = {}
    for name, widths in WIDTHS.items():
        torch.manual_seed(args.seed)
        networks[name] = fit(images, labels, widths, args.steps or STEPS[name])
    save(networks, args.out)
