"""Cutting the ground near roads into blocks, and sharing the blocks among jobs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roaddmg.core.jobs import Shard
from roaddmg.geo.grid import Grid
from roaddmg.geo.shapes import Shapes

STEP = 32
"""Blocks start and end on multiples of this many pixels, the coarsest stride of a network."""
HALO = 32
"""The pixels of context around a block, which the network sees and the result leaves out."""
REACH_M = 60
"""Debris this far from a road still bears on its grade."""

_SMALLEST_CUT = 256
_SWATH = 12
"""Blocks in a row: few enough that the tiles which the next row shares are still decoded."""


@dataclass(frozen=True)
class Block:
    number: int
    grid: Grid
    lines: Shapes | None = None
    """The roads in and around it, for a network that takes the prior."""


def cut_blocks(grid: Grid, side: int, lines: Shapes, outlines: Shapes) -> Iterator[Grid]:
    """In swaths, the parts of `grid` within the images' `outlines` and within reach of `lines`."""
    step_m = STEP * grid.resolution_m
    reach = math.ceil(REACH_M / step_m + 0.25)
    roads = shapely.STRtree(lines)
    # Grown so that a step which an image merely touches has its centre inside.
    imaged = shapely.union_all(shapely.buffer(outlines, step_m / 2 - 1e-3, join_style="mitre"))
    shapely.prepare(imaged)
    for row, column in _squares(grid, side, outlines):
        square = grid.window(column * side, row * side, side, side)
        steps = square.coarsened(STEP)
        around = steps.padded(reach)
        nearby = lines[roads.query(around.box)]
        if len(nearby):
            grown = cv2.dilate(_crossed(nearby, around), np.ones((2 * reach + 1,) * 2, np.uint8))
            wanted = grown[reach:-reach, reach:-reach].astype(bool)
            centres = steps.from_pixels(np.argwhere(wanted)[:, ::-1] + 0.5)
            wanted[wanted.nonzero()] = shapely.intersects_xy(imaged, centres)
            yield from cover(square, wanted)


def cover(grid: Grid, wanted: NDArray[np.bool_]) -> list[Grid]:
    """Cheap windows of `grid` that hold every wanted step: one, or several that leave more out."""
    rows, columns = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
    if not len(rows):
        return []
    wanted = wanted[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    height, width = wanted.shape
    whole = grid.window(int(columns[0]) * STEP, int(rows[0]) * STEP, width * STEP, height * STEP)
    if wanted.mean() > 0.8 or max(whole.shape) <= _SMALLEST_CUT:
        return [whole]
    row, column = (height // 2, 0) if height > width else (0, width // 2)
    parts = cover(whole, wanted[: row or None, : column or None])
    rest = whole.window(column * STEP, row * STEP, (width - column) * STEP, (height - row) * STEP)
    parts += cover(rest, wanted[row:, column:])
    return parts if sum(map(work, parts)) < 0.9 * work(whole) else [whole]


def work(grid: Grid) -> int:
    """The pixels that pass through the network for a block."""
    return math.prod(grid.padded(HALO).shape)


def share_of(blocks: Sequence[Block], shard: Shard) -> list[Block]:
    """A run of neighbouring blocks with as near as can be an equal part of the work."""
    costs = np.array([work(block.grid) for block in blocks], np.int64)
    owners = (costs.cumsum() - costs // 2) * shard.total // max(1, costs.sum())
    return [block for block, owner in zip(blocks, owners, strict=True) if owner == shard.number]


def _squares(grid: Grid, side: int, outlines: Shapes) -> list[tuple[int, int]]:
    """Image by image, since the grid over images that lie far apart is nearly all empty."""
    squares: set[tuple[int, int]] = set()
    for bounds in shapely.bounds(outlines):
        (west, south), (east, north) = (grid.to_pixels(bounds.reshape(2, 2)) // side).astype(int)
        squares.update(product(range(north, south + 1), range(west, east + 1)))
    return sorted(squares, key=lambda square: (square[1] // _SWATH, square))


def _crossed(lines: Shapes, grid: Grid) -> NDArray[np.uint8]:
    inside = shapely.clip_by_rect(lines, *grid.bounds)
    points = shapely.get_coordinates(shapely.segmentize(inside, grid.resolution_m / 2))
    columns, rows = grid.to_pixels(points).astype(int).clip(0, (grid.width - 1, grid.height - 1)).T
    plane = np.zeros(grid.shape, np.uint8)
    plane[rows, columns] = 1
    return plane
