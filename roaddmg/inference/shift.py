"""How far the road lines lie from the roads that the network sees in an image."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from roaddmg.geo.grid import Grid
from roaddmg.geo.ruler import Ruler, divide
from roaddmg.geo.shapes import LINES, Floats, Shapes, parts_of
from roaddmg.inference.blocks import STEP
from roaddmg.inference.viewing import Source, Viewer, cell_pixels, resized

_MAX_SHIFT_M = 22
_NOISE_M = 2
"""Lines are seldom drawn closer than this to the middle of a road."""

_SEARCH_M = 24
_WINDOW = 448
_WINDOWS = 14
_SPACING_M = 4
_PATCH_M = 45
"""Roads this far apart are taken as independent witnesses."""
_BLUR_M = 2
_MIN_PATCHES = 3
_MIN_CONTRAST = 0.05


class Witness(NamedTuple):
    """One patch of ground's opinion."""

    fit: NDArray[np.float32]
    """The mean road probability under its lines, for each shift in cells; none is the middle."""
    directions: Floats
    """The 2×2 second moment of its lines' directions, in columns and rows."""


def can_estimate(viewer: Viewer) -> bool:
    """A network that is shown the lines finds road wherever they are."""
    return "road" in viewer.info.outputs and "prior" not in viewer.info.inputs


def estimate_shift(
    source: Source,
    roads: shapely.STRtree,
    grid: Grid,
    viewer: Viewer,
    pool: Executor,
) -> tuple[float, float] | None:
    """East and north, in whole pixels so that nothing is blurred; None if the evidence is weak."""
    windows = _sample_windows(source, roads, grid)
    found = pool.map(partial(_witnesses, source, roads, viewer), windows)
    cell = cell_pixels(viewer.info)
    offset = agreed_offset([one for some in found for one in some], cell * grid.resolution_m)
    if offset is None:
        return None
    east, north = np.rint(offset * (cell, -cell)) * grid.resolution_m + 0.0
    return (float(east), float(north)) if np.hypot(east, north) > _NOISE_M else (0.0, 0.0)


def agreed_offset(witnesses: Sequence[Witness], cell_m: float) -> Floats | None:
    """The columns and rows by which the lines fit best, if that is clearly better than staying."""
    if len(witnesses) < _MIN_PATCHES:
        return None
    fits = np.stack([witness.fit for witness in witnesses])
    fit, middle = fits.mean(axis=0), fits.shape[1] // 2
    offset = _peak(fit) - middle
    spread, axes = np.linalg.eigh(sum(witness.directions for witness in witnesses))
    if spread[0] < 0.08 * spread.sum():
        # Parallel roads say nothing about a shift along them.
        offset = axes[:, 0] * (offset @ axes[:, 0])
    distance_m = np.hypot(*offset) * cell_m
    if distance_m > _MAX_SHIFT_M:
        return None
    column, row = np.rint(offset).astype(int) + middle
    contrast = fits[:, row, column] - np.median(fits, axis=(1, 2))
    # The best of many shifts stands out by chance too, so this test is the stricter.
    if contrast.mean() < _MIN_CONTRAST or not _is_positive(contrast, standard_errors=4.5):
        return None
    gains = fits[:, row, column] - fits[:, middle, middle]
    return offset if distance_m <= _NOISE_M or _is_positive(gains, standard_errors=2.5) else None


def _is_positive(values: NDArray[Any], standard_errors: float) -> bool:
    return bool(values.mean() > standard_errors * values.std(ddof=1) / np.sqrt(len(values)))


def _peak(fit: NDArray[np.float32]) -> Floats:
    """The centre of the summit, which is flat where roads are wide, to a fraction of a cell."""
    height = fit - (fit.max() - 0.1 * (fit.max() - np.median(fit))) + 1e-9
    _, summits = cv2.connectedComponents((height > 0).view(np.uint8))
    rows, columns = np.nonzero(summits == summits.flat[fit.argmax()])
    return np.average(
        np.column_stack([columns, rows]), axis=0, weights=height[rows, columns] + 1e-9
    )


def _sample_windows(source: Source, roads: shapely.STRtree, grid: Grid) -> list[Grid]:
    """Windows with much road, from all over the image."""
    side = _WINDOW - int(2 * _SEARCH_M / grid.resolution_m) // STEP * STEP
    extent = Grid.covering(grid.crs, grid.resolution_m, source.outline.bounds, STEP)
    lattice = extent.coarsened(max(side, STEP))
    lines = roads.geometries[np.sort(roads.query(source.outline))]
    lines = shapely.clip_by_rect(lines, *source.outline.bounds)
    spacing = max(_SPACING_M, shapely.length(lines).sum() / 50_000)
    points = _along(lines, spacing)[0]
    points = points[shapely.contains_xy(source.outline, points)]
    squares, road = np.unique(lattice.to_pixels(points).astype(int), axis=0, return_counts=True)
    groups = np.array_split(np.arange(len(squares)), _WINDOWS)
    chosen = [squares[group[road[group].argmax()]].tolist() for group in groups if len(group)]
    margin = (_WINDOW - side) // 2
    return [extent.window(x * side, y * side, side, side).padded(margin) for x, y in chosen]


def _witnesses(
    source: Source, roads: shapely.STRtree, viewer: Viewer, window: Grid
) -> list[Witness]:
    cells = window.coarsened(cell_pixels(viewer.info))
    radius = round(_SEARCH_M / cells.resolution_m)
    inner = cells.padded(-radius)
    lines = roads.geometries[np.sort(roads.query(inner.box))]
    points, directions = _along(shapely.clip_by_rect(lines, *inner.bounds), _SPACING_M)
    columns, rows = inner.to_pixels(points).astype(int).clip(0, inner.width - 1).T
    colours, server = viewer.mosaic([source], window)
    road = resized(viewer.planes(colours, window)["road"], cells.shape)
    road = cv2.GaussianBlur(road, (0, 0), _BLUR_M / cells.resolution_m)
    around = sliding_window_view(road, (2 * radius + 1,) * 2)
    # Beside nodata, shifts towards the image would always fit better.
    clear = cv2.erode((server == 0).view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8))
    factor = window.width // cells.width
    usable = clear[(rows + radius) * factor, (columns + radius) * factor] > 0
    patch = round(_PATCH_M / cells.resolution_m)
    patches = np.where(usable, rows // patch * inner.width + columns // patch, -1)
    members = (patches == number for number in np.unique(patches[usable]))
    return [
        Witness(around[rows[own], columns[own]].mean(axis=0), directions[own].T @ directions[own])
        for own in members
        if own.sum() >= 3
    ]


def _along(lines: Shapes, spacing_m: float) -> tuple[Floats, Floats]:
    """Points along lines, and the lines' directions there in columns and rows."""
    ruler = Ruler(parts_of(lines, LINES)[0])
    _, places, _ = divide(ruler.starts, ruler.ends, spacing_m)
    return ruler.points_at(places), ruler.directions_at(places) * (1, -1)
