"""Heads of many shapes, poses and crops, each as a grey picture and as a relief.

A unit is half a face's width, and the origin lies between the eyes, at the depth of the ears.
"""

import math
from dataclasses import dataclass

import numpy as np
from canvas import SIZE, X, Y, bump, dome, lit, mottle, oval, paint, slab, turned
from numpy.random import Generator


@dataclass
class Drawing:
    picture: np.ndarray
    relief: np.ndarray  # towards the camera
    cover: np.ndarray  # 1 on the subject
    flat_cover: np.ndarray  # the head alone, as a cut-out print shows it


class Pose:
    def __init__(self, rng: Generator, reach: float) -> None:
        """``reach`` is the picture's half width, in units."""
        self.yaw = rng.normal(0, 0.3) if rng.random() < 0.55 else rng.uniform(-1.3, 1.3)
        self.pitch = float(np.clip(rng.normal(0, 0.26), -0.75, 0.7))
        self.pixel = 2 * reach / SIZE
        tall = reach * rng.uniform(1, 1.5) if reach < 1.3 else reach * rng.uniform(0.85, 1.3)
        x, y = (X - rng.normal(0, 0.11)) * reach, (Y - rng.normal(0, 0.11)) * tall
        x, y = turned(x, y, rng.normal(0, 0.15 if rng.random() < 0.55 else 0.36))
        self.x, self.y = (
            x + rng.uniform(0.1, 0.7) * self.yaw,
            y + rng.uniform(-0.25, 0.5) * min(reach, 1.3) / 1.3 + 0.5 * self.pitch,
        )

    def at(self, forward: float) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates on a curved sheet so far in front of the ears. Nearer sheets move more as a head turns."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        offset = self.x - forward * sin
        x = 2 * offset / (cos + np.sqrt(np.maximum(cos**2 - 1.6 * sin * offset, 0)))
        return x, (self.y - (forward - 0.3 * np.minimum(x**2, 1)) * math.sin(self.pitch)) / math.cos(self.pitch)


def _shape(pose: Pose, rng: Generator, has_features: bool) -> tuple[np.ndarray, np.ndarray]:
    """The head's outline and relief."""
    width, chin = rng.uniform(0.92, 1.12), rng.uniform(1.1, 1.35)
    turn, jaw_y = math.sin(pose.yaw), pose.y - 0.6 * math.sin(pose.pitch)
    jaw_x = (pose.x - (0.25 + 0.15 * jaw_y) * turn) * (1 + rng.uniform(0, 0.2) * np.clip(jaw_y - 0.4, 0, 2) ** 2)
    skull = pose.x + 0.2 * turn, pose.y + 0.3, width + 0.25 * turn**2, 1.3
    jaw = jaw_x, jaw_y - 0.4, width * (0.92 - 0.15 * turn**2), chin
    outline = np.maximum(oval(*skull), oval(*jaw))
    relief = rng.uniform(0.7, 1.1) * (dome(*skull) ** 4 + dome(*jaw) ** 4) ** 0.25
    if has_features:
        (x, y), (nose_x, nose_y) = pose.at(0.95), pose.at(1.25)
        nose = bump(nose_x, nose_y - 0.52, rng.uniform(0.15, 0.26), 0.2) + 0.7 * bump(nose_x, nose_y - 0.2, 0.13, 0.33)
        tip = pose.x - turn * (0.92 + 0.38 * np.clip(nose_y, 0, 1))
        nose = np.maximum(nose, abs(turn) * bump(tip, nose_y - 0.42, 0.24, 0.27))
        relief = relief + rng.uniform(0.13, 0.26) * nose
        relief -= rng.uniform(0.06, 0.22) * bump(np.abs(x) - 0.42, y, 0.28, 0.2)
        relief += rng.uniform(0, 0.1) * bump(np.abs(x) - 0.52, y - 0.5, 0.3, 0.25)
        relief += rng.uniform(0.02, 0.12) * bump(x, y - 0.95, 0.35, 0.18)
        relief += rng.uniform(0, 0.15) * bump(x, y - 1.42, 0.3, 0.16)
        outline = np.maximum(outline, np.clip(4 * nose - 1.6, 0, 1))
    return outline, relief


