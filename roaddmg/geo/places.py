"""Depots, villages and buildings, from a vector file or a spreadsheet's table."""

import re
from collections.abc import Sequence
from pathlib import Path

import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.tables import read_table, read_text
from roaddmg.geo.shapes import LINES, shapes_of
from roaddmg.geo.vectors import read_layer

_LISTED = 10
_TABLE_ENDINGS = (".csv", ".tsv", ".txt")
_COLUMNS = {
    "lon": ("longitude", "lng", "long", "lon_dd", "point_x", "@lon", "x"),
    "lat": ("latitude", "lat_dd", "point_y", "@lat", "y"),
}
_WKT = re.compile(r"(POINT|POLYGON)( ?Z)? ?\(+-?\d")
_PART = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?P<before>[NSEW+-]?) ?(?P<degrees>{_PART}(?:E[+-]?\d\d?)?) ?"
    rf"(?:[°º] ?(?:(?P<minutes>{_PART}) ?['′’] ?(?:(?P<seconds>{_PART}) ?(?:[\"″”]|''))?)?)? ?"
    r"(?P<after>[NSEW]?)"
)


def read_places(path: Path) -> list[Feature]:
    """Every feature of a vector file, or each row of a table with `lon` and `lat` columns."""
    if path.suffix.lower() in _TABLE_ENDINGS and not _WKT.search(read_text(path)):
        places = [_row(row, f"{path}, line {n}") for n, row in read_table(path, _COLUMNS)]
    else:
        places = read_layer(path)
    if not any(place["geometry"] for place in places):
        raise InputError(f"{path}: holds no place with a position; name another file")
    return places


def place_at(lon: float, lat: float) -> Feature:
    geometry = {"type": "Point", "coordinates": [lon, lat]}
    return {"type": "Feature", "properties": {}, "geometry": geometry}


def list_places(features: Sequence[Feature], between: str = "; ") -> str:
    """The names and positions of the first few places or roads, on one line."""
    listed = between.join(map(_described, features[:_LISTED]))
    return f"{listed} and {len(features) - _LISTED:,} more" if len(features) > _LISTED else listed


def _described(feature: Feature) -> str:
    (shape,) = shapes_of([feature])
    if shapely.get_dimensions(shape) == LINES:
        shape = shapely.line_interpolate_point(shape, 0.5, normalized=True)
    positions = shapely.get_coordinates(shapely.point_on_surface(shape))
    where = "{:.5f},{:.5f}".format(*positions[0]) if len(positions) else "no position"
    names = (value for key, value in feature["properties"].items() if key.lower() == "name")
    name = "".join(c if c.isprintable() else " " for c in str(next(names, None) or ""))[:40]
    # CEMS fills the field where it knows no name.
    return where if name.strip() in ("", "Unknown") else f"{name} ({where})"


def _row(row: dict[str, str], where: str) -> Feature:
    lon, lat = row.pop("lon"), row.pop("lat")
    fields = {name: value or None for name, value in row.items() if name}
    if not (lon or lat):
        return {"type": "Feature", "properties": fields, "geometry": None}
    position = _degrees(lon, "EW", 180, where), _degrees(lat, "NS", 90, where)
    return place_at(*position) | {"properties": fields}


def _degrees(text: str, sides: str, limit: int, where: str) -> float:
    if found := _ANGLE.fullmatch(" ".join(text.upper().replace("−", "-").split())):
        parts = (found[name] or "0" for name in ("degrees", "minutes", "seconds"))
        value = sum(float(part.replace(",", ".")) / 60**n for n, part in enumerate(parts))
        side = found["before"] + found["after"]
        if value <= limit and side in ("", "+", "-", *sides):
            return float(-value if side in ("-", sides[1]) else value)
    axis = "longitude" if sides == "EW" else "latitude"
    raise InputError(f"{where}: {text!r:.40} is not a {axis}; give degrees, such as 36.6312")
