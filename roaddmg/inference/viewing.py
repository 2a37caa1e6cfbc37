"""What the network sees on a piece of ground, from whichever images show it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roaddmg.core.errors import InputError
from roaddmg.geo.grid import Grid
from roaddmg.geo.imagery import Image
from roaddmg.geo.prior import draw_prior
from roaddmg.geo.rasters import is_remote
from roaddmg.geo.resampling import ImageReader
from roaddmg.geo.shapes import Shapes
from roaddmg.models.file import Model, ModelInfo
from roaddmg.models.runtime import load_runtime

COARSE = 4
"""Cells to the side of the coarse cells in which hidden ground and traces are drawn."""

_NO_IMAGE = 2**16 - 1
_THREADS_PER_READER = 4
_OPEN_READERS = 64
_SPECK = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Source:
    """An image, placed in the roads' frame."""

    image: Image
    outline: shapely.Polygon
    """In the plan's CRS, after the shift."""
    shift_m: tuple[float, float] = (0.0, 0.0)
    """How far east and north the road lines must move to lie on this image."""


class View(NamedTuple):
    """In cells."""

    debris: NDArray[np.float32]
    """Zero where the ground was not seen."""
    seen: NDArray[np.bool_]


def cell_pixels(info: ModelInfo) -> int:
    """Pixels to the side of a cell, the unit of the results: a power of two, near one metre."""
    return int(2 ** np.clip(np.rint(-np.log2(info.resolution_m or 1)), 0, 3))


def threshold(info: ModelInfo, role: str) -> float:
    return info.thresholds.get(role, 0.5)


def resized(plane: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    shrinks = shape[0] < plane.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(plane, (shape[1], shape[0]), interpolation=method)


def mostly(mask: NDArray[np.bool_], shape: Sequence[int]) -> NDArray[np.bool_]:
    """A mask in larger cells, set where at least half of a cell was."""
    shares: NDArray[np.uint8] = resized(mask.view(np.uint8) * np.uint8(255), shape)
    return shares >= 127


def _repeated(plane: NDArray[Any], cells: Grid) -> NDArray[Any]:
    return cv2.resize(plane, (cells.width, cells.height), interpolation=cv2.INTER_NEAREST)


class Viewer:
    """A loaded network and the open images. Several threads may use it at once."""

    def __init__(self, model: Model, device: str) -> None:
        self.model, self.info = model, model.info
        self._runtime = load_runtime(model, device)
        self._open = lru_cache(_OPEN_READERS)(lambda image, _lane: ImageReader(image))
        self._thread, self._thread_numbers = threading.local(), count()
        # The cores are taken by whole blocks.
        cv2.setNumThreads(0)

    def view(self, sources: Sequence[Source], grid: Grid, lines: Shapes | None) -> View:
        """The first image wins; later ones fill its nodata, and then what is hidden in it."""
        cells = grid.coarsened(cell_pixels(self.info))
        view = View(np.zeros(cells.shape, np.float32), np.zeros(cells.shape, bool))
        present = [source for source in sources if source.outline.intersects(grid.box)]
        tried = np.full(cells.shape, -1, np.int32)
        for first in range(len(present)):
            if not (~view.seen & (tried < first)).any():
                continue
            colours, server = self.mosaic(present[first:], grid)
            valid = mostly(server != _NO_IMAGE, cells.shape)
            wanted = valid & ~view.seen & (tried < first)
            if wanted.any():
                planes = self.planes(colours, grid, lines)
                wanted &= ~self._hidden(planes, cells)
                np.copyto(view.debris, self._debris(planes, cells), where=wanted)
                view.seen[wanted] = True
            factor = grid.width // cells.width
            tried = np.maximum(tried, server[::factor, ::factor].astype(np.int32) + first)
        return view

    def mosaic(
        self, sources: Sequence[Source], grid: Grid
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
        """The colours, and the position in `sources` of the image that gave each pixel."""
        readings = (self._reader(each.image).read(grid.moved(*each.shift_m)) for each in sources)
        colours, filled = next(readings)
        server = ~filled * np.uint16(_NO_IMAGE)
        for position in range(1, len(sources)):
            if filled.all():
                break
            own, valid = next(readings)
            valid &= ~filled
            cv2.copyTo(own, valid.view(np.uint8), colours)
            server[valid] = position
            filled |= valid
        return colours, server

    def planes(
        self, colours: NDArray[np.uint8], grid: Grid, lines: Shapes | None = None
    ) -> dict[str, NDArray[np.float32]]:
        """The network's probabilities by role, at its own stride."""
        pixels = colours if lines is None else np.dstack([colours, draw_prior(lines, grid)])
        planes = self._runtime(pixels[None])[0]
        if len(planes) != len(self.info.outputs) or not np.isfinite(planes).all():
            raise InputError("the model does not give the outputs it names; train or copy it again")
        return dict(zip(self.info.outputs, planes, strict=True))

    def _debris(self, planes: dict[str, NDArray[np.float32]], cells: Grid) -> NDArray[np.float32]:
        """In steps of two cells if the network's are no finer, which halves a patch's vertices."""
        step = 2 if self.info.stride > cell_pixels(self.info) else 1
        return _repeated(resized(planes["debris"], cells.coarsened(step).shape), cells)

    def _hidden(self, planes: dict[str, NDArray[np.float32]], cells: Grid) -> NDArray[np.bool_]:
        if "hidden" not in planes:
            return np.zeros(cells.shape, bool)
        coarse = resized(planes["hidden"], cells.coarsened(COARSE).shape)
        mask = (coarse >= threshold(self.info, "hidden")).view(np.uint8)
        # Pinholes close first, so that ragged cloud is kept whole and only lone specks go.
        for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN):
            mask = np.asarray(cv2.morphologyEx(mask, operation, _SPECK), np.uint8)
        return _repeated(mask, cells).view(bool)

    def _reader(self, image: Image) -> ImageReader:
        """A few threads share a reader, so that tiles under two blocks are decoded once."""
        if not hasattr(self._thread, "number"):
            self._thread.number = next(self._thread_numbers)
        sharing = 1 if is_remote(image.path) else _THREADS_PER_READER
        return self._open(image, self._thread.number // sharing)
