"""Giving debris the light, shadows, sharpness and grain of the scene that it is pasted into."""

from typing import NamedTuple

import cv2
import numpy as np

from roaddmg.core.samples import Mask, Pixels
from roaddmg.synthesis.fields import Field, blur, detail, luminance, noise

_SOFTENINGS = (-1.0, -0.5, 0.0, 0.45, 0.6, 0.8, 1.1, 1.6, 2.4)
"""Gaussian sigmas in pixels; a negative one sharpens by that amount."""
_PROBE_PX = 72
_LEAST_RANGE = 55
"""Grey levels. On bare ground, debris with only the scene's contrast would not show."""


class Light(NamedTuple):
    black: Field
    """The colour of deep shadow, haze included."""
    cast: Field
    """What grey things in the sun look like, at unit luminance above black."""
    middle: float
    bright: float
    """The median and a high quantile of luminance above black."""
    sun: complex
    """A unit vector towards the sun, as east + south·j."""


def light_of(image: Pixels) -> Light:
    step = max(1, round(min(image.shape[:2]) / 128))
    small = np.ascontiguousarray(image[::step, ::step], np.float32)
    grey = luminance(small)
    seen = grey > 0 if grey.any() else np.ones(grey.shape, bool)
    low, middle, upper, bright, top = np.quantile(grey[seen], [0.02, 0.5, 0.7, 0.93, 0.99])
    black = 0.85 * small[seen & (grey <= low)].mean(0)
    black[1] = (black[0] + black[2]) / 2  # The darkest things are often trees.
    floor = float(black.mean())
    # What is bright and not green is mostly concrete, road and dust, as rubble is.
    lit = (grey >= upper) & (grey <= top)
    plain = lit & (small[..., 1] < 1.07 * np.maximum(small[..., 0], small[..., 2]))
    colour = np.maximum(np.median(small[plain if plain.any() else seen], 0) - black, 1)
    # The steepest edges lead from a shadow up to the roof that casts it.
    slope = cv2.Sobel(grey, -1, 1, 0) + 1j * cv2.Sobel(grey, -1, 0, 1)
    sun = np.exp(1j * np.angle(np.mean(slope * np.abs(slope) ** 2)))
    levels = float(middle - floor), float(max(bright - floor, _LEAST_RANGE))
    return Light(black, colour / colour.mean(), *levels, complex(sun))


def lit(
    debris: Field, height_m: Field, light: Light, resolution_m: float, rng: np.random.Generator
) -> Field:
    """Debris as it would be under `light`, heaped to `height_m`; black is still to be added."""
    mean = np.maximum(np.array(cv2.mean(debris)[:3], np.float32), 1)
    relative = debris / mean
    grey = luminance(relative)
    level = light.middle + rng.uniform(0.25, 0.8) * (light.bright - light.middle)
    level = np.clip(level, 0.58 * light.bright, max(185 - light.black.mean(), 20))
    spread = rng.uniform(0.16, 0.3) * min(1.0, (255 - light.black.mean()) / level - 0.55)
    contrast = float(np.clip(max(spread, 0.1) / (blur(grey, 0.6).std() + 1e-3), 0.6, 2.6))
    colourfulness = rng.uniform(0.5, 1.1)
    shading = np.maximum(1 + contrast * (grey - 1), 0.08) * _relief(height_m / resolution_m, light)
    # How warm the source is may be its material; green or magenta is its camera.
    warmth = np.sqrt(mean[0] / mean[2]) ** np.array([1, 0.15, -1])
    tint = warmth ** rng.uniform(0.15, 0.7) * light.cast ** rng.uniform(0.7, 1.15)
    coloured = shading[..., None] + colourfulness * blur(relative - grey[..., None], 0.8)
    result: Field = coloured * (level * tint / tint.mean()).astype("f4")
    return result


def heap_height(depth_m: Field, resolution_m: float, rng: np.random.Generator) -> Field:
    """Rising from the edge at about the angle of repose, to an uneven top."""
    top_m = rng.uniform(2, 7)
    # The absolute value creases it where one building's mound meets the next.
    lumps = 0.45 + 0.7 * np.abs(noise(rng, depth_m.shape, 16 / resolution_m))
    lumps += 0.1 * noise(rng, depth_m.shape, 4 / resolution_m)
    height: Field = top_m * np.tanh(0.6 * depth_m / top_m) * lumps
    return height


def sunlight(scene: Field, light: Light, resolution_m: float) -> Field:
    """The share of full light at each pixel: low in the scene's broad shadows, which stay."""
    soft = blur(scene, 0.6 / resolution_m)
    level = (luminance(soft) - float(light.black.mean())) / light.bright
    leafy = np.clip((soft[..., 1] - np.maximum(soft[..., 0], soft[..., 2])) / 5, 0, 1)
    shadow = np.clip((0.24 - level) / 0.12, 0, 1) * (1 - leafy)
    size = 2 * round(1.5 / resolution_m) + 1
    broad = cv2.morphologyEx(shadow, cv2.MORPH_OPEN, np.ones((size, size), np.uint8))
    return 1 - 0.55 * broad


def like_sensor(debris: Field, scene: Field, region: Mask) -> Field:
    """Soften or sharpen `debris` and add the scene's grain, until both are equally sharp."""
    residue = scene - blur(scene, 1.0)
    limit = 1.5 * float(np.quantile(np.abs(residue[::3, ::3]), 0.4))
    # Clipped and turned over, so that the scene's edges don't show through.
    grain = np.clip(cv2.flip(residue, -1), -limit, limit)
    row, column = np.median(np.argwhere(region[::4, ::4] | ~region[::4, ::4].any()), 0) * 4
    top, left = (max(0, int(centre) - _PROBE_PX // 2) for centre in (row, column))
    probe = np.s_[top : top + _PROBE_PX, left : left + _PROBE_PX]
    grey, grey_grain = luminance(debris[probe]), luminance(grain[probe])
    reached = [_sharpness(_softened(grey, sigma) + grey_grain) for sigma in _SOFTENINGS]
    falling = np.minimum.accumulate(reached)
    sigma = np.interp(-_sharpness(luminance(scene)), -falling, _SOFTENINGS)
    matched: Field = _softened(debris, float(sigma)) + grain
    return matched


def _relief(height_px: Field, light: Light) -> Field:
    east, south = (cv2.Sobel(height_px, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    facing = -(east * light.sun.real + south * light.sun.imag)
    relief: Field = np.interp(facing, (-0.9, -0.55, 0, 1), (0.35, 0.72, 1, 1.3)).astype("f4")
    return relief


def _softened(field: Field, sigma: float) -> Field:
    return blur(field, sigma) if sigma >= 0 else field - sigma * (field - blur(field, 0.8))


def _sharpness(grey: Field) -> float:
    fine, coarse = detail(grey)
    return float(fine.mean() / (coarse.mean() + 1e-3))
