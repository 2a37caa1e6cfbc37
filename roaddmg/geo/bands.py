"""Which bands of an image are its colours, and which of its pixels are real."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from roaddmg.core.errors import InputError

_COLOURS = ("red", "green", "blue")
_WORLDVIEW = (5, 3, 2)
_SPECK = np.ones((3, 3), np.uint8)
_COLLAR = np.ones((13, 13), np.uint8)
_COLLAR_AND_FRINGE = np.ones((25, 25), np.uint8)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bands:
    colours: tuple[int, ...]
    """Red, green and blue, counted from 1."""
    alpha: int | None = None


def choose_bands(
    dataset: DatasetReader, name: str, asked: Sequence[int] | None, windows: Sequence[Window]
) -> Bands:
    """The bands to read; `windows` are where to look at one that claims to be alpha."""
    colours = tuple(asked or _true_colour(dataset, name))
    if len(colours) not in (1, 3) or not set(colours) <= set(dataset.indexes):
        raise InputError(f"{name}: has bands 1 to {dataset.count}; give --bands one or three")
    last = dataset.count
    tagged = dataset.colorinterp[-1] == ColorInterp.alpha and last not in colours
    alpha = last if tagged and _is_transparency(dataset, last, windows) else None
    return Bands(colours * (3 // len(colours)), alpha)


def read_bands(
    dataset: DatasetReader, bands: Bands, window: Window, shape: tuple[int, int]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A window averaged down to `shape`: 3×H×W raw values, and where they are valid."""
    how = {"window": window, "out_shape": shape, "resampling": Resampling.average}
    first = bands.colours[0]
    if dataset.colorinterp[first - 1] == ColorInterp.palette:
        palette = np.array(list(dataset.colormap(first).values()), np.uint8)
        values = palette.T[:3].take(dataset.read(first, **how), axis=1, mode="clip")
    else:
        values = dataset.read(bands.colours, **how)
    missing = np.zeros(shape, bool)
    flags = dataset.mask_flag_enums[first - 1]
    if MaskFlags.nodata in flags:
        missing |= ~dataset.read_masks(bands.colours, **how).any(axis=0)
    elif flags == [MaskFlags.per_dataset]:
        missing |= dataset.read_masks(first, **how) < 128
    if bands.alpha:
        missing |= dataset.read(bands.alpha, **how) == 0
    if values.dtype.kind == "f":
        # Beyond any real value lie the fillers of files that have lost their nodata tag.
        unreal = ~((values > -9998) & (values < 1e9))
        missing |= unreal.any(axis=0)
        values[unreal] = 0
    return values, ~_gaps(missing, black=~values.any(axis=0))


def _gaps(missing: NDArray[np.bool_], black: NDArray[np.bool_]) -> NDArray[np.bool_]:
    gaps = missing.view(np.uint8)
    if gaps.any():
        # Lone pixels equal to the nodata value are clipped shadows and highlights.
        gaps = np.asarray(cv2.morphologyEx(gaps, cv2.MORPH_OPEN, _SPECK), np.uint8)
    if (untagged := black & ~missing).any():
        collar = cv2.erode(untagged.view(np.uint8), _COLLAR)
        if collar.any():
            # Compression and resampling smear a collar into the pixels beside it.
            gaps = gaps | np.asarray(cv2.dilate(collar, _COLLAR_AND_FRINGE), np.uint8)
    return gaps.view(bool)


def _true_colour(dataset: DatasetReader, name: str) -> tuple[int, ...]:
    described = [(text or "").strip().lower() for text in dataset.descriptions]
    tagged = [role.name for role in dataset.colorinterp]
    count = dataset.count - (tagged[-1] == "alpha" and dataset.count in (2, 5, 9))
    # Tools tag the first three of many bands as RGB, whatever they hold.
    for names in (described, tagged) if count <= 4 else (described,):
        if set(_COLOURS) <= set(names):
            return tuple(names.index(colour) + 1 for colour in _COLOURS)
    if count == 4:
        _log.warning("%s: taking bands 1,2,3 as RGB; if blue comes first, use --bands 3,2,1", name)
    if usual := {1: (1,), 3: (1, 2, 3), 4: (1, 2, 3), 8: _WORLDVIEW}.get(count):
        return usual
    raise InputError(f"{name}: has {dataset.count} unnamed bands; choose with --bands R,G,B")


def _is_transparency(dataset: DatasetReader, band: int, windows: Sequence[Window]) -> bool:
    """Real alpha is opaque or clear. Near infrared, often tagged as alpha, has every shade."""
    values = np.concatenate([dataset.read(band, window=window).ravel() for window in windows])
    shown = values[values > 0]
    return not shown.size or bool((shown == shown.max()).mean() > 0.5)
