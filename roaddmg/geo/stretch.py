"""One linear stretch per image, so that any sensor, bit depth or haze looks alike to a network."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roaddmg.geo.cells import Cells, clear_of_cloud, on_land, quantile, typical, weights_by
from roaddmg.geo.shapes import Flags, Floats

_SHADOW, _HIGHLIGHT = 24, 224
"""Where an image's dark and bright ends go; what lies beyond them keeps some room."""
_MAX_COLOUR_CORRECTION = 1.5
_MIN_SPAN_COUNTS = 24
_WIDENED = 0.9
_LITTLE_LAND = 1 / 3
"""Short of these, cloud and sea matter little, and the whole image is the steadier guide."""


@dataclass(frozen=True)
class Stretch:
    """The values, per band, that become 0 and 255."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    def apply(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        """3×H×W raw values as H×W×3 bytes."""
        planes = [_to_bytes(*each) for each in zip(bands, self.low, self.high, strict=True)]
        return np.asarray(cv2.merge(planes), np.uint8)


def estimate_stretch(cells: Cells) -> Stretch:
    """The stretch for an image, from the cells of a sample of it."""
    chosen = cells.valid
    if not chosen.any():
        return Stretch((0.0,) * 3, (255.0,) * 3)
    dark, bright = _ends(cells, chosen)
    # Eight bits clip a cloud before it can claim much of the range.
    eight_bit = cells.counts and bright.max() <= 255
    if not eight_bit:
        clear = clear_of_cloud(cells)
        low, high = _ends(cells, clear)
        if (high - low).mean() < _WIDENED * (bright - dark).mean():
            chosen = clear
    land = on_land(cells, chosen)
    if 0 < land.sum() < _LITTLE_LAND * chosen.sum():
        chosen = land
    dark, bright = _ends(cells, chosen)
    # On an unknown scale, a featureless image is taken for cloud.
    brightness = (dark + bright) / 510 if eight_bit else np.ones(3)
    min_span = _MIN_SPAN_COUNTS * cells.counts
    return _limited(dark, bright, typical(cells.texture, chosen), min_span, brightness=brightness)


def _ends(cells: Cells, chosen: Flags) -> tuple[Floats, Floats]:
    weights = weights_by(cells.texture, chosen)
    return quantile(cells.darkest, 0.08, weights), quantile(cells.brightest, 0.88, weights)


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


def _rounded(values: Floats) -> tuple[float, ...]:
    """Few enough digits that every machine in a cluster arrives at the same ones."""
    return tuple(float(f"{value:.4g}") for value in values)


def _to_bytes(band: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    if band.dtype == np.uint8:
        return cv2.LUT(band, _to_bytes(np.arange(256), low, high))
    scaled = (band.astype(np.float32) - low) * (255 / (high - low)) + 0.5
    return scaled.clip(0, 255).astype(np.uint8)
