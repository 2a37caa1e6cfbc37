"""From cells to polygons whose every vertex is a corner of a cell."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from roaddmg.geo.grid import mapped
from roaddmg.geo.shapes import Flags, Floats, Shapes, valid_polygons

_TRACE_SHARES = (1 / 8, 1 / 4, 1 / 2)


def trace_levels(threshold: float) -> list[float]:
    return [round(threshold * share, 4) for share in _TRACE_SHARES]


def regions(mask: Flags, transform: Affine) -> Shapes:
    """A polygon for each region of cells that share sides."""
    return _placed(_outlines(mask), transform)


def patches_with_peaks(
    mask: Flags, probability: NDArray[Any], transform: Affine
) -> tuple[Shapes, Floats]:
    """The regions of `mask`, and the peak probability in each."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[mask].astype(np.intp), probability[mask])
    patches = _outlines(mask)
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(patches)).astype(int).T
    own = np.asarray(labels[rows, columns], np.intp)
    return _placed(patches, transform), peaks[own].astype(float).round(3)


def _outlines(mask: Flags) -> Shapes:
    """In columns and rows. GDAL's polygonize gives the same in three times the time."""
    # A contour runs through the outermost cells; of quartered ones, each has a corner to itself.
    quarters = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, family = cv2.findContours(quarters, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.empty(0, object)
    corners = (np.concatenate(contours)[:, 0] + 1) // 2
    numbers, parents = np.arange(len(contours)), family[0, :, 3]
    rings = shapely.linearrings(corners, indices=numbers.repeat(list(map(len, contours))))
    shells = np.unique(np.where(parents < 0, numbers, parents), return_inverse=True)[1]
    order = np.lexsort((parents, shells))
    polygons = shapely.polygons(np.asarray(rings)[order], indices=shells[order])
    # Contours also join cells that meet only at a corner, and mending parts those again.
    return valid_polygons(np.asarray(shapely.remove_repeated_points(polygons)))[0]


def _placed(shapes: Shapes, transform: Affine) -> Shapes:
    placed: Shapes = shapely.transform(shapes, partial(mapped, transform))
    return placed
