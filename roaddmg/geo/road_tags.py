"""What a line's fields say: whether cars use it, how wide it is and on what level it runs."""

import re
from typing import Any

from roaddmg.core.features import Feature
from roaddmg.geo import cems

LANE_M = 3.25
USUAL_WIDTH_M = 6.0

# OpenStreetMap's drivable classes, with the width of one carriageway.
_WIDTHS_M = {
    "motorway": 12.0,
    "trunk": 11.0,
    "primary": 10.0,
    "secondary": 8.0,
    "tertiary": 7.0,
    "unclassified": USUAL_WIDTH_M,
    "residential": USUAL_WIDTH_M,
    "road": USUAL_WIDTH_M,
    "busway": USUAL_WIDTH_M,
    "living_street": 5.0,
    "service": 4.0,
    "track": 4.0,
}
# The codes that start CEMS's `info`.
_CEMS_CLASSES = {"2111": "motorway", "21120": "primary", "21121": "secondary", "21124": "track"}
_NOT_DRIVABLE = frozenset(
    "footway path steps cycleway bridleway pedestrian corridor platform elevator via_ferrata "  # noqa: SIM905
    "proposed planned construction abandoned disused razed no raceway bus_stop street_lamp "
    "trail services rest_area crossing river stream canal drain rail light_rail subway tram "
    "monorail narrow_gauge miniature_railway funicular rack drag_lift chair_lift cable_car "
    "gondola".split()
)
_OTHER_THINGS = ("waterway", "railway", "barrier", "aerialway", "aeroway", "power", "natural")
_NO = ("", "no", "f", "false", "0", "0.0", "none", "n")
_OTHER_TAG = re.compile(r'"(bridge|tunnel|layer|width|lanes)"(?:=>|: ?)"([^"]*)"')
_NUMBER = re.compile(r"\s*(-?\d{1,3}(?:[.,]\d+)?)(?!\d)\s*('|ft|feet)?")


def road_class(road: Feature) -> str | None:
    """OpenStreetMap's class, from `highway` or Geofabrik's `fclass`."""
    values = road["properties"]
    label = values.get("highway") or values.get("fclass") or values.get("HIGHWAY")
    return str(label).strip().lower() if label else None


def any_class(road: Feature) -> str | None:
    """As `road_class`, or its equivalent for a road from CEMS."""
    return road_class(road) or _CEMS_CLASSES.get(str(road["properties"].get("info")).split("-")[0])


def reasons_to_leave_out(lines: list[Feature]) -> list[str | None]:
    """For each line that is not a drivable road, what it is instead."""
    classes = [road_class(line) for line in lines]
    # In an OpenStreetMap export a line without a class is no road; in a user's own file it is.
    from_osm = any(label in _WIDTHS_M or label in _NOT_DRIVABLE for label in set(classes))
    return [
        (label if label in _NOT_DRIVABLE else None) if label else _unclassed(line, from_osm)
        for line, label in zip(lines, classes, strict=True)
    ]


def is_tunnel(road: Feature) -> bool:
    return _is_a(road, "tunnel")


def level_of(road: Feature) -> int:
    """OpenStreetMap's `layer`; without one, 1 on a bridge and -1 in a tunnel."""
    layer = _number(_tag(road, "layer"))
    if layer:
        return round(layer)
    return -1 if is_tunnel(road) else int(_is_a(road, "bridge"))


def carriageway_width_m(road: Feature) -> float:
    """From the road's `width`, else its `lanes`, else its class."""
    width = _number(_tag(road, "width"))
    if 2 <= width <= 50:
        return width
    lanes = _number(_tag(road, "lanes"))
    if 1 <= lanes <= 12:
        return max(lanes * LANE_M, _WIDTHS_M["service"])
    return _WIDTHS_M.get(any_class(road) or "", USUAL_WIDTH_M)


def _unclassed(line: Feature, from_osm: bool) -> str | None:
    if cems.is_railway_or_runway(line):
        return "railway or runway"
    values = line["properties"]
    thing = next((name for name in _OTHER_THINGS if values.get(name)), None)
    if thing and str(values[thing]).lower() not in _NO:
        return thing
    return "other line" if from_osm or "other_tags" in values else None


def _is_a(road: Feature, structure: str) -> bool:
    value = _tag(road, structure)
    if value is not None:
        return str(value).lower() not in _NO
    label = road["properties"].get("info") or road["properties"].get("subtype")
    return isinstance(label, str) and structure in label.lower()


def _tag(road: Feature, name: str) -> Any:
    value = road["properties"].get(name, road["properties"].get(name.upper()))
    if value is not None:
        return value
    others = road["properties"].get("other_tags")
    if isinstance(others, str) and name in others:
        return dict(_OTHER_TAG.findall(others)).get(name)
    return None


def _number(value: Any) -> float:
    """The number that a tag starts with, feet as metres; 0 if there is none."""
    found = _NUMBER.match(str(value)) if value else None
    return float(found[1].replace(",", ".")) * (0.3048 if found[2] else 1) if found else 0
