"""Between GeoJSON geometries and arrays of shapely geometries, a whole type at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import GeometryType

from roaddmg.core.features import Feature

Shapes = NDArray[np.object_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Geometry = dict[str, Any]

POINTS, LINES, POLYGONS = 0, 1, 2
"""Dimensions."""

DECIMALS = 7
"""Of a degree: about a centimetre."""

# How many lists lie around a position, and shapely's name for the type.
_LAYOUTS = {
    "Point": (0, GeometryType.POINT),
    "MultiPoint": (1, GeometryType.MULTIPOINT),
    "LineString": (1, GeometryType.LINESTRING),
    "MultiLineString": (2, GeometryType.MULTILINESTRING),
    "Polygon": (2, GeometryType.POLYGON),
    "MultiPolygon": (3, GeometryType.MULTIPOLYGON),
}
_GATHER = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)


def shapes_of(features: Iterable[Feature]) -> Shapes:
    """The features' geometries without heights: None for null, empty for a one-point line."""
    return _shapes([feature["geometry"] for feature in features])


def geometries_of(shapes: Any, decimals: int | None = DECIMALS) -> list[Geometry | None]:
    """GeoJSON geometries, rounded and wound as RFC 7946 asks. Empty shapes become null."""
    shapes = np.asarray(shapes, dtype=object)
    types = np.where(shapely.is_empty(shapes), -1, shapely.get_type_id(shapes))
    geometries: list[Geometry | None] = [None] * len(shapes)
    for name, (_, type_id) in _LAYOUTS.items():
        chosen = np.flatnonzero(types == type_id)
        if not len(chosen):
            continue
        group = shapely.orient_polygons(shapes[chosen]) if "Polygon" in name else shapes[chosen]
        _, positions, offsets = shapely.to_ragged_array(group, include_z=False, include_m=False)
        items = (positions if decimals is None else positions.round(decimals)).tolist()
        for level in offsets:
            items = [items[start:end] for start, end in pairwise(level.tolist())]
        for index, coordinates in zip(chosen.tolist(), items, strict=True):
            geometries[index] = {"type": name, "coordinates": coordinates}
    for index in np.flatnonzero(types == GeometryType.GEOMETRYCOLLECTION).tolist():
        members = filter(None, geometries_of(shapely.get_parts(shapes[index]), decimals))
        geometries[index] = {"type": "GeometryCollection", "geometries": list(members)}
    return geometries


def parts_of(shapes: Shapes, dimension: int) -> tuple[Shapes, Indices]:
    """The single points, lines or polygons within shapes, and the shape that each came from."""
    parts, owners = shapes, np.arange(len(shapes))
    while (multiple := shapely.get_type_id(parts) >= GeometryType.MULTIPOINT).any():
        members, within = shapely.get_parts(parts[multiple], return_index=True)
        parts = np.concatenate([parts[~multiple], members])
        owners = np.concatenate([owners[~multiple], owners[multiple][within]])
    wanted = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
    if dimension == LINES:
        wanted &= shapely.length(parts) > 0
    order = np.argsort(owners[wanted], kind="stable")
    return parts[wanted][order], owners[wanted][order]


def gather(parts: Shapes, owners: Indices, count: int) -> Shapes:
    """The inverse of `parts_of`. An owner of one part gets it plain, and one of none gets None."""
    shapes = np.full(count, None, dtype=object)
    alone = np.bincount(owners, minlength=count)[owners] == 1
    shapes[owners[alone]] = parts[alone]
    if not alone.all():
        _GATHER[shapely.get_dimensions(parts[0])](parts[~alone], indices=owners[~alone], out=shapes)
    return shapes


def valid_polygons(shapes: Shapes) -> tuple[Shapes, Indices]:
    """As `parts_of` for polygons, with those that cross themselves mended."""
    parts, owners = parts_of(shapes, POLYGONS)
    broken = ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    mended, within = parts_of(parts, POLYGONS)
    return mended, owners[within]


def united(shapes: Any) -> Any:
    """The area that the polygons among shapes cover; an empty shape if there are none."""
    return shapely.union_all(valid_polygons(np.asarray(shapes, dtype=object))[0])


def first_of_each(shapes: Shapes) -> Flags:
    """False for lon/lat shapes that repeat an earlier one, in either direction."""
    rounded = shapely.transform(shapes, lambda positions: positions.round(DECIMALS))
    first: dict[bytes, int] = {}
    keys = enumerate(shapely.to_wkb(shapely.normalize(rounded)))
    return np.array([first.setdefault(key, index) == index for index, key in keys], dtype=bool)


def _shapes(geometries: Sequence[Geometry | None]) -> Shapes:
    shapes = np.full(len(geometries), None, dtype=object)
    by_type = defaultdict(list)
    for index, geometry in enumerate(geometries):
        if geometry:
            by_type[geometry["type"]].append(index)
    for name, indices in by_type.items():
        group: list[Any] = [geometries[index] for index in indices]
        if name == "GeometryCollection":
            members = (_shapes(geometry["geometries"]) for geometry in group)
            shapes[indices] = [shapely.GeometryCollection(list(shapes)) for shapes in members]
        else:
            shapes[indices] = _of_one_type(name, [geometry["coordinates"] for geometry in group])
    return shapes


def _of_one_type(name: str, items: list[Any]) -> Shapes:
    depth, type_id = _LAYOUTS[name]
    if name == "LineString":
        items = [line if len(line) > 1 else [] for line in items]
    elif name == "MultiLineString":
        items = [[line for line in lines if len(line) > 1] for lines in items]
    shapes = np.full(len(items), shapely.empty(1, geom_type=type_id)[0], dtype=object)
    filled = np.fromiter(map(len, items), int, len(items)) > 0
    items = list(filter(len, items))
    if not items:
        return shapes
    offsets: list[Indices] = []
    for _ in range(depth):
        sizes = np.fromiter(map(len, items), np.int64, len(items))
        if not sizes.all():
            raise ValueError(f"a {name} has an empty part")
        offsets.insert(0, np.concatenate([[0], sizes.cumsum()]))
        items = list(chain.from_iterable(items))
    axes = [np.fromiter(map(itemgetter(axis), items), float, len(items)) for axis in (0, 1)]
    positions = np.column_stack(axes)
    if not np.isfinite(positions).all():
        raise ValueError("a coordinate is not a number")
    shapes[filled] = shapely.from_ragged_array(type_id, positions, tuple(offsets) or None)
    return shapes
