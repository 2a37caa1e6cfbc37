"""A north-up grid of square pixels in a metric CRS."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray


def mapped(transform: Affine, points: NDArray[np.float64]) -> NDArray[np.float64]:
    a, b, c, d, e, f = tuple(transform)[:6]
    x, y = points.T
    return np.column_stack([a * x + b * y + c, d * x + e * y + f])


@dataclass(frozen=True)
class Grid:
    crs: str
    resolution_m: float
    left: float
    top: float
    width: int
    height: int

    @classmethod
    def covering(
        cls, crs: str, resolution_m: float, bounds: Iterable[float], multiple: int = 1
    ) -> "Grid":
        """The smallest grid over `bounds` whose edges lie on multiples of `multiple` pixels."""
        step = resolution_m * multiple
        edges = [value / step for value in bounds]
        west, south = (math.floor(edge + 1e-6) for edge in edges[:2])
        east, north = (math.ceil(edge - 1e-6) for edge in edges[2:])
        size = (east - west) * multiple, (north - south) * multiple
        return cls(crs, resolution_m, west * step, north * step, *size)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def transform(self) -> Affine:
        return Affine(self.resolution_m, 0, self.left, 0, -self.resolution_m, self.top)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        right = self.left + self.width * self.resolution_m
        return self.left, self.top - self.height * self.resolution_m, right, self.top

    @property
    def box(self) -> shapely.Polygon:
        return shapely.box(*self.bounds)

    def window(self, column: int, row: int, width: int, height: int) -> "Grid":
        """A part of this grid, which may reach beyond it."""
        moved = self.moved(column * self.resolution_m, -row * self.resolution_m)
        return replace(moved, width=width, height=height)

    def slices(self, window: "Grid") -> tuple[slice, slice]:
        """The rows and columns that a window takes in an array on this grid."""
        column, row = map(round, self.to_pixels(np.array([window.left, window.top])))
        return slice(row, row + window.height), slice(column, column + window.width)

    def padded(self, pixels: int) -> "Grid":
        return self.window(-pixels, -pixels, self.width + 2 * pixels, self.height + 2 * pixels)

    def moved(self, east_m: float, north_m: float) -> "Grid":
        return replace(self, left=self.left + east_m, top=self.top + north_m)

    def coarsened(self, factor: int) -> "Grid":
        """The same ground in pixels `factor` times as wide."""
        size = math.ceil(self.width / factor), math.ceil(self.height / factor)
        return Grid(self.crs, self.resolution_m * factor, self.left, self.top, *size)

    def to_pixels(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """N×2 coordinates as columns and rows, where the first pixel spans 0 to 1."""
        return (points - (self.left, self.top)) / (self.resolution_m, -self.resolution_m)

    def from_pixels(self, pixels: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(pixels * (self.resolution_m, -self.resolution_m) + (self.left, self.top))
