"""A sample of an image as small cells, and which of them show land that no cloud veils."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from roaddmg.geo.shapes import Flags, Floats

_SIDE = 16
_BLOCK = 4


class Cells(NamedTuple):
    """Measures of squares of 16 pixels, by window, row and column."""

    darkest: Floats
    brightest: Floats
    """Both by band first. They are not the extremes, so that glints count for little."""
    texture: Floats
    """The step between neighbouring pixels."""
    relief: Floats
    """Contrast at 4 pixels, less any slope: high for roofs and trees, low for ripples and cloud."""
    valid: Flags
    counts: bool
    """Whether the values are integers."""


def measure_cells(windows: Sequence[tuple[NDArray[Any], Flags]]) -> Cells:
    """From windows of one size: 3×H×W raw values, and where they are valid."""
    measures = zip(*(_measured(*window) for window in windows), strict=True)
    darkest, brightest, texture, relief, valid = (np.stack(each, -3) for each in measures)
    return Cells(darkest, brightest, texture, relief, valid, windows[0][0].dtype.kind != "f")


def on_land(cells: Cells, chosen: Flags) -> Flags:
    """Those of the `chosen` cells whose window shows more than sea or cloud."""
    relief, texture = (
        np.ma.median(np.ma.array(values, mask=~chosen), axis=(1, 2), keepdims=True).filled(0)
        for values in (cells.relief, cells.texture)
    )
    # Ripples can be as sharp as a town, but they average out over a few pixels.
    land: Flags = chosen & (relief > 1.2 * texture) & (relief > 0.15 * relief.max())
    return land


def clear_of_cloud(cells: Cells) -> Flags:
    """Unclipped, cloud is several times as bright as ground, and its fringe keeps some texture."""
    land = on_land(cells, cells.valid)
    weights = weights_by(cells.relief, land if land.any() else cells.valid)
    darkest, brightest = cells.darkest.mean(axis=0), cells.brightest.mean(axis=0)
    black = quantile(darkest, 0.08, weights)
    # Only clear ground keeps its shadows.
    shadowed = (weights > 0) & (darkest <= quantile(darkest, 0.3, weights))
    span = 1.35 * (quantile(brightest, 0.5, weights * shadowed) - black)
    glaring = cells.valid & (darkest > black + span)
    veiled = _all_around(cells.valid & (darkest > black + 0.3 * span))
    clear = cells.valid & _all_around(~(veiled | glaring))
    ground = clear & (weights > 0)
    if glaring.sum() <= 0.02 * cells.valid.sum() or not ground.any():
        return cells.valid
    # Sand and white roofs glare too, but they are as sharp as other ground.
    smoother = np.median(cells.relief[glaring]) < 0.75 * np.median(cells.relief[ground])
    return clear if smoother else cells.valid


def typical(texture: Floats, chosen: Flags) -> float:
    """The texture of busy ground."""
    return float(np.quantile(texture[chosen], 0.96))


def weights_by(texture: Floats, chosen: Flags) -> Floats:
    """Cloud, calm sea and snow are smooth, and would otherwise claim an end of the range."""
    busy = typical(texture, chosen)
    return np.where(chosen & (texture >= 0.25 * busy), texture.clip(max=busy) + 1e-12, 0)


def quantile(values: Floats, share: float, weights: Floats) -> Floats:
    """Over the cells, for each band if `values` has any."""
    counted = weights > 0
    found: Floats = np.quantile(
        values[..., counted], share, -1, weights=weights[counted], method="inverted_cdf"
    )
    return found


def _measured(bands: NDArray[Any], valid: Flags) -> tuple[Any, ...]:
    # numpy sorts floats far faster than bytes.
    cells = _cut(bands, _SIDE).astype(np.float32, order="C")
    ranked = np.sort(cells.reshape(*cells.shape[:3], _SIDE**2))
    grey = cells.mean(axis=0)
    # Without the two largest steps, which may be one sharp edge.
    texture = np.sort(_steps(grey, 1))[..., :-2].mean(axis=(0, 3))
    relief = _steps(_cut(grey, _BLOCK).mean(axis=(-2, -1)), 2).mean(axis=(0, 3))
    darkest, brightest = ranked[..., _SIDE].astype(float), ranked[..., -_SIDE].astype(float)
    return darkest, brightest, texture, relief, _cut(valid, _SIDE).all(axis=(-2, -1))


def _cut(planes: NDArray[Any], side: int) -> NDArray[Any]:
    """…×H×W as …×rows×columns×side×side."""
    rows, columns = (size // side for size in planes.shape[-2:])
    whole = planes[..., : rows * side, : columns * side]
    return whole.reshape(*planes.shape[:-2], rows, side, columns, side).swapaxes(-3, -2)


def _steps(grey: NDArray[Any], order: int) -> NDArray[Any]:
    """The mean difference from each row of a cell to the next, and from each column."""
    return np.array([np.abs(np.diff(grey, order, axis)).mean(axis=5 - axis) for axis in (2, 3)])


def _all_around(flags: Flags) -> Flags:
    padded = np.pad(flags, ((0, 0), (1, 1), (1, 1)), "edge")
    return np.asarray(sliding_window_view(padded, (3, 3), axis=(1, 2)).all(axis=(3, 4)))
