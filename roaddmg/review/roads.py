"""Graded roads as items to review."""

from typing import NamedTuple

import numpy as np
import shapely

from roaddmg.core.features import (
    DAMAGED,
    DESTROYED,
    GRADE_COLOURS,
    NO_VISIBLE_DAMAGE,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
    Feature,
    nested,
)
from roaddmg.geo.cems import is_railway_or_runway
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import LINES, Floats, Shapes, parts_of, shapes_of, valid_polygons
from roaddmg.review.items import Docket, Paths, Subject, Verdict, number, paths_of, place_of

_GRADES = list(GRADE_COLOURS)
_FLAGGED = (DESTROYED, DAMAGED, POSSIBLY_DAMAGED)
_NAME_FIELDS = ("name", "NAME", "Name", "name_en", "name:en", "ref")
_NO_NAME = ("", "unknown", "not applicable", "no data")
"""What Copernicus EMS writes for a street without a name."""
_OUTLINE_TOLERANCE_M = 1.5

ROADS = Subject(
    "road",
    "roads",
    "damage_gra",
    "model_gra",
    [Verdict(name, colour, name, name == NOT_ANALYSED) for name, colour in GRADE_COLOURS.items()],
    _GRADES.index(NO_VISIBLE_DAMAGE),
)


class Streets(NamedTuple):
    docket: Docket
    lines: Shapes
    """Each road where it lies on the imagery, in metres."""
    debris: Paths


def streets_of(roads: list[Feature], patches: list[Feature], frame: MetricFrame) -> Streets:
    lonlat = shapes_of(roads)
    unshifted = frame.project(lonlat)
    shifts = np.array([nested(road, "shift_m") or (0, 0) for road in roads], float)
    lines = _moved(unshifted, shifts)
    lengths = np.nan_to_num(shapely.length(lines))
    items = [
        ROADS.item(road, _name(road), _facts(road, length), _grade(road))
        for road, length in zip(roads, lengths, strict=True)
    ]
    parts, owners = parts_of(lines, LINES)
    for owner, path in zip(owners, paths_of(parts), strict=True):
        items[owner].paths.append(path)
    for item, road, line, length in zip(items, roads, lonlat, lengths, strict=True):
        item.score = number(road, "confidence")
        item.weight = length / 1000
        if item.paths:
            item.place = place_of(line.interpolate(0.5, normalized=True))
        if is_railway_or_runway(road):
            item.weight = 0
            item.facts.append("a railway or runway, so not in the totals")
    queue = [
        index
        for index, item in enumerate(items)
        if _GRADES[item.verdict] in _FLAGGED or item.model_value in _FLAGGED
    ]
    queue.sort(key=lambda index: (items[index].verdict, -(items[index].score or 0)))
    debris = _outlines(frame.project(shapes_of(patches)), unshifted, shifts)
    return Streets(Docket(ROADS, items, queue), lines, debris)


def _grade(road: Feature) -> int:
    return _GRADES.index(road["properties"]["damage_gra"])


def _name(road: Feature) -> str:
    names = (str(road["properties"].get(field) or "").strip() for field in _NAME_FIELDS)
    return next((name for name in names if name.lower() not in _NO_NAME), "Unnamed road")


def _facts(road: Feature, length_m: float) -> list[str]:
    damaged_m = number(road, "damaged_m")
    return [f"{length_m:,.0f} m", *([f"{damaged_m:,.0f} m under debris"] if damaged_m else [])]


def _outlines(patches: Shapes, roads: Shapes, shifts: Floats) -> Paths:
    """Patches lie in the roads' frame, so each moves onto the imagery as its nearest road does."""
    polygons, _ = valid_polygons(patches)
    placed, nearest = shapely.STRtree(roads).query_nearest(polygons, all_matches=False)
    rings = shapely.get_exterior_ring(shapely.simplify(polygons[placed], _OUTLINE_TOLERANCE_M))
    return paths_of(_moved(rings, shifts[nearest]))


def _moved(shapes: Shapes, shifts: Floats) -> Shapes:
    offsets = shifts.repeat(shapely.get_num_coordinates(shapes), axis=0)
    return np.asarray(shapely.transform(shapes, lambda positions: positions + offsets))
