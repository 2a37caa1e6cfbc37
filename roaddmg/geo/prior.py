"""The road prior: centre lines as pixels, drawn the same way for training and prediction."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize

from roaddmg.geo.grid import Grid


def draw_prior(lines: NDArray[Any], grid: Grid) -> NDArray[np.uint8]:
    """A 0/1 plane with `lines`, shapely geometries in the grid's CRS, one pixel wide."""
    plane = np.zeros(grid.shape, np.uint8)
    lines = np.asarray(lines, object)
    # Whole lines, not clipped ones, so that a line takes the same pixels in every window.
    crossing = lines[shapely.intersects(lines, grid.box)]
    if len(crossing):
        rasterize(crossing, out=plane, transform=grid.transform)
    return plane
