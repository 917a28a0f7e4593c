"""Grey pictures of anything but a face. They also serve as backdrops, and as reliefs."""

import string

import numpy as np
from canvas import SIZE, X, Y, bump, dome, lit, mottle, oval, paint, slab, turned
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import zoom


def _placed(rng: Generator, spread: float) -> tuple[np.ndarray, np.ndarray]:
    angle = rng.normal(0, 0.1) if rng.random() < 0.5 else rng.uniform(0, 6.3)
    return turned(X - rng.uniform(-spread, spread), Y - rng.uniform(-spread, spread), angle)


def plain(rng: Generator) -> np.ndarray:
    glow = rng.normal(0, 0.5) * bump(*_placed(rng, 0.8), rng.uniform(0.2, 1.5), rng.uniform(0.2, 1.5))
    return rng.uniform(0, 1) + rng.normal(0, 0.12) * X + rng.normal(0, 0.12) * Y + glow * (rng.random() < 0.6)


def clouds(rng: Generator) -> np.ndarray:
    slope = rng.uniform(-0.5, 1.5)
    layers = np.sum([mottle(rng, cells) * cells**-slope for cells in rng.choice([3, 4, 7, 14, 28, 56], 3)], axis=0)
    layers = layers / layers.std()
    return 0.5 + rng.uniform(0.05, 0.3) * (np.tanh(3 * layers) if rng.random() < 0.3 else layers)


def pattern(rng: Generator) -> np.ndarray:
    x, y = _placed(rng, 0.6)
    x = x + rng.uniform(0, 0.3) ** 2 * mottle(rng, 5)
    across, down = 3 * 16 ** rng.random(2)
    waves = [
        np.sin(across * x),
        np.sin(across * x) * np.sin(down * y),
        np.maximum(np.sin(across * x), np.sin(down * y)) - 0.7,
        np.sin(across * np.hypot(x, y)),
        np.sin(int(across) * np.arctan2(x, y)),
        np.minimum(np.sin(down * y), mottle(rng, 28)),
    ][rng.integers(6)]
    return plain(rng) + rng.normal(0, 0.3) * np.tanh(rng.uniform(0.5, 6) * waves)


