"""Forgeries of a face. At strength 0 each is the live face, so weak ones overlap with live variation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .scene import Scene, X, Y, blotches, blur, mix, shading


def _flatten(scene: Scene, rng: Generator, strength: float, bend: float) -> Scene:
    """Put the face on a tilted sheet, with the shadows of the original photograph baked in."""
    sheet = 0.7 + rng.normal(0, 0.1) * X + rng.normal(0, 0.1) * Y - bend * X**2
    baked = 0.4 + 0.6 * shading(scene.relief, (rng.normal(0, 0.4), -0.3))
    return replace(
        scene,
        colour=scene.colour * mix(np.ones_like(baked), baked, strength)[..., None],
        relief=mix(scene.relief, sheet * scene.cover, strength),
    )


def print_attack(scene: Scene, rng: Generator, strength: float) -> Scene:
    """Bent paper: dull colours, a dot screen, and ink that infrared barely sees."""
    scene = _flatten(scene, rng, strength, bend=rng.uniform(0, 0.6))
    pitch = rng.uniform(90, 150)
    dots = np.sin(pitch * X) * np.sin(pitch * Y)
    dull = 0.15 + 0.75 * mix(scene.colour, scene.colour.mean(-1, keepdims=True), 0.4)
    printed = blur(dull, 0.9) * rng.normal(1, 0.04, 3) + 0.06 * dots[..., None]
    return replace(
        scene,
        colour=mix(scene.colour, printed, strength),
        infrared=mix(scene.infrared, 0.5 + 0.3 * blur(scene.infrared, 1.5), strength),
    )


def replay_attack(scene: Scene, rng: Generator, strength: float) -> Scene:
    """A screen: moire, a blue cast and glare, and little of the face in infrared."""
    scene = _flatten(scene, rng, strength, bend=0)
    angle = rng.uniform(0, np.pi)
    moire = np.sin(rng.uniform(35, 80) * (X * np.cos(angle) + Y * np.sin(angle) + 0.1 * X * Y))
    glare = np.exp(-((X - rng.normal(0, 0.4)) ** 2 + (Y - rng.normal(0, 0.4)) ** 2) / 0.12)
    shown = scene.colour * [0.95, 1.02, 1.15] + (0.045 * moire + 0.18 * glare)[..., None]
    return replace(
        scene,
        colour=mix(scene.colour, shown, strength),
        infrared=mix(scene.infrared, 0.2 + 0.3 * scene.infrared + 0.3 * glare, strength),
    )


def mask_attack(scene: Scene, rng: Generator, strength: float) -> Scene:
    """A worn mask: a face's shape, but smooth and shiny, with holes for the eyes."""
    shell = strength * (1 - scene.eyes)
    rim = np.clip(4 * blur(scene.eyes, 1.2) * (1 - blur(scene.eyes, 1.2)), 0, 1) * strength
    paint = mix(blur(scene.colour, 1.6), np.array([0.9, 0.72, 0.62]), 0.25)
    cast = blur(scene.relief, 3) + 0.012 * blotches(rng, 5)
    return replace(
        scene,
        colour=mix(mix(scene.colour, paint, shell), 0.1, 0.45 * rim),
        relief=mix(scene.relief, cast, strength) - 0.12 * strength * scene.eyes,
        infrared=mix(mix(scene.infrared, 0.3 + 0.7 * blur(scene.infrared, 2.5), shell), 0.1, 0.5 * rim),
        gloss=scene.gloss + 0.25 * strength,
    )


ATTACKS: dict[str, Callable[[Scene, Generator, float], Scene]] = {
    'print': print_attack,
    'replay': replay_attack,
    'mask': mask_attack,
}
