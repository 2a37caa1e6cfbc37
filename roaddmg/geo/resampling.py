"""Reading an image onto any grid, as the bytes that a network sees."""

import math
import threading
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from roaddmg.geo.bands import read_bands
from roaddmg.geo.grid import Grid
from roaddmg.geo.imagery import Image
from roaddmg.geo.rasters import keep_strips, open_raster, reading

Pixels = tuple[NDArray[np.uint8], NDArray[np.bool_]]
"""H×W×3 stretched colours, and H×W where they are real."""

FILL = (124, 116, 104)
"""What stands in for nodata: the colour that normalises to zero, like a convolution's padding."""

_KNOT_SPACING = 64
"""Grid pixels between the points that are projected exactly; the rest are interpolated."""


class ImageReader:
    """An open image. Reads, from any thread, share the tiles that GDAL has decoded."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._dataset = open_raster(image.path)
        self._decoding = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._dataset.close()

    def read(self, grid: Grid) -> Pixels:
        knots = self._knots(grid)
        if not np.isfinite(knots).all():
            return blank(grid)
        steps = np.stack([knots[0, -1] - knots[0, 0], knots[-1, 0] - knots[0, 0]])
        steps /= (np.array(knots.shape[1::-1])[:, None] - 1) * _KNOT_SPACING
        if np.abs(steps - np.eye(2)).max() < 1e-5:
            column, row = np.floor(knots[0, 0] + (_KNOT_SPACING / 2 + 0.499)).astype(int)
            return self._copy(grid, int(column), int(row))
        return self._warp(grid, knots, np.hypot(*steps))

    def _knots(self, grid: Grid) -> NDArray[np.float64]:
        """The image's column and row at the centres of coarse cells over and around `grid`."""
        coarse = grid.coarsened(_KNOT_SPACING).padded(1)
        centres = np.dstack(np.meshgrid(np.arange(coarse.width), np.arange(coarse.height))) + 0.5
        points = coarse.from_pixels(centres.reshape(-1, 2))
        return self._image.placement.to_pixels(points, grid.crs).reshape(centres.shape)

    def _copy(self, grid: Grid, column: int, row: int) -> Pixels:
        """Pixels of the grid's own size are moved by under half of one, rather than blurred."""
        window = self._clipped(column, row, column + grid.width, row + grid.height)
        if window is None:
            return blank(grid)
        part = self._decode(window, (window.height, window.width))
        if part[1].shape == grid.shape:
            return part
        colours, valid = blank(grid)
        place = Window(window.col_off - column, window.row_off - row, window.width, window.height)
        colours[place.toslices()], valid[place.toslices()] = part
        return colours, valid

    def _warp(self, grid: Grid, knots: NDArray[np.float64], scale: NDArray[np.float64]) -> Pixels:
        """Average by a whole factor while decoding, then interpolate the rest of the way."""
        factor = np.maximum(1, (scale + 0.25).astype(int))
        corners = (knots[:-1, :-1] + knots[1:, 1:]).reshape(-1, 2) / 2 / factor
        start = (np.floor(corners.min(axis=0)).astype(int) - 2) * factor
        end = (np.ceil(corners.max(axis=0)).astype(int) + 2) * factor
        window = self._clipped(*start.tolist(), *end.tolist())
        if window is None:
            return blank(grid)
        width, height = math.ceil(window.width / factor[0]), math.ceil(window.height / factor[1])
        colours, valid = self._decode(window, (height, width))
        reduction = width / window.width, height / window.height
        local = (knots - (window.col_off, window.row_off)) * reduction - 0.5
        x, y = (_dense(local[..., axis], grid) for axis in (0, 1))
        # Cubic keeps the texture that tells rubble from roofs; linear averages where it shrinks.
        method = cv2.INTER_LINEAR if (scale / factor).min() > 1.25 else cv2.INTER_CUBIC
        warped = np.asarray(cv2.remap(colours, x, y, method, None, cv2.BORDER_REPLICATE), np.uint8)
        return _filled(warped, cv2.remap(valid.view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool))

    def _clipped(self, left: int, top: int, right: int, bottom: int) -> Window | None:
        left, right = max(left, 0), min(right, self._dataset.width)
        top, bottom = max(top, 0), min(bottom, self._dataset.height)
        return (
            Window(left, top, right - left, bottom - top) if left < right and top < bottom else None
        )

    def _decode(self, window: Window, shape: tuple[int, int]) -> Pixels:
        with self._decoding, reading(self._image.path):
            keep_strips(self._dataset, window.height)
            values, valid = read_bands(self._dataset, self._image.bands, window, shape)
        return _filled(self._image.stretch.apply(values), valid)


def read_image(image: Image, grid: Grid) -> Pixels:
    """One read. For many, keep an `ImageReader` open."""
    with ImageReader(image) as reader:
        return reader.read(grid)


def blank(grid: Grid) -> Pixels:
    return _fill(*grid.shape), np.zeros(grid.shape, bool)


def _fill(height: int, width: int) -> NDArray[np.uint8]:
    return np.tile(np.array(FILL, np.uint8), (1, width, 1)).repeat(height, axis=0)


def _filled(colours: NDArray[np.uint8], valid: NDArray[np.bool_]) -> Pixels:
    if not valid.all():
        cv2.copyTo(_fill(*valid.shape), (~valid).view(np.uint8), colours)
    return colours, valid


def _dense(knots: NDArray[np.float64], grid: Grid) -> NDArray[Any]:
    plane = cv2.resize(knots.astype(np.float32), None, fx=_KNOT_SPACING, fy=_KNOT_SPACING)
    return plane[_KNOT_SPACING:, _KNOT_SPACING:][: grid.height, : grid.width]
