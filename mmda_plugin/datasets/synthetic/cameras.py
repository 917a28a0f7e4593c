"""Four simulated cameras, which differ as the benchmark's do: in optics, encoding and background."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from PIL import Image

from .scene import Scene, X, Y, blotches, blur, mix, shading


@dataclass(frozen=True)
class Camera:
    size: int
    jpeg_quality: int
    white_balance: tuple[float, float, float]
    gamma: float
    softness: float
    noise: float
    depth_range: tuple[float, float]  # grey levels of relief 0 and 1
    depth_holes: float
    ir_gain: float
    cuts_background: bool

    def shoot(self, scene: Scene, rng: Generator) -> dict[str, Image.Image]:
        """The ``color``, ``depth`` and ``ir`` pictures of a scene."""
        pictures = {
            'color': self._colour(scene, rng),
            'depth': self._depth(scene, rng),
            'ir': self._infrared(scene, rng),
        }
        return {name: self._record(picture, scene, rng) for name, picture in pictures.items()}

    def _colour(self, scene: Scene, rng: Generator) -> np.ndarray:
        lit = shading(scene.relief, (rng.normal(0, 0.5), rng.normal(-0.3, 0.3)))
        face = scene.colour * (0.45 + 0.6 * lit)[..., None] + scene.gloss * lit[..., None] ** 30
        wall = rng.uniform(0.3, 0.7) * rng.normal(1, 0.12, 3) + 0.06 * blotches(rng, 10)[..., None]
        picture = mix(wall, face, scene.cover)
        if rng.random() < 0.35:
            edge = X * rng.normal() + Y * rng.normal() + rng.normal(0, 0.3)
            picture = mix(picture, 0, rng.uniform(0.1, 0.4) * (0.5 + 0.5 * np.tanh(6 * edge)))
        picture = picture * self.white_balance * rng.normal(1, 0.03, 3) * rng.uniform(0.8, 1.15)
        return np.clip(picture, 0, 1) ** self.gamma

    def _depth(self, scene: Scene, rng: Generator) -> np.ndarray:
        relief = scene.relief * rng.uniform(0.75, 1.1) + rng.uniform(0.003, 0.015) * blotches(rng, 2)
        relief += rng.normal(0, 0.05) * (1 + X * rng.normal() + Y * rng.normal())
        far, near = self.depth_range
        steep = 1 - shading(scene.relief, (0, 0))
        holes = blotches(rng, 1.5) + 2 * steep > 4.2 - self.depth_holes * rng.uniform(0.5, 1.2)
        return (far + (near - far) * relief) * ~holes

    def _infrared(self, scene: Scene, rng: Generator) -> np.ndarray:
        lit = shading(scene.relief, (0, 0))
        face = scene.infrared * (0.3 + 0.7 * lit) + scene.gloss * lit**30
        picture = mix(0.1 + 0.02 * blotches(rng, 10), face, scene.cover)
        return np.clip(picture * self.ir_gain * rng.uniform(0.7, 1.2), 0, 1) ** self.gamma

    def _record(self, picture: np.ndarray, scene: Scene, rng: Generator) -> Image.Image:
        picture = blur(picture, self.softness * rng.uniform(0.6, 1.5))
        picture = picture + rng.normal(0, self.noise * rng.uniform(0.5, 1.6), picture.shape)
        if self.cuts_background:
            picture = mix(picture, 0, 1 - scene.cover)
        pixels = np.round(255 * np.clip(picture, 0, 1)).astype(np.uint8)
        return Image.fromarray(pixels).resize((self.size, self.size), Image.Resampling.BILINEAR)


CAMERAS = {
    'W': Camera(128, 92, (1.0, 1.0, 1.0), 1.0, 0.5, 0.012, (0.1, 0.9), 1.2, 1.1, False),
    'C': Camera(144, 85, (1.06, 1.0, 0.9), 0.85, 0.7, 0.010, (0.25, 0.85), 0.8, 0.9, True),
    'P': Camera(160, 95, (0.93, 1.0, 1.07), 1.15, 0.4, 0.018, (0.9, 0.25), 0.5, 1.3, False),
    'S': Camera(112, 80, (1.0, 1.04, 0.96), 1.05, 0.6, 0.016, (0.15, 0.75), 1.5, 1.0, True),
}