def _eyes(skin: np.ndarray, pose: Pose, tone: float, hair: float, smile: float, rng: Generator) -> np.ndarray:
    x, y = pose.at(0.95)
    eye_x = np.abs(x) - rng.uniform(0.39, 0.5)
    skin = skin * (1 - rng.uniform(0.1, 0.8) * bump(eye_x + 0.03, y + 0.02, rng.uniform(0.25, 0.4), 0.2))
    lid_y = y - rng.uniform(-0.5, 1 + 2 * smile) * eye_x**2
    eyes = oval(eye_x, lid_y, rng.uniform(0.15, 0.22), rng.uniform(0.025, 0.095) * (1 - 0.4 * smile))
    skin = paint(skin, rng.uniform(0.3, 1.2) * tone ** rng.uniform(0.3, 1), eyes)
    irises = oval(eye_x + rng.normal(0, 0.04) * np.sign(x), y, 0.095, 0.1)
    skin = paint(skin, rng.uniform(0, 0.35) * tone, eyes * irises * rng.uniform(0.5, 1))
    skin = skin * (1 - rng.uniform(0.2, 0.8) * bump(eye_x, lid_y + 0.06, 0.2, 0.045))
    skin = skin * (1 - rng.uniform(0, 0.6) ** 2 * bump(eye_x, y - 0.19 + 1.5 * eye_x**2, 0.2, 0.045))
    brow_y = y + rng.uniform(0.18, 0.38) - rng.uniform(0, 1.2) * (eye_x - 0.05) ** 2
    brows = oval(eye_x - 0.03, brow_y, rng.uniform(0.24, 0.36), rng.uniform(0.03, 0.085), 0.08)
    return paint(skin, hair * tone, brows * rng.uniform(0.05, 1))


def _mouth(
    skin: np.ndarray, x: np.ndarray, y: np.ndarray, tone: float, hair: float, smile: float, rng: Generator
) -> np.ndarray:
    """With perhaps a beard. The coordinates start where the lips meet."""
    lip_y, width = y + (rng.uniform(-0.3, 0.5) + 0.5 * smile) * x**2, rng.uniform(0.28, 0.44) + 0.14 * smile
    if rng.random() < 0.3:
        beard = np.clip((y + rng.uniform(0.2, 1.2) * x**2 - rng.uniform(0, 0.4)) / 0.25, 0, 1)
        skin = paint(skin, tone * (hair + rng.uniform(0, 0.2) * mottle(rng, 28)), beard * rng.uniform(0.3, 1))
    if rng.random() < 0.3:
        moustache = oval(x, y + 0.17 - rng.uniform(0.3, 1) * x**2, width + 0.08, rng.uniform(0.05, 0.11), 0.08)
        skin = paint(skin, hair * tone, moustache * rng.uniform(0.3, 1))
    gap = rng.uniform(0.04, 0.17) if rng.random() < 0.2 + 0.8 * smile else 0
    lips = oval(x, lip_y - 0.5 * gap, width, rng.uniform(0.07, 0.15) + gap, 0.08)
    skin = paint(skin, tone * rng.uniform(0.5, 1.1), lips)
    skin = skin * (1 - rng.uniform(0.2, 0.85) * bump(x, lip_y, width, 0.045))
    if gap:
        opening = oval(x, lip_y - 0.5 * gap, 0.92 * width, gap)
        teeth = oval(x, lip_y - 0.02, 0.75 * width, rng.uniform(0.4, 1.2) * gap) * (rng.random() < 0.8)
        skin = paint(skin, paint(0 * x + rng.uniform(0, 0.4) * tone, tone ** rng.uniform(0, 1), teeth), opening)
    return skin * (1 - rng.uniform(0, 0.4) * bump(x, y - 0.26 - gap, 0.25, 0.07))


