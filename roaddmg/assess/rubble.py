"""How much rubble lies at and around points, from polygons drawn and blurred tile by tile."""

from typing import Any

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize

from roaddmg.geo.shapes import Floats, Shapes, geometries_of

ON_M, AROUND_M = 8.0, 40.0
"""Standard deviations of the two blurs."""

_CELL_M = 2
_COARSE_M = 8 * _CELL_M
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
                on[members] = _blurred_at(image, 2 * _CELL_M, ON_M, here - low)
                around[members] = _blurred_at(
                    _halved(_halved(image)), _COARSE_M, AROUND_M, here - low
                )
    return on.clip(0, 1), around.clip(0, 1)


def _drawn(polygons: Shapes, levels: Floats, low: Floats, high: Floats) -> Any:
    """The levels between two corners, averaged over cells of twice `_CELL_M`."""
    geometries = geometries_of(shapely.clip_by_rect(polygons, *low, *high), decimals=None)
    shapes = [pair for pair in zip(geometries, levels.tolist(), strict=True) if pair[0]]
    width, height = ((high - low) / _CELL_M).astype(int)
    image = np.zeros((height, width), np.uint8)
    if shapes:
        rasterize(
            shapes, out=image, transform=rasterio.Affine(_CELL_M, 0, low[0], 0, _CELL_M, low[1])
        )
    return _halved(image).astype(np.float32)


def _halved(image: Any) -> Any:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _blurred_at(image: Any, cell_m: int, sigma_m: float, points: Floats) -> Any:
    blurred = cv2.GaussianBlur(image, (0, 0), sigma_m / cell_m, borderType=cv2.BORDER_CONSTANT)
    # remap takes its points as an image, of under 32,767 a side.
    cells = np.resize(
        (points / cell_m - 0.5).astype(np.float32), (len(points) // 1024 + 1, 1024, 2)
    )
    return (
        cv2.remap(blurred, cells[..., 0], cells[..., 1], cv2.INTER_LINEAR).ravel()[: len(points)]
        / 255
    )
