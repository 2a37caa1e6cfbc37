"""Changes of light, season and sensor that leave the labels as they are.

Images here are float32 H×W×3 RGB from 0 to 1.
"""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roaddmg.synthesis.fields import blur

Floats = NDArray[Any]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def paper_colours(image: Floats, rng: Generator) -> Floats:
    """Colour jitter of 0.2, hue 0.1, and blur one time in ten."""
    brightness, contrast, saturation = rng.uniform(0.8, 1.2, 3).tolist()
    image = (image - image.mean()) * contrast * brightness + image.mean() * brightness
    hsv = cv2.cvtColor(_saturate(image, saturation).clip(0, 1), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + rng.uniform(-36, 36)) % 360
    image = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return blur(image, rng.uniform(0.1, 2)) if rng.random() < 0.1 else image


def change_scene(image: Floats, rng: Generator) -> Floats:
    """Another season and another sun."""
    if rng.random() < 0.35:
        green = np.maximum(image[..., 1] - image[..., 0], 0)[..., None]
        withered = rng.uniform((0.8, -0.2, 0), (1.6, 0.1, 0.5)).astype(np.float32)
        image = image + green * withered
    size, shading = image.shape[0], rng.random()
    if shading < 0.25:
        image = _shaded(image, rectangles(size, rng, int(rng.integers(1, 6)), (20, 90)), rng)
    elif shading < 0.45:
        cloud = (fractal(size, rng, 1, 4) - rng.uniform(-0.3, 0.5)) / rng.uniform(0.05, 0.3)
        image = _shaded(image, cloud.clip(0, 1), rng)
    return image


def change_sensor(image: Floats, rng: Generator) -> Floats:
    """Another atmosphere, exposure, lens and compression."""
    image = _saturate(image, 0.0 if rng.random() < 0.04 else rng.uniform(0.5, 1.5))
    gain = np.exp(rng.normal(0, 0.14) + rng.normal(0, 0.035, 3)).astype(np.float32)
    image = cv2.pow((image * gain).clip(1e-3, 1), np.exp(rng.normal(0, 0.22)))
    air = rng.random()
    if air < 0.2:
        grey = float(image.mean())
        image = (grey + rng.uniform(1.1, 1.6) * (image - grey)).clip(0, 1)
    elif air < 0.5:
        haze = rng.uniform(0.1, 0.7) * (0.7 + 0.35 * fractal(image.shape[0], rng, 2, 2))[..., None]
        tint = (rng.uniform(0.35, 0.9) + rng.normal(0, 0.04, 3)).astype(np.float32)
        image = image + haze * (tint - image)
    optics = rng.random()
    if optics < 0.35:
        image = blur(image, rng.uniform(0.4, 1.2))
    elif optics < 0.55:
        image = image + rng.uniform(0.3, 1.2) * (image - blur(image, rng.uniform(0.8, 2)))
    if rng.random() < 0.35:
        grain = rng.standard_normal(image.shape, np.float32)
        image = image + rng.uniform(0.01, 0.06) * blur(grain, rng.uniform(0.4, 1))
    if rng.random() < 0.25:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        compressed = cv2.imencode(".jpg", to_bytes(image), quality)[1]
        image = np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR), np.float32) / 255
    return image


def blend(image: Floats, cover: Floats, opacity: Floats) -> Floats:
    opacity = opacity.astype(np.float32)
    return cv2.blendLinear(image, cover.astype(np.float32), 1 - opacity, opacity)


def to_bytes(image: Floats) -> NDArray[np.uint8]:
    return np.asarray(image.clip(0, 1) * 255 + 0.5, np.uint8)


def fractal(size: int, rng: Generator, cells: int, octaves: int, roughness: float = 0.55) -> Floats:
    """Noise from 0 to 1, whose largest blobs are 1/`cells` of the side."""
    total: Floats = np.zeros((2, 2), np.float32)
    for octave in range(octaves):
        side = min(size, (cells << octave) + 1)
        total = cv2.resize(total, (side, side), interpolation=cv2.INTER_CUBIC)
        total = total + roughness**octave * rng.standard_normal((side, side), np.float32)
    total = cv2.resize(total, (size, size), interpolation=cv2.INTER_CUBIC)
    return np.asarray((total - total.min()) / (np.ptp(total) + 1e-6))


def rectangles(size: int, rng: Generator, count: int, sides: tuple[float, float]) -> Floats:
    """Soft-edged, parallel rectangles, as buildings and their shadows are."""
    drawn = np.zeros((size, size), np.uint8)
    angle = rng.uniform(0, 90)
    for _ in range(count):
        box = (rng.uniform(0, size, 2).tolist(), rng.uniform(*sides, 2).tolist(), angle)
        cv2.fillConvexPoly(drawn, cv2.boxPoints(box).astype(np.int32), (1,))
    return blur(drawn.astype(np.float32), rng.uniform(0.6, 1.5))


def _shaded(image: Floats, shade: Floats, rng: Generator) -> Floats:
    """The sky alone lights shade: bluer, and from all sides, so that relief is flatter."""
    blueness = rng.uniform(0, 0.22)
    skylight = rng.uniform(0.3, 0.75) * np.array([1 - blueness, 1, 1 + blueness])
    flatter = cv2.pow(image.clip(1e-3, 1), rng.uniform(0.6, 1)) * skylight.astype(np.float32)
    return blend(image, flatter, shade)


def _saturate(image: Floats, amount: float) -> Floats:
    return cv2.transform(image, amount * np.eye(3, dtype=np.float32) + (1 - amount) * _LUMA)