def _human(skin: np.ndarray, pose: Pose, hair: float, rng: Generator) -> np.ndarray:
    """A face's features, as reflectance."""
    tone, smile = float(skin.mean()), rng.random() * (rng.random() < 0.5)
    skin = _eyes(skin, pose, tone, hair, smile, rng)
    base, (nose_x, nose_y), (x, y) = rng.uniform(0.48, 0.74), pose.at(1.15), pose.at(1.0)
    nostrils = bump(np.abs(nose_x) - rng.uniform(0.09, 0.17), nose_y - base, 0.1, 0.05 - 0.05 * min(pose.pitch, 0))
    skin = skin * (1 - rng.uniform(0.1, 0.9) * nostrils) * (1 - rng.uniform(0, 0.4) * bump(x, y - base, 0.3, 0.08))
    folds = bump(np.abs(x) - 0.33 - (0.5 + 0.3 * smile) * (y - base + 0.1 * smile), y - base - 0.15, 0.06, 0.28)
    skin = skin * (1 - (rng.uniform(0, 0.6) ** 2 + 0.3 * smile) * folds)
    return _mouth(skin, x, y - base - rng.uniform(0.27, 0.4), tone, hair, smile, rng)


def _beast(skin: np.ndarray, pose: Pose, rng: Generator) -> np.ndarray:
    """Fur, round eyes and a muzzle."""
    x, y = pose.at(0.95)
    stripes = np.sin(rng.uniform(6, 22) * (np.arctan2(np.abs(x), y - 0.5) + 0.12 * mottle(rng, 7)))
    fur = rng.uniform(0, 0.35) * stripes + rng.uniform(0.08, 0.25) * mottle(rng, int(rng.integers(8, 29)))
    skin = paint(skin * (1 + fur), rng.uniform(0.3, 1), rng.uniform(0, 1) * bump(x, y - 0.8, 0.5, 0.4))
    eye_x, radius = np.abs(x) - rng.uniform(0.38, 0.62), rng.uniform(0.14, 0.29)
    eye = turned(eye_x, y, rng.uniform(-0.6, 0.1))
    skin = paint(skin, 0.04, oval(*eye, radius * 1.25, radius))
    skin = paint(skin, rng.uniform(0, 0.8), oval(*eye, radius, radius * 0.75))
    skin = paint(skin, 0.02, oval(eye_x, y, radius * rng.uniform(0.2, 0.6), radius * 0.7))
    nose_y = y - rng.uniform(0.5, 1.0)
    nose = oval(x * (1 + 3 * np.clip(nose_y, -0.1, 0.3)), nose_y, rng.uniform(0.14, 0.32), rng.uniform(0.1, 0.22))
    skin = paint(skin, rng.uniform(0, 0.6) * float(skin.mean()), nose)
    return skin * (1 - rng.uniform(0, 0.7) * bump(x, nose_y - 0.25 - 0.4 * np.abs(x), 0.35, 0.04))


def _spectacles(picture: np.ndarray, pose: Pose, rng: Generator) -> np.ndarray:
    x, y = pose.at(1.15)
    side, y = np.abs(x) - 0.48, y - 0.03
    outline, height, rim = oval if rng.random() < 0.5 else slab, rng.uniform(0.18, 0.34), rng.uniform(0.02, 0.08)
    lenses = outline(side, y, 0.38 - rim, height - rim)
    frame = np.maximum(outline(side, y, 0.38, height), slab(x, y + 0.08, 1 + 0.7 * abs(pose.yaw), rim / 2)) * (
        1 - lenses
    )
    tint = rng.uniform(0, 0.9) ** 2 * (lenses if rng.random() < 0.5 else lenses * np.clip(mottle(rng, 12), 0, 1))
    picture = paint(picture, rng.uniform(0, 1), tint)
    if rng.random() < 0.15:  # against the sun
        picture = picture * (1 - rng.uniform(0.5, 0.95) * lenses)
    return paint(picture, rng.uniform(0, 0.7) ** 2, frame * rng.uniform(0.4, 1))


