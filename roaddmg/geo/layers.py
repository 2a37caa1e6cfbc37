"""Any vector file as features in lon/lat, and the choice of its layer."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.core.stream import STDIN, Part, read_parts, source_name
from roaddmg.geo import cems
from roaddmg.geo.frames import LONLAT, MetricFrame
from roaddmg.geo.shapes import LINES, Shapes, geometries_of, shapes_of

if TYPE_CHECKING:
    from roaddmg.geo.tables import Box, Table

JSON_ENDINGS = (".geojson", ".json")
SEQUENCE_ENDINGS = (".geojsonl", ".geojsons", ".geojsonseq", ".jsonl", ".ndjson")

_ROAD_WORDS = re.compile("(?<!rail)(?<!rail[ _-])road|street|highway", re.IGNORECASE)
_LIKELY_ROADS = (cems.ROAD_LAYER, re.compile("^lines$"), _ROAD_WORDS)
_DIMENSION_WORDS = ("points", "lines", "polygons")


class Layer(NamedTuple):
    """Features, and the same geometries as an array."""

    features: list[Feature]
    shapes: Shapes


def load_layer(
    path: StrPath,
    *,
    layer: str | None = None,
    dimension: int | None = None,
    within: "Box | None" = None,
) -> Layer:
    """One layer: that named, or the only one of its `dimension`; with neither, all of them.

    Features outside the lon/lat box `within` may be left out.
    """
    if is_geojson(path):
        return joined([placed(part, source_name(path)) for part in read_parts(path)])
    found = joined([load_table(table, within) for table in choose_tables(path, layer, dimension)])
    # Only a stream's own features, such as frames, may all lack a position.
    ours = dimension is None and any("kind" in each["properties"] for each in found.features[:1])
    if found.features and not ours and shapely.is_missing(found.shapes).all():
        raise InputError(
            f"{path}: has no geometry; in a CSV, the first row must name the columns, "
            "among them WKT, or lon and lat"
        )
    return found


def is_geojson(path: StrPath) -> bool:
    """Whether to read a source as text: stdin, a pipe, or a file named or starting like JSON."""
    file = Path(path)
    if path == STDIN or not (file.is_file() or file.is_dir()):
        return True
    if file.is_dir() or file.suffix.lower() == ".topojson":
        return False
    if file.suffix.lower() in JSON_ENDINGS + SEQUENCE_ENDINGS:
        return True
    with file.open("rb") as opened:
        start = opened.read(64)
    return not start or start.lstrip(b"\xef\xbb\xbf\xff\xfe\x1e \t\r\n")[:1] == b"{"


def files_of(sources: Iterable[StrPath | None]) -> list[StrPath]:
    """All that reading `sources` as vectors may open, and so that no output may replace."""
    files: list[StrPath] = []
    for source in filter(None, sources):
        path = Path(source)
        files += path.rglob("*") if path.is_dir() else [source]
    return files


def choose_tables(path: StrPath, layer: str | None, dimension: int | None) -> list["Table"]:
    # GDAL is loaded only for files that need it; a pipeline of GeoJSON starts sooner without.
    from roaddmg.geo.tables import list_tables

    tables = list_tables(Path(path))
    names = ", ".join(table.name for table in tables)
    if layer is not None:
        chosen = [table for table in tables if table.name.lower() == layer.lower()]
        if not chosen:
            raise InputError(f"{path}: has no layer {layer!r}; choose one of {names}")
        return chosen[:1]
    if dimension is None:
        if not any(cems.ROAD_LAYER.search(table.name) for table in tables):
            return tables
        dimension = LINES
    chosen = tables if len(tables) == 1 else [table for table in tables if table.holds(dimension)]
    for pattern in _LIKELY_ROADS if dimension == LINES else ():
        if likely := [table for table in chosen if pattern.search(table.name)]:
            chosen = likely
            break
    word = _DIMENSION_WORDS[dimension]
    if not chosen:
        raise InputError(f"{path}: has no layer of {word}, only {names}; name another file")
    if len(chosen) > 1:
        names = ", ".join(table.name for table in chosen)
        raise InputError(f"{path}: has several layers of {word} ({names}); choose with --layer")
    return chosen


def load_table(table: "Table", within: "Box | None" = None) -> Layer:
    rows = table.read(within)
    shapes = _in_lonlat(rows.shapes, rows.crs, str(table.origin))
    geometries = geometries_of(shapes, None) if shapes is rows.shapes else geometries_of(shapes)
    features = [
        {"type": "Feature", "id": number, "properties": properties, "geometry": geometry}
        for number, properties, geometry in zip(rows.ids, rows.properties, geometries, strict=True)
    ]
    return Layer(features, shapes)


def placed(part: Part, name: str) -> Layer:
    """Check the geometries of GeoJSON, and move them to lon/lat if it names another system."""
    try:
        native = shapes_of(part.features)
    except (
        ArithmeticError,
        LookupError,
        TypeError,
        ValueError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{name}: holds a malformed geometry ({error}); repair it") from error
    shapes = _in_lonlat(native, part.crs, name)
    if shapes is not native:
        for feature, geometry in zip(part.features, geometries_of(shapes), strict=True):
            feature["geometry"] = geometry
            feature.pop("bbox", None)
    return Layer(part.features, shapes)


def joined(layers: list[Layer]) -> Layer:
    features = [feature for layer in layers for feature in layer.features]
    return Layer(features, np.concatenate([shapes_of([]), *(layer.shapes for layer in layers)]))


def extent_of(path: StrPath, layer: str | None) -> Shapes:
    """The lon/lat box of a file's layer of lines, without reading its rows."""
    (table,) = choose_tables(path, layer, LINES)
    return _in_lonlat(*table.extent(), str(path))


def _in_lonlat(shapes: Shapes, crs: str | None, name: str) -> Shapes:
    try:
        if crs and not CRS(crs).equals(LONLAT, ignore_axis_order=True):
            shapes = MetricFrame(crs).unproject(shapes)
    except ProjError as error:
        raise InputError(
            f"{name}: its coordinate system {crs!r:.60} is unknown; save it as EPSG:4326"
        ) from error
    boxes = shapely.bounds(shapes)
    outside = (np.abs(boxes) > (360, 90, 360, 90)).any(axis=1)
    if outside.any():
        x, y = boxes[outside][0, :2]
        problem = "does not fit its coordinate system" if crs else "is not lon/lat"
        raise InputError(
            f"{name}: the position {x:.7g}, {y:.7g} {problem}; give the file its true CRS "
            "(a Shapefile needs its .prj), or check that longitude and latitude are not swapped"
        )
    return shapes
