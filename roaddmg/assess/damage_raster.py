"""Any tool's damage raster, as patches, traces and coverage."""

import logging
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader
from rasterio.windows import Window, subdivide

from roaddmg.assess.joining import merge_touching
from roaddmg.assess.patches import Patches
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, make_feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.grid import mapped
from roaddmg.geo.rasters import open_raster, reading
from roaddmg.geo.regions import patches_with_peaks, regions, trace_levels
from roaddmg.geo.shapes import Flags, Floats, Shapes, geometries_of

log = logging.getLogger(__name__)

_WINDOW = 2048
_TRACE_CELL = 8
_UNKNOWN = 255
_MOST_CLASSES = 32
"""Far above a few small values, 255 marks the unknown."""
_FILLER = -9998
"""Lower values are the nodata of a file that has lost its tag."""


class _Scale(NamedTuple):
    """How a raster's values become probabilities."""

    certain: float
    threshold: float
    unknown: int | None = None


def read_damage_raster(
    path: str, *, threshold: float | None = None, label: int | None = None, covered: bool = False
) -> list[Feature]:
    """Damage is a value of at least `threshold`, or the class `label`; nodata was not seen.

    A 0/1 or 0/255 mask and probabilities need neither. `covered` says that the coverage is known
    from elsewhere, so that a nodata value of 0 can be read as no damage.
    """
    damage, traces, seen = [], [], []
    with _open(path) as raster, reading(path):
        band = _damage_band(raster, path)
        masked = not (covered and raster.nodata == 0)
        if masked and raster.nodata == 0:
            log.warning("%s: 0 is nodata, so it was not seen; if it was, give --coverage", path)
        scale = _scale_of(raster, band, threshold, label, path)
        for place, values, valid in _windows(raster, band, masked):
            valid &= values != scale.unknown
            values = np.where(valid, values if label is None else values == label, 0)
            probability = (values / scale.certain).clip(0, 1).astype(np.float32)
            found = valid & (values >= scale.threshold)
            damage.append(patches_with_peaks(found, probability, place))
            traces += _traces(probability * ~found, place, scale.threshold / scale.certain)
            seen.append(regions(valid, place))
        return [
            *_features("damage", damage, raster),
            *_features("trace", traces, raster),
            _coverage(seen, raster),
        ]


def read_valid_area(path: str) -> Feature:
    """The coverage of a raster that says only where it has data."""
    with _open(path) as raster, reading(path):
        windows = _windows(raster, 1, masked=True)
        return _coverage([regions(ok, place) for place, _, ok in windows], raster)


def _open(path: str) -> DatasetReader:
    raster = open_raster(path)
    if raster.crs is None or raster.transform.is_identity:
        raster.close()
        raise InputError(f"{path}: has no CRS or no position; georeference it first")
    return raster


def _damage_band(raster: DatasetReader, path: str) -> int:
    for band, description in zip(raster.indexes, raster.descriptions, strict=True):
        if (description or "").lower() in ("debris", "damage", "damaged"):
            return int(band)
    if sum(role != ColorInterp.alpha for role in raster.colorinterp) > 1:
        raise InputError(
            f"{path}: has {raster.count} bands, and a damage raster has one; "
            "give imagery to `roaddmg predict`, or extract the band of damage"
        )
    return 1


def _windows(raster: DatasetReader, band: int, masked: bool) -> Iterator[tuple[Affine, Any, Flags]]:
    """Each window's place in pixels, its values, and where they are valid."""
    for window in subdivide(Window(0, 0, raster.width, raster.height), _WINDOW, _WINDOW):
        values = raster.read(band, window=window, out_dtype="float32")
        valid = np.isfinite(values) & (values > _FILLER)
        if masked:
            valid &= raster.read_masks(band, window=window) > 0
        if valid.any():
            values = values * raster.scales[band - 1] + raster.offsets[band - 1]
            yield Affine.translation(window.col_off, window.row_off), values, valid


def _scale_of(
    raster: DatasetReader, band: int, threshold: float | None, label: int | None, path: str
) -> _Scale:
    low, high, has_255 = 0.0, 0.0, False
    for _, values, valid in _windows(raster, band, masked=True):
        others = values[valid & (values != _UNKNOWN)]
        low, high = float(others.min(initial=low)), float(others.max(initial=high))
        has_255 = has_255 or len(others) < int(valid.sum())
    few_classes = max(high, label or threshold or 0) < _MOST_CLASSES
    if label is not None:
        return _Scale(1, 1, _UNKNOWN if few_classes else None)
    # In a mask of only 0 and 255, that is the damage.
    unknown = _UNKNOWN if few_classes and high else None
    if has_255 and not unknown:
        high = max(high, _UNKNOWN)
    certain = next((top for top in (1, 100, 255) if high <= top * 1.001), high)
    if threshold is None and (low < 0 or certain not in (1, 255)):
        raise InputError(
            f"{path}: its values run from {low:g} to {high:g}, so it is neither a mask nor "
            "probabilities; say what is damage with --threshold or --class"
        )
    if threshold is not None and 1 < high < 10:
        certain = high
    return _Scale(certain, threshold or certain / 2, unknown)


def _traces(weak: Any, place: Affine, threshold: float) -> list[tuple[Shapes, Floats]]:
    rows, columns = (-(-side // _TRACE_CELL) for side in weak.shape)
    coarse = cv2.resize(weak, (columns, rows), interpolation=cv2.INTER_AREA)
    place = Affine(weak.shape[1] / columns, 0, place.c, 0, weak.shape[0] / rows, place.f)
    levels = trace_levels(min(threshold, 1))
    found = (regions(coarse >= level, place) for level in levels)
    return [(shapes, np.full(len(shapes), at)) for shapes, at in zip(found, levels, strict=True)]


def _features(
    kind: str, pieces: list[tuple[Shapes, Floats]], raster: DatasetReader
) -> list[Feature]:
    if not pieces:
        return []
    shapes, confidence = map(np.concatenate, zip(*pieces, strict=True))
    # Joined while still in pixels, where the pieces' edges match exactly.
    whole = merge_touching(
        Patches(shapes, confidence, [{}] * len(shapes)), by_level=kind == "trace"
    )
    return [
        make_feature(kind, geometry, confidence=peak)
        for geometry, peak in zip(
            _placed(whole.shapes, raster), whole.confidence.tolist(), strict=True
        )
    ]


def _coverage(seen: list[Shapes], raster: DatasetReader) -> Feature:
    area = shapely.union_all(np.concatenate([[None], *seen]))
    return make_feature("coverage", _placed([area], raster)[0], images=[PurePath(raster.name).name])


def _placed(shapes: Any, raster: DatasetReader) -> list[Any]:
    # An edge that is straight in the raster's CRS bends in others.
    shapes = shapely.segmentize(shapes, 512)
    native = shapely.transform(shapes, lambda pixels: mapped(raster.transform, pixels))
    return geometries_of(MetricFrame(raster.crs).unproject(native))
