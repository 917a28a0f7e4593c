"""A face, live or forged, as maps of colour, relief and infrared reflectance."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

SIZE = 128
Y, X = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]


@dataclass
class Scene:
    """What stands before a camera. Every map is (SIZE, SIZE), and colour (SIZE, SIZE, 3)."""

    colour: np.ndarray
    relief: np.ndarray  # towards the camera; a face spans about 1
    infrared: np.ndarray
    cover: np.ndarray  # 1 on the subject, 0 on the background
    eyes: np.ndarray
    gloss: float


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian_filter(image, sigma, axes=(0, 1))


def mix(base: np.ndarray, other: np.ndarray | float, amount: np.ndarray | float) -> np.ndarray:
    """Blend towards ``other``; a (SIZE, SIZE) amount applies to every channel."""
    if np.ndim(amount) == 2 and base.ndim == 3:
        amount = np.expand_dims(amount, -1)
    return base + (other - base) * amount


def blotches(rng: Generator, sigma: float) -> np.ndarray:
    """Smooth noise of unit deviation."""
    noise = blur(rng.standard_normal((SIZE, SIZE)), sigma)
    return (noise - noise.mean()) / noise.std()


def shading(relief: np.ndarray, light: tuple[float, float]) -> np.ndarray:
    """The cosine between the surface's normal and a light at (x, y, 1)."""
    dy, dx = np.gradient(blur(relief, 0.8), 2 / SIZE)
    facing = (1 - 0.6 * (dx * light[0] + dy * light[1])) / np.sqrt(1 + 0.36 * (dx**2 + dy**2))
    return np.clip(facing / np.sqrt(1 + light[0] ** 2 + light[1] ** 2), 0, 1)


def _oval(x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.clip((1 - np.hypot(x / width, y / height)) * min(width, height) * 50 + 0.5, 0, 1)


def _bump(x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.exp(-((x / width) ** 2) - (y / height) ** 2)


def draw_face(person: Generator, moment: Generator) -> Scene:
    """Draw a live face: ``person`` decides who it is, ``moment`` the pose and spectacles."""
    roll, zoom, yaw = moment.normal(0, 0.09), moment.uniform(0.9, 1.3), moment.normal(0, 0.06)
    u, v = (X - moment.normal(0, 0.05)) / zoom, (Y - moment.normal(0, 0.05)) / zoom
    x, y = u * np.cos(roll) + v * np.sin(roll), v * np.cos(roll) - u * np.sin(roll)

    width, height = person.uniform(0.55, 0.68), person.uniform(0.76, 0.86)
    jaw = x * (1 + person.uniform(0.1, 0.35) * np.clip(y, 0, 1) ** 2)
    head = _oval(jaw, y, width, height)
    dome = np.sqrt(np.clip(1 - (jaw / width) ** 2 - (y / height) ** 2, 0, 1))
    hair = _oval(x, y + 0.1, width + 0.08, height + 0.03) * (
        1 - head * _oval(x, y - 0.25, width + 0.1, person.uniform(0.72, 0.9))
    )
    neck = np.maximum(_oval(x, y - 0.9, 0.33, 0.5), _oval(x, y - 1.4, 1.0, 0.5))

    front = x - yaw * dome
    eye_x, eye_y = np.abs(front) - person.uniform(0.22, 0.28), y + person.uniform(0.1, 0.17)
    mouth_y = y - person.uniform(0.4, 0.47) + moment.uniform(-0.3, 1.2) * front**2
    eyes = _oval(eye_x, eye_y, 0.11, moment.uniform(0.03, 0.055))
    iris = eyes * _oval(eye_x, eye_y, 0.048, 0.048)
    brows = _oval(eye_x, eye_y + 0.13 - 1.5 * eye_x**2, 0.14, person.uniform(0.015, 0.032))
    lips = _oval(front, mouth_y, person.uniform(0.16, 0.23), person.uniform(0.04, 0.065))
    creases = lips * _bump(front, mouth_y, 1, 0.012) + _bump(np.abs(front) - 0.055, y - 0.24, 0.03, 0.018)

    relief = 0.25 * neck * (1 - head) + np.maximum(head, hair) * 0.3 + person.uniform(0.4, 0.6) * dome
    relief += person.uniform(0.12, 0.22) * _bump(front, y - 0.13, 0.09, 0.16)
    relief += 0.04 * _bump(front, mouth_y, 0.2, 0.07) - 0.07 * _bump(eye_x, eye_y, 0.15, 0.1)

    skin = mix(np.array([0.95, 0.77, 0.66]), np.array([0.42, 0.27, 0.19]), person.beta(1.3, 1.8))
    hair_colour = np.array([0.55, 0.4, 0.25]) * person.uniform(0.1, 1)
    pores = 1 + person.uniform(0.005, 0.035) * (blotches(person, 0.6) + blotches(person, 3))
    colour, infrared = skin * pores[..., None], person.uniform(0.6, 0.8) * pores
    parts = [
        (neck * (1 - head), skin * 0.7, 0.45),
        (lips, skin * [0.85, 0.55, 0.58], 0.65),
        (np.clip(creases, 0, 1), skin * 0.3, 0.3),
        (eyes, np.full(3, 0.92), 0.55),
        (iris, hair_colour * 0.5, 0.15),
        (brows, hair_colour, 0.4),
        (hair, hair_colour * (1 + 0.15 * blotches(person, 1))[..., None], 0.35),
    ]
    if moment.random() < 0.3:
        lenses = _oval(eye_x, eye_y, 0.19, 0.14)
        rims = lenses - _oval(eye_x, eye_y, 0.165, 0.115) + _oval(front, eye_y + 0.03, 0.08, 0.015)
        parts += [(lenses * 0.2, np.full(3, 0.8), 1.0), (np.clip(rims, 0, 1), np.full(3, 0.1), 0.1)]
        relief += 0.06 * lenses
    for region, visible, reflectance in parts:
        colour, infrared = mix(colour, visible, region), mix(infrared, reflectance, region)

    cover = np.maximum.reduce([head, hair, neck])
    return Scene(colour, relief, infrared, cover, _oval(eye_x, eye_y, 0.15, 0.09), moment.uniform(0.02, 0.2))
