"""Where a model looks: the evidence for its verdict, in each modality of a capture."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from captum.attr import LayerGradientXActivation
from torch import Tensor

from ..datasets.filters import is_among
from ..datasets.lists import read_lists
from ..decision.verdicts import judge
from ..errors import MMDAError
from ..files import PathLike
from ..models import FASModel, MMDAClassifier
from ..runtime.captures import Pixels
from ..runtime.checkpoints.loading import Loaded, load_model
from .canvas import drawing

PNG_MARK = 'mmda cam'


def _as_grid(attribution: Tensor) -> Tensor:
    """A layer's feature map (C, H, W), or its tokens (L, C) that end in a grid, summed over channels."""
    if attribution.ndim == 3:
        return attribution.sum(dim=0)
    side = math.isqrt(len(attribution))
    return attribution[-(side**2) :].sum(dim=1).view(side, side)


def _evidence(model: FASModel, images: Tensor, present: Tensor, slot: int, label: int) -> Tensor:
    """Gradient times activation (HiResCAM) for ``label`` in one modality, (S, S)."""
    with torch.no_grad():
        tokens = model.embed(images, present)

    def odds(images: Tensor) -> Tensor:
        if isinstance(model, MMDAClassifier) and model.embeds_separately:  # the tower runs on this one alone
            embedded = tokens.clone()
            embedded[:, slot] = model.encode(images[:, slot], model.image_sizes[slot])
        else:
            embedded = model.embed(images, present)
        logits = model.corrected_logits(embedded, present)
        return logits[:, label] - logits[:, 1 - label]

    if not (layers := model.spatial_layers()):
        raise MMDAError(f'{type(model).__name__} has no layer to read a heat map from. Give it `spatial_layers`.')
    total = images.new_zeros(images.shape[-2:])
    for found in LayerGradientXActivation(odds, layers).attribute(images.clone().requires_grad_()):
        grid = _as_grid(found[slot if len(found) > 1 else 0].detach().float())
        total += F.interpolate(grid[None, None], total.shape, mode='bilinear')[0, 0]
    return total.relu()


def heat_maps(loaded: Loaded, pixels: Pixels) -> tuple[dict, np.ndarray]:
    """The verdict, and the evidence for it (M, S, S) on one scale of 0 to 1. A missing modality has none."""
    model, present = loaded.model, torch.from_numpy(pixels.present)[None]
    images = model.data_preprocessor.normalize(torch.from_numpy(pixels.images)[None].to(model.device))
    maps = np.zeros((len(pixels.present), *pixels.images.shape[-2:]), np.float32)
    with model.scoring(loaded.calibration), model.with_tower_gradients():
        with torch.no_grad():
            verdict = judge(
                float(model.score(model.embed(images, present), present)), pixels.present, loaded.calibration
            )
        if 'error' in verdict:
            raise MMDAError(verdict['error'])
        for slot in np.flatnonzero(pixels.present).tolist():
            maps[slot] = _evidence(model, images, present, slot, int(verdict['is_live'])).cpu().numpy()
    return verdict, maps / maps.max(initial=1e-30)


def draw_heat_maps(loaded: Loaded, capture: dict) -> bytes:
    """A PNG of a capture's modalities under their maps."""
    reading = loaded.reader(capture)
    if reading.fault is not None or reading.pixels is None:
        raise MMDAError(str(reading.fault))
    verdict, maps = heat_maps(loaded, reading.pixels)
    slots = np.flatnonzero(reading.pixels.present)
    with drawing(1, len(slots), mark=PNG_MARK, panel=(2.4, 2.7)) as canvas:
        for axes, slot in zip(canvas.axes, slots, strict=True):
            axes.imshow(reading.pixels.images[slot].transpose(1, 2, 0))
            axes.imshow(maps[slot], cmap='autumn', vmin=0, vmax=1, alpha=0.8 * maps[slot])
            axes.set_title(loaded.model.modalities[slot])
            axes.set_axis_off()
        canvas.figure.supxlabel(
            f'Evidence for {"live" if verdict["is_live"] else "attack"}; score {verdict["score"]:.3f}', fontsize=9
        )
    return canvas.png


def heat_maps_of_test(work_dir: Path, root: Path, config: PathLike | None) -> Callable[[str], bytes]:
    """Draws a tested capture by its name, with the checkpoint and the lists that ``metrics.json`` names."""
    tested = json.loads((work_dir / 'metrics.json').read_text(encoding='utf-8')).get('tested', {})
    if not tested.get('checkpoint'):
        raise MMDAError(f'{work_dir} does not say which checkpoint it tested. Run `mmda test` again first.')
    loaded = load_model(work_dir / tested['checkpoint']['path'], config=config)
    loaded = loaded._replace(reader=replace(loaded.reader, guarded=()))  # the errors include refused captures
    share = tested.get('missing_share', 1)
    used = [name for name in loaded.model.modalities if name not in tested['missing'] or share < 1]
    paths = [Path(entry['path']) for entry in tested['lists']]
    lists = [path if path.is_file() else root / 'lists' / path.name for path in paths]
    rows = {capture.name: capture for capture in read_lists(lists, root, used)}

    def draw(name: str) -> bytes:
        row = rows[name]
        lacks = tested['missing'] if is_among(row, share) else ()
        files = {key: root / path for key, path in zip(used, row.paths, strict=True) if path and key not in lacks}
        return draw_heat_maps(loaded, files | ({'box': row.box} if row.box else {}))

    return draw
