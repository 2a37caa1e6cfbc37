"""One linear stretch per image, so that any sensor, bit depth or haze looks alike to a network."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CELL = 16
"""The side, in pixels, of the squares that are judged to be ground or featureless."""

_SHADOW, _HIGHLIGHT = 24, 224
"""Where an image's dark and bright ends go; what lies beyond them keeps some room."""
_MAX_COLOUR_CORRECTION = 1.5
_MIN_SPAN_COUNTS = 24


@dataclass(frozen=True)
class Stretch:
    """The values, per band, that become 0 and 255."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    def apply(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        """3×H×W raw values as H×W×3 bytes."""
        planes = [_to_bytes(*each) for each in zip(bands, self.low, self.high, strict=True)]
        return np.asarray(cv2.merge(planes), np.uint8)


def estimate_stretch(windows: Iterable[tuple[NDArray[Any], NDArray[np.bool_]]]) -> Stretch:
    """The stretch for an image, from windows of it: 3×H×W raw values and where they are valid."""
    cells = np.concatenate([_valid_cells(bands, valid) for bands, valid in windows], axis=1)
    if not cells.size:
        return Stretch((0.0,) * 3, (255.0,) * 3)
    texture = _texture(cells)
    typical = float(np.quantile(texture, 0.96))
    # Cloud, sea and snow are smooth, and would otherwise claim an end of the range.
    weights = np.where(texture >= 0.25 * typical, texture.clip(max=typical) + 1e-12, 0)
    ranked = np.sort(cells.reshape(3, -1, CELL * CELL), axis=2)
    darkest, brightest = ranked[..., CELL].astype(float), ranked[..., -CELL].astype(float)
    # Quantiles over cells, not pixels, so that glints count for little.
    dark, bright = _quantile(darkest, 0.08, weights), _quantile(brightest, 0.88, weights)
    counts = cells.dtype.kind != "f"
    if counts and bright.max() <= 255:
        return _limited(dark, bright, typical, _MIN_SPAN_COUNTS, brightness=(dark + bright) / 510)
    # Unclipped, cloud is several times as bright as ground. Its fringe keeps some texture,
    # but only clear ground keeps its shadows.
    shadowed = (weights > 0) & (darkest[0] <= _quantile(darkest[0], 0.4, weights))
    clear = 1.35 * (_quantile(brightest, 0.5, weights * shadowed) - dark)
    glaring = (darkest.T - dark).mean(axis=1) > 1.5 * clear.mean()
    widened = (bright - dark).mean() > 1.7 * clear.mean() and glaring.mean() > 0.02
    if widened and _is_smoother(cells[:, glaring], cells[:, shadowed]):
        bright = dark + clear
    # On an unknown scale, a featureless image is taken for cloud.
    return _limited(dark, bright, typical, _MIN_SPAN_COUNTS * counts, brightness=np.ones(3))


def _limited(
    dark: Floats, bright: Floats, texture: float, min_span: float, *, brightness: Floats
) -> Stretch:
    """Cap the gain, so that neither noise becomes texture nor a green field turns grey.

    An image that the cap keeps from filling the range is put at `brightness`, from 0 to 1.
    """
    level = max(float(np.abs(bright).mean()), 1e-9)
    found = bright - dark
    share_of_level = np.interp(texture / level, (0.004, 0.01), (0.85, 0.2))
    common = max(found.mean(), share_of_level * level, min_span)
    balance = found / found.mean() if found.mean() >= common else np.ones(3)
    span = common * balance.clip(1 / _MAX_COLOUR_CORRECTION, _MAX_COLOUR_CORRECTION)
    per_level = span / (_HIGHLIGHT - _SHADOW)
    low = dark - (span - found) * brightness - _SHADOW * per_level
    return Stretch(_rounded(low), _rounded(low + 255 * per_level))


def _valid_cells(bands: NDArray[Any], valid: NDArray[np.bool_]) -> NDArray[Any]:
    rows, columns = (size // CELL for size in valid.shape)

    def cut(planes: NDArray[Any]) -> NDArray[Any]:
        whole = planes[:, : rows * CELL, : columns * CELL]
        return whole.reshape(len(planes), rows, CELL, columns, CELL).swapaxes(2, 3)

    cells: NDArray[Any] = cut(bands)[:, cut(valid[None])[0].all(axis=(2, 3))]
    return cells


def _texture(cells: NDArray[Any], order: int = 1) -> NDArray[np.float32]:
    """The step between neighbouring pixels, ignoring one sharp edge; of order 2, a slope too."""
    grey = cells.mean(axis=0, dtype=np.float32)
    steps = [np.abs(np.diff(grey, order, axis)).mean(axis=3 - axis) for axis in (1, 2)]
    texture: NDArray[np.float32] = np.sort(steps)[..., :-2].mean(axis=(0, 2))
    return texture


def _is_smoother(cells: NDArray[Any], others: NDArray[Any]) -> bool:
    """Tells cloud above the ground's range from land above that of a rippled sea."""
    return bool(np.median(_texture(cells, 2)) < 0.5 * np.median(_texture(others, 2)))


def _quantile(values: NDArray[Any], share: float, weights: NDArray[Any]) -> Floats:
    found: Floats = np.quantile(values, share, -1, weights=weights, method="inverted_cdf")
    return found


def _rounded(values: Floats) -> tuple[float, ...]:
    """Few enough digits that every machine in a cluster arrives at the same ones."""
    return tuple(float(f"{value:.4g}") for value in values)


def _to_bytes(band: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    if band.dtype == np.uint8:
        return cv2.LUT(band, _to_bytes(np.arange(256), low, high))
    scaled = (band.astype(np.float32) - low) * (255 / (high - low)) + 0.5
    return scaled.clip(0, 255).astype(np.uint8)
