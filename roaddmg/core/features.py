"""The stream's vocabulary: features, their kinds and the grades of a road."""

import json
from collections.abc import Iterable
from typing import Any

Feature = dict[str, Any]
"""A GeoJSON feature in lon/lat. Its `properties` are always a dict."""

KINDS = ("road", "damage", "trace", "coverage", "sample", "frame")

DESTROYED = "Destroyed"
DAMAGED = "Damaged"
POSSIBLY_DAMAGED = "Possibly damaged"
NO_VISIBLE_DAMAGE = "No visible damage"
NOT_ANALYSED = "Not Analysed"

GRADE_COLOURS = {
    DESTROYED: "#ff0000",
    DAMAGED: "#e69800",
    POSSIBLY_DAMAGED: "#ffff00",
    NO_VISIBLE_DAMAGE: "#9c9c9c",
    NOT_ANALYSED: "#4e4e4e",
}
BLOCKING = (DESTROYED, DAMAGED)

_KIND_OF_GEOMETRY = {
    "LineString": "road",
    "MultiLineString": "road",
    "Polygon": "damage",
    "MultiPolygon": "damage",
}


def make_feature(kind: str, geometry: dict[str, Any] | None, /, **properties: Any) -> Feature:
    return {"type": "Feature", "properties": {"kind": kind, **properties}, "geometry": geometry}


def kind_of(feature: Feature) -> str | None:
    """A feature's `kind`; without one of ours, a line is a road and a polygon is damage."""
    kind: str | None = feature["properties"].get("kind")
    if kind in KINDS:
        return kind
    return _KIND_OF_GEOMETRY.get(feature["geometry"]["type"]) if feature["geometry"] else None


def of_kind(features: Iterable[Feature], kind: str) -> list[Feature]:
    return [feature for feature in features if kind_of(feature) == kind]


def nested(feature: Feature, name: str) -> Any:
    """A list or object property, which table formats such as GeoPackage hold as JSON text."""
    value = feature["properties"].get(name)
    return json.loads(value) if isinstance(value, str) else value
