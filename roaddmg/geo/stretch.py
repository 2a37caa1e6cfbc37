"""One linear stretch per image, so that any sensor, bit depth or haze looks alike to a network."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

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
    ground = texture >= 0.25 * typical
    weights = texture[ground].clip(max=typical) + 1e-12
    ranked = np.sort(cells[:, ground].reshape(3, -1, CELL * CELL), axis=2)
    # Quantiles over cells, not pixels, so that glints and the fringe of a cloud count for little.
    dark, bright = (
        np.quantile(
            ranked[..., rank].astype(float), share, 1, weights=weights, method="inverted_cdf"
        )
        for rank, share in ((CELL, 0.08), (-CELL, 0.88))
    )
    return _limited(dark, bright, typical, counts=cells.dtype.kind != "f")


def _limited(
    dark: NDArray[np.float64], bright: NDArray[np.float64], texture: float, *, counts: bool
) -> Stretch:
    """Cap the gain, so that neither noise becomes texture nor a green field turns grey."""
    level = max(float(np.abs(bright).mean()), 1e-9)
    found = bright - dark
    share_of_level = np.interp(texture / level, (0.004, 0.01), (0.85, 0.2))
    common = max(found.mean(), share_of_level * level, _MIN_SPAN_COUNTS * counts)
    balance = found / found.mean() if found.mean() >= common else np.ones(3)
    span = common * balance.clip(1 / _MAX_COLOUR_CORRECTION, _MAX_COLOUR_CORRECTION)
    # Capped bytes keep their brightness. On an unknown scale, featureless is taken for cloud.
    brightness = (dark + bright) / 510 if counts and bright.max() <= 255 else 1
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


def _texture(cells: NDArray[Any]) -> NDArray[np.float32]:
    """The step between neighbouring pixels, as a median over rows and columns to ignore an edge."""
    grey = cells.mean(axis=0, dtype=np.float32)
    across = np.median(np.abs(np.diff(grey, axis=2)).mean(axis=1), axis=1)
    down = np.median(np.abs(np.diff(grey, axis=1)).mean(axis=2), axis=1)
    texture: NDArray[np.float32] = (across + down) / 2
    return texture


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    """Few enough digits that every machine in a cluster arrives at the same ones."""
    return tuple(float(f"{value:.4g}") for value in values)


def _to_bytes(band: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    if band.dtype == np.uint8:
        return cv2.LUT(band, _to_bytes(np.arange(256), low, high))
    scaled = (band.astype(np.float32) - low) * (255 / (high - low)) + 0.5
    return scaled.clip(0, 255).astype(np.uint8)
