"""From cells to polygons whose every vertex is a corner of a cell."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.features import shapes as trace_regions

from roaddmg.geo.grid import Grid
from roaddmg.geo.shapes import Floats, Shapes, shapes_of
from roaddmg.inference.viewing import COARSE, View, mostly, resized

_TRACE_SHARES = (1 / 8, 1 / 4, 1 / 2)
_MIN_TRACE_CELLS = 3


def trace_levels(threshold: float) -> list[float]:
    return [round(threshold * share, 4) for share in _TRACE_SHARES]


def damage_patches(view: View, cells: Grid, threshold: float) -> tuple[Shapes, Floats]:
    """The patches of debris, and the peak probability in each."""
    debris = view.seen & (view.debris >= threshold)
    count, labels = cv2.connectedComponents(debris.view(np.uint8), connectivity=4)
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[debris], view.debris[debris])
    patches, numbers = _regions(labels, cells)
    return patches, peaks[numbers].astype(float).round(3)


def traces(view: View, cells: Grid, threshold: float) -> tuple[Shapes, Floats]:
    """The coarse regions at or above each level of weak evidence, and their levels."""
    coarse = cells.coarsened(COARSE)
    evidence = resized(view.debris, coarse.shape) * mostly(view.seen, coarse.shape)
    levels = trace_levels(threshold)
    found = [_regions(_without_specks(evidence >= level), coarse)[0] for level in levels]
    return np.concatenate(found), np.repeat(levels, [len(regions) for regions in found])


def seen_ground(view: View, cells: Grid) -> Shapes:
    if view.seen.all():
        return np.array([cells.box])
    return _regions(view.seen.view(np.uint8), cells)[0]


def _without_specks(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    kept = stats[:, cv2.CC_STAT_AREA] >= _MIN_TRACE_CELLS
    # What touches the edge may go on in the next block.
    kept[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    result: NDArray[np.uint8] = (kept[labels] & mask).view(np.uint8)
    return result


def _regions(labels: NDArray[Any], grid: Grid) -> tuple[Shapes, NDArray[np.intp]]:
    """A polygon for each connected region that is not zero, and its value."""
    mask = labels > 0
    found = list(trace_regions(labels, mask, transform=grid.transform)) if mask.any() else []
    polygons = shapes_of({"geometry": geometry} for geometry, _ in found)
    return polygons, np.array([value for _, value in found], np.intp)
