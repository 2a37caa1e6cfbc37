"""Drawn things that follow an earthquake and are neither debris nor cloud."""

import cv2
import numpy as np
from numpy.random import Generator

from roaddmg.core.samples import Pixels
from roaddmg.synthesis.fields import blur
from roaddmg.training.augment import Floats, blend, fractal, rectangles

_FINER = 2
"""Vehicles are a few pixels wide, so they are drawn larger and shrunk."""


def add_clutter(image: Floats, labels: dict[str, Pixels], rng: Generator) -> Floats:
    """Put halls, tents or vehicles on some images, and change `labels` in place to match."""
    if rng.random() > 0.14:
        return image
    size, kind = image.shape[0], rng.choice(["halls", "tents", "vehicles"], p=[0.2, 0.4, 0.4])
    if kind == "halls":
        cover, opacity = (
            np.full_like(image, rng.uniform(0.75, 1)),
            rectangles(size, rng, 3, (30, 110)),
        )
    else:
        cover, opacity = _rows(size, kind == "tents", rng)
    # Rubble stays in view, and stays rubble.
    opacity = opacity * blur((labels["debris"] != 1).astype(np.float32), 1) ** 2
    for role in ("debris", "hidden"):
        labels[role][(opacity > 0.5) & (labels["debris"] != 1)] = 0
    shadows = np.roll(opacity, rng.integers(-3, 4, 2), (0, 1))
    return blend(blend(image, 0.35 * image, shadows), cover, opacity)


def _rows(size: int, tents: bool, rng: Generator) -> tuple[Floats, Floats]:
    """The colours and opacity of a camp or a car park: more or less orderly rows."""
    sides = rng.uniform(6, 13, 2) if tents else np.array([9, 3.8]) * rng.uniform(0.9, 1.3)
    pitch, disorder = sides + rng.uniform(1, 5, 2), rng.uniform(0, 1) ** 2
    angle, site = rng.uniform(0, 180), fractal(size, rng, 2, 2) > rng.uniform(0.45, 0.7)
    steps = np.mgrid[-size : size : pitch[0], -size : size : pitch[1]].reshape(2, -1).T
    steps += rng.normal(0, 0.3 + 1.5 * disorder, steps.shape)
    places = steps @ cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] + size / 2
    places = places[((places >= 0) & (places < size)).all(1) & (rng.random(len(places)) < 0.85)]
    drawn = np.zeros((size * _FINER, size * _FINER, 4), np.float32)
    for x, y in places[site[tuple(places.astype(int).T[::-1])]] * _FINER:
        white = rng.random() < (0.93 if tents else 0.5)
        colour = (
            [rng.uniform(0.8, 1.05)] * 3
            if white
            else rng.uniform(0.1, 0.6) + rng.normal(0, 0.08, 3)
        )
        box = ((x, y), (sides * _FINER).tolist(), angle + rng.normal(0, 2 + 25 * disorder))
        cv2.fillConvexPoly(drawn, cv2.boxPoints(box).astype(np.int32), (*colour, 1))
    soft = blur(
        cv2.resize(drawn, (size, size), interpolation=cv2.INTER_AREA), rng.uniform(0.5, 0.9)
    )
    return soft[..., :3] / soft[..., 3:].clip(min=1e-3), soft[..., 3]
