"""The other layers of a Copernicus EMS product: where it looked, and its blocked-road points."""

import re
from pathlib import Path
from typing import Any

import shapely

from roaddmg.core.files import StrPath
from roaddmg.geo import cems
from roaddmg.geo.layers import Layer, is_geojson, joined, load_layer, load_table
from roaddmg.geo.shapes import POINTS, Shapes, parts_of, united

_PRODUCT = re.compile(r"(.*)transportation", re.IGNORECASE)


def analysed_area(path: StrPath) -> Any:
    """The product's area of interest as far as its images show it, or None if it names none."""
    area = united(_companions(path, cems.AREA_LAYER).shapes)
    if area.is_empty:
        return None
    footprints = united(_companions(path, cems.FOOTPRINT_LAYER).shapes)
    if not footprints.is_empty:
        area = area.intersection(footprints)
    unseen = united(_companions(path, cems.NOT_ANALYSED_LAYER).shapes)
    return shapely.segmentize(united([area.difference(unseen)]), 0.005)


def blocked_points(path: StrPath) -> Shapes:
    features, shapes = _companions(path, cems.CRISIS_POINT_LAYER)
    return parts_of(shapes[list(map(cems.is_blocked_road, features))], POINTS)[0]


def _companions(path: StrPath, pattern: re.Pattern[str]) -> Layer:
    """Layers named by `pattern` in a zip, folder or GeoPackage, or beside the layer of roads."""
    file = Path(path)
    if product := file.is_file() and _PRODUCT.match(file.stem):
        beside = (other for other in sorted(file.parent.iterdir()) if other.suffix == file.suffix)
        return joined(
            [
                load_layer(other)
                for other in beside
                if other.name.startswith(product[1]) and pattern.search(other.stem)
            ]
        )
    if is_geojson(path):
        return joined([])
    from roaddmg.geo.tables import list_tables

    return joined([load_table(table) for table in list_tables(file) if pattern.search(table.name)])
