"""From cells to polygons whose every vertex is a corner of a cell."""

from typing import Any

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes as trace_regions

from roaddmg.geo.shapes import Flags, Floats, Indices, Shapes, shapes_of

_TRACE_SHARES = (1 / 8, 1 / 4, 1 / 2)


def trace_levels(threshold: float) -> list[float]:
    return [round(threshold * share, 4) for share in _TRACE_SHARES]


def regions(labels: NDArray[Any], transform: Affine) -> tuple[Shapes, Indices]:
    """A polygon for each connected region that is not zero, and its value."""
    mask = labels > 0
    found = list(trace_regions(labels, mask, transform=transform)) if mask.any() else []
    polygons = shapes_of({"geometry": geometry} for geometry, _ in found)
    return polygons, np.array([value for _, value in found], np.intp)


def patches_with_peaks(
    mask: Flags, probability: NDArray[Any], transform: Affine
) -> tuple[Shapes, Floats]:
    """The connected regions of `mask`, and the peak probability in each."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, labels[mask].astype(np.intp), probability[mask])
    patches, numbers = regions(labels, transform)
    return patches, peaks[numbers].astype(float).round(3)
