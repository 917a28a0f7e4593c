"""Labelled examples for the face check, all drawn. Nothing here comes from a photograph."""

import numpy as np
from canvas import SIZE, X, Y, bump, dome, mottle, oval, paint, slab
from heads import Drawing, draw_head
from numpy.random import Generator
from PIL import Image
from things import backdrop, draw_thing

from mmda_plugin.datasets.synthetic.attacks import ATTACKS
from mmda_plugin.datasets.synthetic.cameras import CAMERAS
from mmda_plugin.datasets.synthetic.scene import draw_face
from mmda_plugin.runtime.images import to_8_bits

# An image, and whether it shows a face as a picture and as depth. NaN leaves the answer open.
Example = tuple[np.ndarray, tuple[float, float]]
PICTURE, DEPTH, NEITHER = (1, 0), (0, 1), (0, 0)


def _as_depth(relief: np.ndarray, cover: np.ndarray, rng: Generator) -> np.ndarray:
    """As one of many sensors would give it: either polarity, any range, a wall or none, and holes."""
    relief = relief + rng.normal(0, 0.15) * X + rng.normal(0, 0.15) * Y + rng.uniform(0, 0.04) * mottle(rng, 14)
    relief = paint(-rng.uniform(0.6, 8) + 0.5 * backdrop(rng), relief, cover > 0.5)
    steep = np.minimum(np.hypot(*np.gradient(relief)), 0.6)
    valid = mottle(rng, int(rng.choice([7, 14, 28]))) + rng.uniform(0, 6) * steep < rng.uniform(1.8, 6)
    if rng.random() < 0.55:
        valid &= cover > 0.5
    sign = rng.choice([-1, 1])
    if rng.random() < 0.4:
        return to_8_bits((100 + sign * relief) * valid, 6) / 255
    return np.clip(rng.uniform(0.35, 0.65) + sign * (relief - 0.4) * rng.uniform(0.12, 0.7), 0, 1) * valid


def _cut_out(head: Drawing, rng: Generator) -> np.ndarray:
    """Some datasets black out all but the face, and some pad it to a square."""
    choice = rng.random()
    if choice < 0.1:
        return head.picture * head.flat_cover
    return head.picture * slab(X, Y, rng.uniform(0.7, 1), 1.1) if choice < 0.16 else head.picture


def _synthetic(rng: Generator) -> list[Example]:
    scene = draw_face(rng, rng)
    if rng.random() < 0.6:
        scene = ATTACKS[rng.choice(list(ATTACKS))](scene, rng, rng.uniform(0.1, 0.7))
    shots = CAMERAS[rng.choice(list(CAMERAS))].shoot(scene, rng)
    small = {name: shot.convert('L').resize((SIZE, SIZE), Image.Resampling.BOX) for name, shot in shots.items()}
    return [(np.asarray(shot) / 255, DEPTH if name == 'depth' else PICTURE) for name, shot in small.items()]


def _human(rng: Generator) -> list[Example]:
    head = draw_head(rng, backdrop(rng))
    found: list[Example] = [(_cut_out(head, rng), PICTURE)]
    if rng.random() < 0.35:
        cover = head.flat_cover if rng.random() < 0.3 else head.cover
        found.append((_as_depth(head.relief, cover, rng), (np.nan, 1)))
    return found


def _other(rng: Generator) -> list[Example]:
    choice = rng.random()
    if choice < 0.13:
        return [(_cut_out(draw_head(rng, backdrop(rng), 'beast'), rng), NEITHER)]
    if choice < 0.16:
        return [(_cut_out(draw_head(rng, backdrop(rng), 'blank'), rng), (0, np.nan))]
    if choice < 0.2:  # a whole frame
        return [(draw_head(rng, draw_thing(rng), reach=rng.uniform(3.8, 8)).picture, NEITHER)]
    if choice < 0.25:  # a face's parts and textures, in the wrong places
        first, second = (draw_head(rng, backdrop(rng), reach=rng.uniform(0.9, 1.5)).picture for _ in range(2))
        return [(paint(first[::-1], np.roll(second.T, SIZE // 3, axis=0), np.clip(2 * mottle(rng, 4), 0, 1)), NEITHER)]
    if choice < 0.31:  # a ball, an egg or a box
        x, y, (width, height) = X - rng.normal(0, 0.1), Y - rng.normal(0, 0.1), rng.uniform(0.45, 1.1, 2)
        cover = (oval if rng.random() < 0.8 else slab)(x, y, width, height)
        return [(_as_depth(dome(x, y, width, height) * rng.uniform(0, 1.3), cover, rng), NEITHER)]
    thing = draw_thing(rng)
    if choice < 0.34:  # a glow, which has a head's roundness and none of its parts
        x, y, (width, height) = X - rng.normal(0, 0.2), Y - rng.normal(0, 0.2), rng.uniform(0.4, 1.4, 2)
        return [(0.5 + rng.choice([-1, 1]) * rng.uniform(0.3, 1.5) * (bump(x, y, width, height) - 0.4), NEITHER)]
    if choice < 0.44:
        return [(_as_depth(2 * thing - 0.5, 1.0 * (thing >= np.quantile(thing, rng.uniform(0, 0.6))), rng), NEITHER)]
    return [(thing, NEITHER)]


def draw_examples(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Images as uint8 (N, SIZE, SIZE), and their labels (N, 2)."""
    rng = np.random.default_rng(seed)
    images, labels = np.empty((count, SIZE, SIZE), np.uint8), np.empty((count, 2), np.float32)
    pending: list[Example] = []
    for row in range(count):
        pending = pending or [_synthetic, _human, _other][rng.choice(3, p=[0.015, 0.385, 0.6])](rng)
        image, labels[row] = pending.pop()
        images[row] = 255 * np.clip(image, 0, 1)
    return images, labels
