"""The polygons of a stream, as arrays in a metric frame."""

from typing import NamedTuple

import numpy as np
import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import POLYGONS, Floats, Shapes, parts_of, shapes_of, valid_polygons

_ROUNDING_M = 0.05
"""More than writing in lon/lat can move a vertex."""


class Patches(NamedTuple):
    """Valid single polygons, and the feature that each came from."""

    shapes: Shapes
    confidence: Floats
    sources: list[Feature]


def patches_of(features: list[Feature], frame: MetricFrame, cell_m: float = 0) -> Patches:
    """With `cell_m`, vertices that rounding moved off that grid are put back on it."""
    shapes, owners = polygons_of(features, frame, cell_m)
    confidence = np.array([confidence_of(feature, 1.0) for feature in features], dtype=float)
    return Patches(shapes, confidence[owners], [features[owner] for owner in owners.tolist()])


def polygons_of(
    features: list[Feature], frame: MetricFrame, cell_m: float = 0
) -> tuple[Shapes, np.ndarray]:
    def snap(positions: Floats) -> Floats:
        nearest = np.rint(positions / cell_m) * cell_m
        return np.where(np.abs(nearest - positions) < _ROUNDING_M, nearest, positions)

    parts, owners = parts_of(shapes_of(features), POLYGONS)
    parts = frame.project(parts)
    shapes, within = valid_polygons(shapely.transform(parts, snap) if cell_m else parts)
    return shapes, owners[within]


def confidence_of(feature: Feature, default: float) -> float:
    value = feature["properties"].get("confidence")
    if value is None:
        return default
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"a feature has the confidence {value!r:.40}; scale it to 0–1, or rename that property"
    )
