"""Sheets: imagery cut into tiles at one resolution, everywhere or only near flagged roads."""

import io
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple, Self

import cv2
import numpy as np
import PIL.Image
import shapely
from scipy.spatial import KDTree

from roaddmg.geo.grid import Grid
from roaddmg.geo.imagery import Image
from roaddmg.geo.resampling import ImageReader
from roaddmg.geo.shapes import Flags, Floats, Indices, Shapes
from roaddmg.review.document import encode_picture

TILE = 256
OVERVIEW_STEP = 4
_CELL = 16
"""Tiles are trimmed in WebP's own blocks, which cost nothing once they are transparent."""
_CELLS = TILE // _CELL
_CELL_CENTRES = (np.indices((_CELLS, _CELLS))[::-1].reshape(2, -1).T + 0.5) * _CELL
_SPACING_M = 5


class Cut(NamedTuple):
    """How a sheet is made."""

    resolution_m: float
    reach_m: float
    """How far from a flagged road it extends; infinite for everywhere."""
    quality: int


class Sheet(NamedTuple):
    grid: Grid
    tiles: dict[tuple[int, int], bytes]
    """By column and row."""

    def overview(self, quality: int) -> "Sheet":
        """A coarser sheet made from these tiles: quicker than reading the images again."""
        merged: dict[tuple[int, int], PIL.Image.Image] = defaultdict(
            lambda: PIL.Image.new("RGBA", (TILE, TILE))
        )
        for place, picture in self.tiles.items():
            (column, x), (row, y) = (divmod(index, OVERVIEW_STEP) for index in place)
            small = PIL.Image.open(io.BytesIO(picture)).reduce(OVERVIEW_STEP)
            merged[column, row].paste(small, (x * small.width, y * small.height))
        tiles = {at: encode_picture(np.asarray(tile), quality) for at, tile in merged.items()}
        return Sheet(self.grid.coarsened(OVERVIEW_STEP), tiles)


class Mosaic:
    """Images of one date within an area. The first wins, and later ones fill its gaps."""

    def __init__(self, images: Sequence[Image], crs: str, area: shapely.Geometry) -> None:
        self._images = images
        self._crs = crs
        self._open = ExitStack()
        self._readers: dict[tuple[int, str], ImageReader] = {}
        self._outlines = [image.placement.outline(crs) & area for image in images]
        self.ground = shapely.union_all(self._outlines)
        finest_m = min(min(image.placement.pixel_m()) for image in images)
        self.resolution_m = max(round(finest_m, 2), 0.01)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._open.close()
        self._readers.clear()

    def grid(self, resolution_m: float) -> Grid:
        return Grid.covering(self._crs, resolution_m, self.ground.bounds)

    def tiles(self, grid: Grid) -> Indices:
        """The columns and rows of the tiles that may hold imagery, row by row."""
        found = []
        for part in shapely.get_parts(self.ground):
            west, south, east, north = part.bounds
            first, last = grid.to_pixels(np.array([(west, north), (east, south)])) / TILE
            span = np.mgrid[int(first[1]) : math.ceil(last[1]), int(first[0]) : math.ceil(last[0])]
            found.append(span.reshape(2, -1).T)
        return np.unique(np.concatenate(found), axis=0)[:, ::-1]

    def encode(self, grid: Grid, tile: Indices, cells: Flags, quality: int) -> bytes:
        """The chosen cells of a tile; empty where they hold no imagery."""
        window = grid.window(int(tile[0]) * TILE, int(tile[1]) * TILE, TILE, TILE)
        missing = cells.reshape(_CELLS, _CELLS).repeat(_CELL, 0).repeat(_CELL, 1)
        pixels = np.zeros((TILE, TILE, 3), np.uint8)
        alpha = np.zeros((TILE, TILE), np.uint8)
        for image, outline in zip(self._images, self._outlines, strict=True):
            if missing.any() and outline.intersects(window.box):
                colours, valid = self._reader(image).read(window)
                taken = (missing & valid) * np.uint8(255)
                cv2.copyTo(colours, taken, pixels)
                alpha |= taken
                missing &= ~valid
        return encode_picture(np.dstack([pixels, alpha]), quality) if alpha.any() else b""

    def _reader(self, image: Image) -> ImageReader:
        key = threading.get_ident(), image.path
        if key not in self._readers:
            self._readers[key] = self._open.enter_context(ImageReader(image))
        return self._readers[key]


class Flagged:
    """Says which tiles and cells lie within reach of the flagged roads."""

    def __init__(self, lines: Shapes) -> None:
        self._tree = KDTree(shapely.get_coordinates(shapely.segmentize(lines, _SPACING_M)))

    def tiles(self, grid: Grid, tiles: Indices, reach_m: float) -> Indices:
        half_diagonal = TILE * grid.resolution_m / math.sqrt(2)
        return tiles[self._within(grid.from_pixels((tiles + 0.5) * TILE), reach_m + half_diagonal)]

    def cells(self, grid: Grid, tile: Indices, reach_m: float) -> Flags:
        centres = grid.from_pixels(tile.astype(float) * TILE + _CELL_CENTRES)
        return self._within(centres, max(reach_m, _CELL * grid.resolution_m))

    def _within(self, points: Floats, reach_m: float) -> Flags:
        if math.isinf(reach_m):
            return np.ones(len(points), bool)
        return np.asarray(np.isfinite(self._tree.query(points, distance_upper_bound=reach_m)[0]))
