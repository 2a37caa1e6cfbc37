"""Where to paint damage: ellipses centred on the road and cut to it (Qu et al. 2026, 2.1.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from roaddmg.core.samples import Mask
from roaddmg.synthesis.fields import Field, depth, grown, noise, window_around

_DILATION_PX = 5
_SMALLEST_HEAP_M2 = 30


@dataclass(frozen=True)
class MaskShape:
    ellipses: tuple[int, int] = (1, 3)
    """The least and the most in one mask."""
    axes_m: tuple[float, float] = (25.0, 150.0)
    """The range of full axis lengths."""
    spill_m: float = 15.0
    """How far damage may reach off the road; 0 gives the paper's masks."""


def damage_mask(
    road: Mask, resolution_m: float, shape: MaskShape, rng: np.random.Generator
) -> Mask:
    """A random mask, each part of which lies on `road`, which must not be empty."""
    mask = np.zeros_like(road)
    road_pixels = np.flatnonzero(road)
    for _ in range(rng.integers(shape.ellipses[0], shape.ellipses[1] + 1)):
        row, column = divmod(int(rng.choice(road_pixels)), road.shape[1])
        radii = rng.uniform(*shape.axes_m, size=2) / 2
        reach = int((radii.max() + shape.spill_m) / resolution_m) + 1
        window = window_around(row, column, 1, 1, reach)
        near = road[window]
        south = (np.arange(near.shape[0]) + window[0].start - row)[:, None] * resolution_m
        east = (np.arange(near.shape[1]) + window[1].start - column)[None] * resolution_m
        inside_m = _ellipse(east, south, radii, rng.uniform(0, np.pi))
        cut = near & (inside_m >= 0)
        if shape.spill_m:
            side_m = _across_road(near, east, south) * rng.choice([-1, 1])
            heap = _heap(near, inside_m, side_m, resolution_m, shape.spill_m, rng)
            cut = heap if heap.any() else cut
        mask[window] |= cut
    return grown(mask, _DILATION_PX)


def _ellipse(east: Field, south: Field, radii: Field, angle: float) -> Field:
    """Roughly the metres inside the ellipse's edge; negative outside."""
    along = (east * np.cos(angle) + south * np.sin(angle)) / radii[0]
    across = (south * np.cos(angle) - east * np.sin(angle)) / radii[1]
    inside: Field = (1 - np.hypot(along, across)) * radii.min()
    return inside


def _across_road(road: Mask, east: Field, south: Field) -> Field:
    """Signed metres from the centre, at right angles to the road there."""
    moments = cv2.moments((road & (np.hypot(east, south) < 20)).astype(np.uint8))
    heading = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    across: Field = south * np.cos(heading) - east * np.sin(heading)
    return across


def _heap(
    road: Mask,
    inside_m: Field,
    side_m: Field,
    resolution_m: float,
    spill_m: float,
    rng: np.random.Generator,
) -> Mask:
    """A collapse: deep in lobes on one roadside, thinning out across the road, ragged all round."""

    def bumps(scale_m: float) -> Field:
        return noise(rng, road.shape, scale_m / resolution_m)

    off_road_m = (depth(~road) - depth(road)) * resolution_m
    share = rng.uniform(0.2, 0.6) + 0.45 * np.tanh(side_m / 5) + 0.3 * bumps(16)
    room_m = np.minimum(inside_m + 3 * bumps(12), spill_m * np.minimum(share, 0.85) - off_road_m)
    ragged = room_m + 1.4 * bumps(6) + 0.8 * bumps(2.5) > 1
    count, parts = cv2.connectedComponents((ragged & (off_road_m <= spill_m)).astype(np.uint8))
    large = np.bincount(parts.ravel()) * resolution_m**2 >= _SMALLEST_HEAP_M2
    kept = large & (np.bincount(parts[road], minlength=count) > 0)
    kept[0] = False
    return kept[parts]
