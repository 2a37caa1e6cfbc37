"""The polygons of a stream, as arrays in a metric frame."""

import math
from typing import Any, NamedTuple

import numpy as np
import shapely

from roaddmg.core.features import Feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import (
    POLYGONS,
    Floats,
    Indices,
    Shapes,
    parts_of,
    shapes_of,
    valid_polygons,
)

_ROUNDING_M = 0.05
"""More than writing in lon/lat can move a vertex."""


class Patches(NamedTuple):
    """Valid single polygons, with the properties of the feature that each came from."""

    shapes: Shapes
    confidence: Floats
    properties: list[dict[str, Any]]

    def take(self, chosen: Indices) -> "Patches":
        properties = [self.properties[index] for index in chosen.tolist()]
        return Patches(self.shapes[chosen], self.confidence[chosen], properties)


def patches_of(features: list[Feature], frame: MetricFrame, cell_m: float = 0) -> Patches:
    """With `cell_m`, vertices that rounding moved off that grid are put back on it."""
    shapes, owners = polygons_of(features, frame, cell_m)
    confidence = np.array([confidence_of(feature, 1.0) for feature in features], dtype=float)
    properties = [features[owner]["properties"] for owner in owners.tolist()]
    return Patches(shapes, confidence[owners], properties)


def polygons_of(
    features: list[Feature], frame: MetricFrame, cell_m: float = 0
) -> tuple[Shapes, Indices]:
    """Valid single polygons in the frame, and the feature that each came from."""

    def snap(positions: Floats) -> Floats:
        nearest = np.rint(positions / cell_m) * cell_m
        return np.where(np.abs(nearest - positions) < _ROUNDING_M, nearest, positions)

    parts, owners = parts_of(shapes_of(features), POLYGONS)
    parts, placed = frame.project_near(parts)
    owners = owners[placed]
    shapes, within = valid_polygons(shapely.transform(parts, snap) if cell_m else parts)
    return shapes, owners[within]


def confidence_of(feature: Feature, default: float) -> float:
    value = feature["properties"].get("confidence")
    return value if isinstance(value, int | float) and math.isfinite(value) else default
