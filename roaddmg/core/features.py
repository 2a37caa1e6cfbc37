"""The stream's vocabulary: features, their kinds and the grades of a road."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from roaddmg.core.errors import InputError

Feature = dict[str, Any]
"""A GeoJSON feature in lon/lat. Its `properties` are always a dict."""

KINDS = ("road", "damage", "trace", "coverage", "sample", "frame", "place", "closure")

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

ROAD_FIELDS = frozenset(
    "kind damage_gra confidence length_m seen_m damaged_m source_id shift_m area_m2 "  # noqa: SIM905
    "driven reviewed model_gra reach detour_m "
    "clear_rank clear_m reconnects_m reconnects_places rejoins_m".split()
)
"""What the commands write on a road. A user's field of such a name gets a prefix."""

# How older releases of ogr2ogr put a list in a text column: (2:1.5,-3)
_OGR_LIST = re.compile(r"\(\d+:(.*)\)")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")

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


def by_kind(features: Iterable[Feature]) -> defaultdict[str | None, list[Feature]]:
    kinds = defaultdict(list)
    for feature in features:
        kinds[kind_of(feature)].append(feature)
    return kinds


def is_graded(road: Feature) -> bool:
    return road["properties"].get("damage_gra") is not None


def users_fields(properties: dict[str, Any]) -> dict[str, Any]:
    """A road's properties, with those named like ours kept as `source_NAME`."""
    return {
        f"source_{name}" if name.lower() in ROAD_FIELDS else name: value
        for name, value in properties.items()
        if name not in ROAD_FIELDS or not (value is None or (name, value) == ("kind", "road"))
    }


def nested(feature: Feature, name: str) -> Any:
    """A list or object property, which table formats such as GeoPackage hold as JSON text."""
    value = feature["properties"].get(name)
    if not isinstance(value, str):
        return value
    try:
        if listed := _OGR_LIST.fullmatch(value):
            items = listed[1].split(",") if listed[1] else []
            return [json.loads(item) if _NUMBER.fullmatch(item) else item for item in items]
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name}: {value!r:.40} is not JSON; keep the stream as GeoJSON or GeoPackage"
        ) from error