def draw_head(rng: Generator, backdrop: np.ndarray, kind: str = 'human', reach: float | None = None) -> Drawing:
    """A ``human``, a ``beast``, or a head with a ``blank`` in place of its face."""
    as_detected = rng.random() < 0.35  # from cheek to cheek
    pose = Pose(rng, reach or (rng.uniform(0.92, 1.2) if as_detected else 0.82 * 2.8 ** rng.random() ** 1.3))
    outline, relief = _shape(pose, rng, has_features=kind != 'blank')
    tone, hair = rng.uniform(0.25, 0.9), rng.uniform(0.02, 0.35) if rng.random() < 0.8 else rng.uniform(0.3, 1.2)
    skin = tone * (1 + rng.uniform(0, 0.08) * mottle(rng, 8) + rng.uniform(0, 0.05) * mottle(rng, 20))
    if kind == 'human':
        skin = _human(skin, pose, hair, rng)
    elif kind == 'beast':
        skin = _beast(skin, pose, rng)

    x, y = pose.x, pose.y
    neck = slab(x, y - 2, rng.uniform(0.55, 0.85), 1.3)
    shoulders = oval(x, y - rng.uniform(3, 3.6), 3, 1.5)
    ears = oval(np.abs(x + 0.6 * pose.yaw) - 1.05, y - 0.3, rng.uniform(0.08, 0.2), 0.35)
    length = rng.uniform(0, 1.2) * (rng.random() < 0.35)
    mane = oval(x + 0.2 * pose.yaw, y + 0.55 - length, rng.uniform(1.05, 1.3) + 0.3 * length, 1.25 + length)
    mane *= rng.random() < 0.9
    streaks = np.sin(rng.uniform(12, 40) * np.arctan2(x - rng.normal(0, 0.4), y + 1.7) + 2 * mottle(rng, 7))
    strands = hair * tone * (1 + 0.25 * mottle(rng, 14) + rng.uniform(0, 0.25) * streaks)
    picture = paint(paint(backdrop, rng.uniform(0, 1), shoulders), strands, mane)
    picture = paint(picture, tone * rng.uniform(0.25, 0.85), np.maximum(neck, ears))
    picture = paint(picture, skin * lit(relief, pose.pixel, rng), outline)
    if kind == 'beast':
        picture = paint(picture, skin, (1 - outline) * oval(x, y - 0.3, rng.uniform(1, 2.5), rng.uniform(1.3, 2.5)))
    elif mane.any():
        front_x, front_y = pose.at(0.7)
        fringe = -front_y + rng.uniform(0, 0.7) * front_x**2 + rng.normal(0, 0.15) * front_x + 0.07 * mottle(rng, 10)
        fringe = np.minimum(fringe, 2.0 - 2 * front_y) - rng.uniform(0.3, 1.3)
        picture = paint(picture, strands, outline * np.clip(fringe / 0.12, 0, 1) * (front_y < 0.4))
        back = -x * np.sign(pose.yaw) - 1.25 + abs(pose.yaw) - rng.uniform(0.3, 0.9) * (y + 0.2)
        picture = paint(picture, strands, outline * np.clip(back / 0.15, 0, 1) * (abs(pose.yaw) > 0.3))
    if abs(pose.yaw) > 0.45 and kind != 'beast':
        ear = oval(x + np.sign(pose.yaw) * (math.cos(pose.yaw) + 0.1), y - 0.3, 0.2, 0.36)
        picture = paint(picture, 0.7 * tone * (1 + 0.25 * mottle(rng, 20)), ear * rng.uniform(0.5, 1))
    if kind != 'beast' and rng.random() < 0.18:  # a hat or a turban
        brim = np.clip((-pose.at(0.8)[1] - rng.uniform(0.25, 0.8) + rng.uniform(0, 0.4) * x**2) / 0.08, 0, 1)
        picture = paint(picture, rng.uniform(0, 0.9) * (1 + 0.1 * mottle(rng, 8)), brim * oval(x, y + 0.7, 1.35, 1.4))
    if kind == 'human' and rng.random() < 0.35:
        picture = _spectacles(picture, pose, rng)

    behind = np.maximum.reduce([neck, shoulders, mane, ears])
    relief = paint(-0.4 * np.ones_like(relief) + 0.3 * dome(x, 0 * y, 0.9, 1), relief, outline)
    return Drawing(picture, relief, np.maximum(outline, behind), outline)
