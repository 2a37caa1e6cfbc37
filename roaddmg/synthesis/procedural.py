"""Debris drawn from nothing: slabs, blocks and grit, heaped on one another."""

import cv2
import numpy as np

from roaddmg.core.samples import Pixels
from roaddmg.synthesis.fields import blur, noise

_SIDE_PX = 384
_PIXEL_M = 0.25
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
# Concrete and plaster, tile and brick, earth, tarpaulin.
_MATERIALS = np.array([[1, 1, 1], [1.22, 0.93, 0.8], [1.1, 1, 0.86], [0.75, 0.98, 1.35]])


def rubble_sheet(rng: np.random.Generator, resolution_m: float) -> Pixels:
    """About 100 m square of one kind of ruin, from a pancaked block to fine spoil."""
    shape = (_SIDE_PX, _SIDE_PX)
    ground = 120 + 7 * noise(rng, shape, 24) + 7 * noise(rng, shape, 6) + 12 * noise(rng, shape, 2)
    grit = noise(rng, shape, 3)
    sheet = cv2.cvtColor(
        (ground + 16 * grit * np.abs(grit)).clip(30, 240).astype(np.uint8), cv2.COLOR_GRAY2RGB
    )
    coarseness = rng.uniform(0, 1)
    mix = rng.dirichlet([12, 1.6, 4, 0.15])
    crowding = noise(rng, shape, 36)
    slabs = 0.02 + 0.3 * coarseness**2
    for size_m, cover in ((2.4, 0.06 + 0.3 * coarseness), (6, slabs), (1.3, 0.1)):
        count = int(cover * (_SIDE_PX * _PIXEL_M / size_m) ** 2 * 3)
        centres = rng.uniform(0, _SIDE_PX, (count, 2))
        crowded = crowding[tuple(centres.astype(int).T)] > rng.normal(0, 0.8, count)
        _scatter(sheet, centres[crowded], size_m / _PIXEL_M, mix, rng)
    dust = np.clip(0.2 + 0.28 * noise(rng, shape, 32), 0, 0.75)
    settled = cv2.cvtColor(cv2.convertScaleAbs(blur(ground, 0.6)), cv2.COLOR_GRAY2RGB)
    dusty = cv2.blendLinear(settled, sheet, dust, 1 - dust)
    scale = _PIXEL_M / resolution_m
    reduced = cv2.resize(dusty, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return reduced.astype(np.uint8)


def _scatter(
    sheet: Pixels, centres: np.ndarray, size_px: float, mix: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw broken quadrilaterals, each over the dark gap that it leaves beneath it."""
    count = len(centres)
    sides = size_px * rng.lognormal(0, 0.35, (count, 1, 2)) * [1.25, 0.7]
    corners = (_CORNERS + rng.normal(0, 0.13, (count, 4, 2))) * sides
    turned = (corners @ [1, 1j]) * np.exp(1j * rng.uniform(0, np.pi, (count, 1)))
    outlines = np.stack([turned.real, turned.imag], -1) + centres[:, None]
    gaps = outlines + rng.normal(0.8, 0.5, (count, 1, 2)) * size_px**0.5 * 0.6
    tones = 132 * rng.lognormal(0, 0.24, (count, 1))
    colours = (tones * _MATERIALS[rng.choice(len(mix), count, p=mix)]).clip(0, 255).tolist()
    darks = rng.uniform(35, 110, count).tolist()
    for outline, gap, colour, dark in zip(
        outlines.astype(np.int32), gaps.astype(np.int32), colours, darks, strict=True
    ):
        cv2.fillConvexPoly(sheet, gap, (dark, dark, dark + 4))
        cv2.fillConvexPoly(sheet, outline, colour)
