"""What hides the ground: synthetic cloud, smoke, snow and canopy, with their labels."""

import cv2
import numpy as np
from numpy.random import Generator

from roaddmg.core.samples import UNKNOWN, Pixels
from roaddmg.synthesis.fields import blur
from roaddmg.training.augment import Floats, blend, fractal

# Opacities between these are neither taught as visible nor as hidden.
_SEE_THROUGH, _OPAQUE = 0.55, 0.8
_AVERAGE = cv2.INTER_AREA
# Of 2 m cells: single street trees are narrower, and the road shows between them.
_CANOPY_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))


def add_veil(image: Floats, labels: dict[str, Pixels], rng: Generator) -> Floats:
    """Cover part of some images, and change `labels` in place to match."""
    size = image.shape[0]
    if rng.random() > 0.14:
        return image
    kind = rng.choice(["cloud", "smoke", "snow", "canopy"], p=[0.55, 0.13, 0.2, 0.12])
    edge = rng.uniform(0.1, 0.6) if kind in ("cloud", "smoke") else rng.uniform(0.02, 0.1)
    shape = fractal(size, rng, int(rng.integers(1, 3)), 6)
    opacity = ((shape - rng.uniform(-0.35, 0.55)) / edge).clip(0, 1) * rng.uniform(0.9, 1)
    if kind == "snow":
        cover, opacity = _snow(image, opacity, labels["road"], rng)
    else:
        cover = _canopy(size, rng) if kind == "canopy" else _vapour(size, kind == "smoke", rng)
    for plane in labels.values():
        plane[opacity > _SEE_THROUGH] = UNKNOWN
    labels["hidden"][opacity > _OPAQUE] = 1
    labels["debris"][opacity > _OPAQUE] = 0
    return blend(image, cover, opacity)


def visibility(image: Pixels, debris: Pixels) -> Pixels:
    """A `hidden` plane for a tile without one: labelled ground is visible, closed canopy not."""
    coarse = cv2.resize(image, [-(-side // 4) for side in debris.shape[::-1]], None, 0, 0, _AVERAGE)
    red, green, blue = cv2.split(coarse.astype(np.float32))
    leafy = (green > 1.06 * red + 2) & (green > 0.95 * blue)
    # Crowns shade each other, which tells a wood from a lawn.
    rough = blur(np.abs(green - blur(green, 1.2)), 1.5) > 0.07 * blur(green, 1.5)
    wooded = (blur((leafy & rough).astype(np.float32), 0.7) > 0.6).astype(np.uint8)
    closed = cv2.morphologyEx(wooded, cv2.MORPH_OPEN, _CANOPY_DISC)
    canopy = np.where(closed, 1, UNKNOWN * ((cv2.dilate(closed, _CANOPY_DISC) > 0) & leafy))
    hidden = cv2.resize(canopy.astype(np.uint8), debris.shape[::-1], None, 0, 0, cv2.INTER_NEAREST)
    return np.where(debris == UNKNOWN, UNKNOWN, hidden).astype(np.uint8)


def _vapour(size: int, dark: bool, rng: Generator) -> Floats:
    brightness = rng.uniform(0.12, 0.6) if dark else rng.uniform(0.6, 1.15)
    billows = fractal(size, rng, int(rng.integers(2, 5)), 5, rng.uniform(0.35, 0.65)) - 0.5
    shading = brightness * (1 + rng.uniform(0.05, 0.7) * billows[..., None])
    return np.asarray(shading * rng.normal(1, 0.03, 3), np.float32).clip(0, 1)


def _snow(image: Floats, opacity: Floats, road: Pixels, rng: Generator) -> tuple[Floats, Floats]:
    """Snow keeps the scene's shadows. Half of the time the roads have been ploughed."""
    lit = (blur(image.mean(2), 0.8) / rng.uniform(0.1, 0.3)).clip(0.3, 1)[..., None]
    sky = np.array([0, 0.03, 0.12], np.float32)
    snow = lit * rng.uniform(0.8, 1.05) + (1 - lit) * sky + 0.08 * (image - 0.5)
    if rng.random() < 0.5:
        ploughed = cv2.dilate((road == 1).astype(np.float32), np.ones((5, 5), np.uint8))
        opacity = opacity * (1 - blur(ploughed, 1))
    return snow, opacity


def _canopy(size: int, rng: Generator) -> Floats:
    crowns = fractal(size, rng, size // int(rng.integers(10, 24)), 4, 0.6)
    sunlit = crowns - np.roll(crowns, rng.choice([-3, 3], 2), (0, 1))
    light = (0.3 + 1.4 * crowns + 2 * sunlit).clip(0.15, 2)[..., None]
    leaves = rng.uniform(0.08, 0.35) * np.array([rng.uniform(0.5, 1), 1, rng.uniform(0.4, 0.85)])
    # In winter, woods are so dark that the blue of the air shows.
    air = rng.uniform(0, 0.09) * np.array([0.6, 0.8, 1.3])
    return np.asarray(light * leaves + air, np.float32)
