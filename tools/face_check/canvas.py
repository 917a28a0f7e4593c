"""Soft shapes and light on a small square, whose coordinates run from -1 to 1."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, zoom

SIZE = 56
Y, X = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j].astype(np.float32)


def oval(x: np.ndarray, y: np.ndarray, width: float, height: float, edge: float = 0.05) -> np.ndarray:
    return np.clip((1 - np.hypot(x / width, y / height)) * min(width, height) / edge + 0.5, 0, 1)


def slab(x: np.ndarray, y: np.ndarray, width: float, height: float, edge: float = 0.04) -> np.ndarray:
    return np.clip(np.minimum(width - np.abs(x), height - np.abs(y)) / edge + 0.5, 0, 1)


def bump(x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.exp(-np.minimum((x / width) ** 2 + (y / height) ** 2, 30))


def dome(x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.sqrt(np.clip(1 - (x / width) ** 2 - (y / height) ** 2, 0, 1))


def paint(base: np.ndarray, level: np.ndarray | float, amount: np.ndarray) -> np.ndarray:
    return base + (level - base) * amount


def turned(x: np.ndarray, y: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def mottle(rng: Generator, cells: int) -> np.ndarray:
    """Smooth noise of about unit deviation, with so many cells across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return gaussian_filter(zoom(coarse, SIZE / cells, order=1), SIZE / cells / 4) * 1.7


def lit(relief: np.ndarray, pixel: float, rng: Generator) -> np.ndarray:
    """The brightness of a surface under a random lamp. ``pixel`` is a pixel's width, in the units of ``relief``."""
    dy, dx = np.gradient(relief, pixel)
    side, height = rng.normal(0, 0.9), rng.normal(-0.4, 0.6)
    facing = (1 - dx * side - dy * height) / np.sqrt((1 + dx**2 + dy**2) * (1 + side**2 + height**2))
    facing, ambient = np.clip(facing, 0, 1), rng.uniform(0.1, 0.8)
    hollows = np.clip(gaussian_filter(relief, 0.2 / pixel) - relief, 0, 0.12)  # get less of the room's light
    return ambient * (1 - rng.uniform(0, 5) * hollows) + (1 - ambient) * facing + rng.uniform(0, 0.7) ** 2 * facing**25
