"""A user's road file, as the drivable roads near an area."""

import logging
import os
from collections import Counter
from itertools import compress
from typing import Any

import numpy as np
import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, users_fields
from roaddmg.core.files import StrPath
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.layers import extent_of, is_geojson, joined, load_layer
from roaddmg.geo.road_tags import reasons_to_leave_out
from roaddmg.geo.shapes import LINES, first_of_each, gather, geometries_of, parts_of

log = logging.getLogger(__name__)

MARGIN_M = 2000.0


def read_roads(
    path: StrPath, *, near: Any = None, margin_m: float = MARGIN_M, layer: str | None = None
) -> list[Feature]:
    """The drivable roads of a file, without grades, each with its `source_id`.

    `near` is a lon/lat shapely geometry: some road must touch it, and only those within
    `margin_m` of it are kept.
    """
    area = None if near is None else _grown(near, margin_m)
    within = None if area is None else area.bounds
    features, found = joined([])
    if not os.path.isfile(path) or os.path.getsize(path):
        features, found = load_layer(path, layer=layer, dimension=LINES, within=within)
    nearby = np.full(len(found), True)
    if area is not None:
        nearby = shapely.intersects(area, found) | (shapely.get_num_coordinates(found) == 0)
    ids = list(compress(_source_ids(features), nearby))
    features = list(compress(features, nearby))
    lines = gather(*parts_of(found[nearby], LINES), len(features))

    reasons = np.array(reasons_to_leave_out(features), dtype=object)
    reasons[shapely.is_missing(lines)] = "not a line"
    usable = np.flatnonzero(~reasons.astype(bool))
    reasons[usable[~first_of_each(lines[usable])]] = "duplicate"
    kept = ~reasons.astype(bool)
    left_out = ", ".join(f"{n:,} {why}" for why, n in Counter(reasons[~kept]).most_common())

    if not (kept.any() if near is None else shapely.intersects(near, lines[kept]).any()):
        everything = found if is_geojson(path) else extent_of(path, layer)
        where = "" if near is None else f" in the area ({describe_extent(near)})"
        raise InputError(
            f"{path}: has no drivable road{where}; the file covers {describe_extent(everything)}"
            + (f" (left out: {left_out})" if left_out else "")
            + "; check the place, the CRS, and that longitude and latitude are not swapped"
        )
    if left_out:
        log.info("%s: %s roads; left out %s", path, f"{kept.sum():,}", left_out)
    geometries = geometries_of(lines[kept], decimals=None)
    return list(map(_road, compress(features, kept), compress(ids, kept), geometries))


def _grown(area: Any, margin_m: float) -> Any:
    frame = MetricFrame.around(area)
    # One metre more, so that no margin still keeps the roads that touch the area.
    grown = frame.unproject(shapely.segmentize(frame.project(area).buffer(margin_m + 1), 1000))
    shapely.prepare(grown)
    return grown


def _source_ids(features: list[Feature]) -> list[Any]:
    return [feature.get("id", number) for number, feature in enumerate(features)]


def _road(source: Feature, source_id: Any, geometry: Any) -> Feature:
    properties = {"kind": "road", "source_id": source_id, **users_fields(source["properties"])}
    return {"type": "Feature", "id": source_id, "properties": properties, "geometry": geometry}
