"""How much rubble lies at and around points, from polygons drawn and blurred tile by tile."""

from typing import Any

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from scipy.ndimage import map_coordinates

from roaddmg.geo.shapes import Floats, Shapes, geometries_of

ON_M, AROUND_M = 8.0, 40.0
"""Standard deviations of the two blurs."""

_CELL_M = 2
_COARSE_M = 16
_TILE_M = 2048
_REACH_M = 128


def blurred_rubble(points: Floats, polygons: Shapes, confidence: Floats) -> tuple[Floats, Floats]:
    """The two blurs at N × 2 metric points. Where polygons overlap, the most confident counts."""
    on, around = np.zeros((2, len(points)))
    if not len(points) or not len(polygons):
        return on, around
    order = np.argsort(confidence, kind="stable")
    polygons, levels = polygons[order], np.rint(confidence[order] * 255)
    tree, boxes = shapely.STRtree(polygons), shapely.bounds(polygons)

    tiles = (points // _TILE_M).astype(np.int64)
    keys = (tiles[:, 0] << 32) + tiles[:, 1]
    by_tile = np.argsort(keys, kind="stable")
    with rasterio.Env():
        for members in np.split(by_tile, np.flatnonzero(np.diff(keys[by_tile])) + 1):
            here = points[members]
            low, high = here.min(axis=0) - _REACH_M, here.max(axis=0) + _REACH_M
            near = np.sort(tree.query(shapely.box(*low, *high)))
            if len(near):
                low = np.maximum(low, boxes[near, :2].min(axis=0) - _REACH_M)
                high = np.minimum(high, boxes[near, 2:].max(axis=0) + _REACH_M)
                low, high = low // _COARSE_M * _COARSE_M, -(-high // _COARSE_M) * _COARSE_M
                image = _drawn(polygons[near], levels[near], low, high)
                on[members] = _blurred_at(image, here - low, ON_M, 2 * _CELL_M)
                around[members] = _blurred_at(image, here - low, AROUND_M, _COARSE_M)
    return on.clip(0, 1), around.clip(0, 1)


def _drawn(polygons: Shapes, levels: Floats, low: Floats, high: Floats) -> Any:
    geometries = geometries_of(shapely.clip_by_rect(polygons, *low, *high), decimals=None)
    shapes = [pair for pair in zip(geometries, levels.tolist(), strict=True) if pair[0]]
    width, height = ((high - low) / _CELL_M).astype(int)
    image = np.zeros((height, width), np.uint8)
    if shapes:
        rasterize(
            shapes, out=image, transform=rasterio.Affine(_CELL_M, 0, low[0], 0, _CELL_M, low[1])
        )
    return cv2.resize(image.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _blurred_at(image: Any, points: Floats, sigma_m: float, cell_m: int) -> Any:
    """`image` has cells twice those drawn; it is blurred on cells of `cell_m`."""
    scale = 2 * _CELL_M / cell_m
    coarse = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(coarse, (0, 0), sigma_m / cell_m, borderType=cv2.BORDER_CONSTANT)
    return map_coordinates(blurred, (points / cell_m - 0.5).T[::-1], order=1) / 255
