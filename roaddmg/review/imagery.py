"""The sharpest imagery that fits in a page.

Flagged roads come first: the rest of the map gets coarser, and then compression harder, before
they lose any resolution.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from roaddmg.core.jobs import cores
from roaddmg.core.progress import progress
from roaddmg.geo.grid import Grid
from roaddmg.geo.shapes import Indices
from roaddmg.review.document import page_bytes
from roaddmg.review.sheets import OVERVIEW_STEP, Cut, Flagged, Mosaic, Sheet

_DETAIL_STEPS = (
    *((math.inf, 80), (math.inf, 60)),
    *((160, 65), (100, 55), (60, 50), (40, 45), (24, 40), (20, 32), (20, 22), (16, 15)),
)
"""Reach in metres and quality, from the best down."""
_DETAIL_SHARE = 0.85
_BACKDROP_QUALITIES = (55, 30)
_OVERVIEW_TILES = 24
_MOST_THREADS = 8
_COARSEST_M = 500
_COUNTED_TILES = 100
_PROBED_TILES = 10
_AIM = 0.96
"""Of the room, since an estimate that proves too low costs a second pass."""


class Imagery(NamedTuple):
    sheets: list[list[Sheet]]
    """For each mosaic, from coarse to fine."""
    detail: Cut
    backdrop_m: float
    """The resolution away from flagged roads."""


def fit_imagery(mosaics: Sequence[Mosaic], flagged: Flagged, room: int) -> Imagery | None:
    """Sheets that add at most `room` bytes to a page, or None if not even a thumbnail fits."""
    cutter = _Cutter(mosaics, flagged)
    finest_m = mosaics[0].resolution_m
    detail = cutter.first_that_fits(_detail_cuts(finest_m), room * _DETAIL_SHARE)
    if not detail:
        return None
    cut, sheets = detail
    if math.isinf(cut.reach_m):
        return Imagery(sheets, cut, cut.resolution_m)
    backdrop = cutter.first_that_fits(_backdrop_cuts(cut.resolution_m), room - _size(sheets))
    if not backdrop:
        return None
    coarse, under = backdrop
    return Imagery([a + b for a, b in zip(under, sheets, strict=True)], cut, coarse.resolution_m)


def _detail_cuts(finest_m: float) -> Iterator[Cut]:
    for resolution_m in _coarser(finest_m):
        yield from (Cut(resolution_m, reach_m, quality) for reach_m, quality in _DETAIL_STEPS)


def _backdrop_cuts(detail_m: float) -> Iterator[Cut]:
    for resolution_m in _coarser(detail_m * 2):
        yield from (Cut(resolution_m, math.inf, quality) for quality in _BACKDROP_QUALITIES)


def _coarser(resolution_m: float) -> Iterator[float]:
    """Times 1, 1.5, 2, 3, 4, 6 and so on."""
    for step in count():
        coarse = resolution_m * 2 ** (step // 2) * (1.5 if step % 2 else 1)
        if coarse > _COARSEST_M:
            return
        yield coarse


def _size(sheets: list[list[Sheet]]) -> int:
    return sum(page_bytes(sheet.tiles.values()) for stack in sheets for sheet in stack)


def _spread(tiles: Indices, most: int) -> Indices:
    return np.random.default_rng(0).permutation(tiles)[:most]


class _Cutter:
    def __init__(self, mosaics: Sequence[Mosaic], flagged: Flagged) -> None:
        self._mosaics = mosaics
        self._flagged = flagged

    def first_that_fits(
        self, cuts: Iterator[Cut], room: float
    ) -> tuple[Cut, list[list[Sheet]]] | None:
        correction = 1.0
        for cut in cuts:
            estimate = sum(self._estimate(mosaic, cut) for mosaic in self._mosaics)
            if estimate * correction <= room * _AIM:
                sheets = [self._stack(mosaic, cut) for mosaic in self._mosaics]
                if _size(sheets) <= room:
                    return cut, sheets
                correction = _size(sheets) / estimate if estimate else correction
        return None

    def _estimate(self, mosaic: Mosaic, cut: Cut) -> float:
        """Cells are counted in many tiles, which is quick, and priced by encoding a few."""
        grid, tiles = self._layout(mosaic, cut)
        counted = _spread(tiles, _COUNTED_TILES)
        chosen = [(tile, self._flagged.cells(grid, tile, cut.reach_m)) for tile in counted]
        probed = [(tile, cells) for tile, cells in chosen if cells.any()][:_PROBED_TILES]
        if not probed:
            return 0
        price = page_bytes(mosaic.encode(grid, *each, cut.quality) for each in probed)
        share = sum(cells.sum() for _, cells in chosen) / sum(cells.sum() for _, cells in probed)
        overviews = 1 + 2 / OVERVIEW_STEP**2 if math.isinf(cut.reach_m) else 1
        return float(price * share * overviews * len(tiles) / len(counted))

    def _stack(self, mosaic: Mosaic, cut: Cut) -> list[Sheet]:
        """A sheet that is whole comes after coarser ones, so that a wide view decodes few tiles."""
        stack = [self._sheet(mosaic, cut)]
        while math.isinf(cut.reach_m) and len(stack[0].tiles) > _OVERVIEW_TILES:
            if stack[0].grid.resolution_m > _COARSEST_M:
                break
            stack.insert(0, stack[0].overview(cut.quality))
        return stack

    def _sheet(self, mosaic: Mosaic, cut: Cut) -> Sheet:
        grid, tiles = self._layout(mosaic, cut)

        def encode(row: Indices) -> list[bytes]:
            return [
                mosaic.encode(grid, tile, self._flagged.cells(grid, tile, cut.reach_m), cut.quality)
                for tile in row
            ]

        # A thread takes a whole row, whose tiles share the strips that it has decoded.
        rows = np.split(tiles, np.flatnonzero(np.diff(tiles[:, 1])) + 1)
        with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
            pictures = chain.from_iterable(progress(pool.map(encode, rows), "row", len(rows)))
            placed = zip(tiles.tolist(), pictures, strict=True)
            return Sheet(grid, {(x, y): picture for (x, y), picture in placed if picture})

    def _layout(self, mosaic: Mosaic, cut: Cut) -> tuple[Grid, Indices]:
        # No mosaic is stored finer than it was taken.
        grid = mosaic.grid(max(cut.resolution_m, mosaic.resolution_m))
        return grid, self._flagged.tiles(grid, mosaic.tiles(grid), cut.reach_m)
