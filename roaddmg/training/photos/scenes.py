"""Training scenes: crops of photos, set into one another and degraded as by a cheap camera.

Dashcam frames at hand are all intact, and damage photos are mostly sharp close-ups. Mixing the two
leaves neither the setting nor the picture quality as a clue to the label.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roaddmg.ground.scale import Pixels, resize
from roaddmg.training.photos.teacher import CELL

SIDE = 224


class Scene(NamedTuple):
    pixels: Pixels
    cells: NDArray[np.float32]
    """Per cell of 16 pixels: the probability of damage, then the teacher's features."""


class Pool:
    """Scenes to draw from, each as often as its weight says."""

    def __init__(self, scenes: Sequence[Scene], weights: Sequence[float]) -> None:
        self._scenes, self._odds = scenes, np.divide(weights, sum(weights))

    def draw(self, rng: Generator) -> Scene:
        return self._scenes[rng.choice(len(self._odds), p=self._odds)]


def draw_scene(damaged: Pool, intact: Pool, rng: Generator) -> Scene:
    def pick(damage_share: float) -> Scene:
        return (damaged if rng.random() < damage_share else intact).draw(rng)

    scene = _crop(pick(0.36), rng.uniform(0.7, 1.4), rng)
    if rng.random() < 0.45:
        # Intact parts are set in too, or the seam would give damage away.
        scene = _set_into(scene, _crop(pick(0.6), rng.uniform(0.35, 0.9), rng), rng)
    pixels = _recolour(scene.pixels, rng)
    return Scene(_degrade(pixels, rng) if rng.random() < 0.45 else pixels, scene.cells)


def _degrade(pixels: Pixels, rng: Generator) -> Pixels:
    """Low resolution, motion blur, poor exposure, a hazy windscreen, noise and hard compression."""
    height, width = pixels.shape[:2]
    shrink = rng.uniform(0.5, 1)
    small = resize(pixels, round(width * shrink), round(height * shrink))
    blurred = cv2.blur(small, (int(rng.integers(1, 4)), 1))
    noise = rng.standard_normal(small.shape[:2], np.float32)[..., None] * rng.uniform(0, 4)
    exposed = blurred * np.float32(rng.uniform(0.45, 1)) + (noise + rng.uniform(0, 30))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))]
    _, jpeg = cv2.imencode(".jpg", exposed.clip(0, 255).astype(np.uint8), quality)
    return resize(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), width, height)


def _crop(scene: Scene, zoom: float, rng: Generator) -> Scene:
    size = np.array(scene.pixels.shape[1::-1])
    reach = np.minimum(SIDE / zoom, size) / 2
    centre = rng.uniform(reach, size - reach)
    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 4), zoom)[:, :2]
    matrix = matrix * [rng.choice([-1, 1]) * rng.uniform(0.85, 1.15), 1]
    offset = SIDE / 2 - matrix @ centre

    def warp(array: NDArray[Any], step: int) -> NDArray[Any]:
        # OpenCV counts from the centre of the first pixel.
        affine = np.c_[matrix, offset / step + matrix @ [0.5, 0.5] - 0.5]
        side = SIDE // step
        return cv2.warpAffine(array, affine, (side, side), borderMode=cv2.BORDER_REFLECT)

    pixels = cv2.GaussianBlur(scene.pixels, (0, 0), 0.35 / zoom) if zoom < 0.7 else scene.pixels
    return Scene(np.asarray(warp(pixels, 1), np.uint8), np.asarray(warp(scene.cells, CELL)))


def _set_into(scene: Scene, inset: Scene, rng: Generator) -> Scene:
    outline = np.zeros((SIDE, SIDE), np.float32)
    corners = rng.uniform(0.25, 0.75, 2) + rng.uniform(-1, 1, (9, 2)) * rng.uniform(0.2, 0.55, 2)
    cv2.fillConvexPoly(outline, cv2.convexHull((corners * SIDE).astype(np.int32)), 1.0)
    alpha = cv2.blur(outline, (int(rng.integers(1, 12)),) * 2)
    share = cv2.resize(alpha, scene.cells.shape[:2], interpolation=cv2.INTER_AREA)[..., None]
    return Scene(
        np.asarray(cv2.blendLinear(inset.pixels, scene.pixels, alpha, 1 - alpha), np.uint8),
        np.asarray(inset.cells * share + scene.cells * (1 - share), np.float32),
    )


def _recolour(pixels: Pixels, rng: Generator) -> Pixels:
    saturation = 0 if rng.random() < 0.06 else rng.uniform(0.6, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    gains = rng.uniform(0.75, 1.25) * rng.uniform(0.92, 1.08, (3, 1))
    mixed = cv2.transform(pixels, np.c_[mix * gains, np.full(3, rng.uniform(-20, 20))])
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.35, 0.45))
    return np.asarray(cv2.LUT(mixed, curve.astype(np.uint8)), np.uint8)