def _surface(rng: Generator, x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
    level, style = rng.uniform(0, 1), rng.random()
    if style < 0.4:
        return level * lit(dome(x, y, width, height) * min(width, height), 2 / SIZE, rng)
    if style < 0.5:
        return level * (1 + 0.2 * mottle(rng, int(rng.choice([7, 14, 28]))))
    return level + rng.normal(0, 0.15) * x + rng.normal(0, 0.15) * y


def _add_shape(
    picture: np.ndarray, rng: Generator, x: np.ndarray, y: np.ndarray, width: float, height: float, round_: float = 0.55
) -> np.ndarray:
    outline, edge = oval if rng.random() < round_ else slab, 0.03 * 6 ** rng.random() ** 2
    shape, style = outline(x, y, width, height, edge), rng.random()
    if style < 0.85:
        picture = paint(picture, _surface(rng, x, y, width, height), shape)
    if style > 0.6:
        rim = rng.uniform(0.02, 0.1)
        picture = paint(picture, rng.uniform(0, 1), outline(x, y, width + rim, height + rim, edge) - shape)
    return picture


def clutter(rng: Generator, most: int = 30) -> np.ndarray:
    """Overlapping shapes of all sizes, which have much of the statistics of photographs."""
    picture, count = plain(rng), int(most ** rng.random()) + 1
    for size in np.sort(0.06 * 16 ** rng.random(count))[::-1].tolist():
        x, y = _placed(rng, 0.9 if count > 3 else 0.4)
        width, height = size, size * 5 ** rng.uniform(-1, 1)
        picture = _add_shape(picture, rng, x, y, width, height)
    return picture


def vessels(rng: Generator) -> np.ndarray:
    """Nested rims with glints, as of cups, wheels and dials. Spectacles must not be the only rings."""
    picture = backdrop(rng)
    for _ in range(rng.integers(1, 4)):
        (x, y), squash = _placed(rng, 0.55), rng.uniform(0.5, 1)
        for radius in np.sort(rng.uniform(0.1, 1, rng.integers(2, 6)))[::-1].tolist():
            y = y + rng.uniform(-0.05, 0.2) * radius
            picture = _add_shape(picture, rng, x, y, radius, radius * squash, 0.9)
    for _ in range(rng.integers(8)):
        picture = paint(
            picture, rng.integers(2), bump(*_placed(rng, 0.8), rng.uniform(0.03, 0.2), rng.uniform(0.03, 0.08))
        )
    return picture


def blemished(rng: Generator) -> np.ndarray:
    """A smooth surface with spots and creases, any of which could pass for an eye or a mouth."""
    picture = np.clip(plain(rng), 0.25, 0.9) + rng.uniform(0, 0.04) * mottle(rng, int(rng.choice([4, 7, 14, 28])))
    for _ in range(rng.integers(1, 6)):
        size = 0.04 * 7 ** rng.random()
        picture = picture * (1 + rng.normal(-0.2, 0.3) * bump(*_placed(rng, 0.8), size, size * rng.uniform(0.3, 1.2)))
    for _ in range(rng.integers(7)):
        x, y = _placed(rng, 0.8)
        picture = picture * (1 - rng.uniform(0, 0.4) * bump(x, y + rng.normal() * x**2, rng.uniform(0.2, 1.5), 0.03))
    if rng.random() < 0.5:
        edge = (oval if rng.random() < 0.7 else slab)(*_placed(rng, 0.6), *rng.uniform(0.8, 1.6, 2).tolist())
        picture = paint(backdrop(rng), picture, edge)
    return picture


def repeated(rng: Generator) -> np.ndarray:
    tiles = int(rng.integers(2, 5))
    return zoom(np.tile(lump(rng), (tiles, tiles)), 1 / tiles, order=1)


def writing(rng: Generator) -> np.ndarray:
    size, page = int(10 * 9 ** rng.random()), Image.new('L', (2 * SIZE, 2 * SIZE))
    lines = [''.join(rng.choice(list(string.ascii_letters + string.digits + ' ' * 9), 24)) for _ in range(10)]
    text = '\n'.join(lines[: rng.integers(1, 11)])
    ImageDraw.Draw(page).multiline_text(rng.uniform(-20, 30, 2).tolist(), text, 255, ImageFont.load_default(size))
    return paint(backdrop(rng), rng.integers(2), np.asarray(page.reduce(2)) / 255)


def lump(rng: Generator) -> np.ndarray:
    """One thing in the middle, where a head would be, with marks on it."""
    x, y = _placed(rng, 0.2)
    width, height = rng.uniform(0.4, 1.1, 2).tolist()
    x = x + rng.uniform(0, 0.35) ** 2 * mottle(rng, 4)
    body = _surface(rng, x, y, width, height) if rng.random() < 0.5 else dome(x, y, width, height)
    if rng.random() < 0.5:
        body = paint(body, clutter(rng) if rng.random() < 0.7 else pattern(rng), rng.uniform(0.2, 1) + 0 * x)
    return paint(backdrop(rng), body, (oval if rng.random() < 0.75 else slab)(x, y, width, height))


def hand(rng: Generator) -> np.ndarray:
    x, y = _placed(rng, 0.3)
    scale, fan = rng.uniform(0.5, 1.3), rng.uniform(0, 0.35)
    x, y = x * scale, y * scale - 0.3
    relief = 0.5 * dome(x, y, 0.48, 0.55)
    for finger in range(-2, 3):
        along, up = turned(x - 0.17 * finger, y, fan * finger)
        relief = np.maximum(relief, 0.3 * dome(along, up + 0.5, 0.1, rng.uniform(0.3, 0.7)))
    skin = relief * 2 if rng.random() < 0.3 else rng.uniform(0.3, 1) * lit(relief, 2 * scale / SIZE, rng)
    return paint(backdrop(rng), skin, np.clip(20 * relief, 0, 1))


def scenery(rng: Generator) -> np.ndarray:
    """Large regions with ragged borders, each with a texture of its own."""
    picture = clouds(rng)
    for _ in range(rng.integers(1, 4)):
        border = _placed(rng, 0.6)[1] + rng.uniform(0, 0.5) * mottle(rng, 4) + rng.uniform(0, 0.1) * mottle(rng, 14)
        texture = [plain, clouds, pattern][rng.integers(3)](rng)
        picture = paint(picture, texture * rng.uniform(0.2, 1.2), np.clip(border / rng.uniform(0.03, 0.3), 0, 1))
    return picture


def crumpled(rng: Generator) -> np.ndarray:
    """A lit, uneven surface, as of cloth, rock or food. Its shading is like a face's."""
    relief = 0.2 * mottle(rng, int(rng.choice([3, 4, 7]))) + rng.uniform(0, 0.03) * mottle(rng, 14)
    shading = lit(np.abs(relief) if rng.random() < 0.5 else relief, 2 / SIZE, rng)
    return shading * (blemished(rng) if rng.random() < 0.5 else rng.uniform(0.4, 1))


def backdrop(rng: Generator) -> np.ndarray:
    choice = rng.random()
    if choice < 0.2:
        return 0 * X + rng.uniform(0, 0.3) ** 2
    return plain(rng) if choice < 0.55 else clouds(rng) if choice < 0.65 else clutter(rng, 8)


def draw_thing(rng: Generator) -> np.ndarray:
    shares = {plain: 3, clouds: 8, pattern: 5, clutter: 24, lump: 14, hand: 3, vessels: 9, blemished: 13, repeated: 2}
    shares |= {writing: 3, scenery: 7, crumpled: 9}
    picture = list(shares)[rng.choice(len(shares), p=np.array(list(shares.values())) / sum(shares.values()))](rng)
    if rng.random() < 0.2:
        picture = paint(picture, clouds(rng), np.clip(mottle(rng, 4), 0, 1))
    if rng.random() < 0.15:  # or symmetry alone would pass for a face
        picture = np.where(X < 0, picture, picture[:, ::-1])
    return picture
