"""A result laid along its reference, span by span."""

from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import shapely

from roaddmg.assess.grading import graded_roads
from roaddmg.assess.matching import UNMATCHED, match_lines
from roaddmg.assess.patches import confidence_of, polygons_of
from roaddmg.assess.reference import Reference
from roaddmg.core.features import (
    BLOCKING,
    DAMAGED,
    DESTROYED,
    NO_VISIBLE_DAMAGE,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
    Feature,
    by_kind,
    is_graded,
)
from roaddmg.geo import cems
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.ruler import Ruler
from roaddmg.geo.shapes import LINES, Flags, Floats, Indices, Shapes, parts_of, shapes_of

NO_ROAD = ""
"""The predicted grade where no predicted road is near."""

_RANKS = {DESTROYED: 1.0, DAMAGED: 0.9, POSSIBLY_DAMAGED: 0.5}
"""In place of a confidence, for grades that a person gave."""
_ON_A_ROAD_M = 10.0


class Comparison(NamedTuple):
    """The arrays have one value for each span of reference road."""

    reference: Reference
    frame: MetricFrame
    ruler: Ruler
    starts: Floats
    ends: Floats
    feature: Indices
    railway: Flags
    truth: Any
    predicted: Any
    confidence: Floats
    touched: Flags | None
    """Whether a patch touches the span's line; None if the result has no patches."""
    points: list[set[str]]
    """For each of the reference's blocked-road points, the predicted grades near it."""
    predicted_extent: str

    @property
    def lengths_m(self) -> Floats:
        return self.ends - self.starts


def compare(features: list[Feature], reference: Reference) -> Comparison:
    """Match each metre of the reference to the result's roads, grading those first if need be."""
    roads = list(filterfalse(cems.is_railway_or_runway, graded_roads(features)))
    shapes, owners = parts_of(shapes_of(roads), LINES)
    frame = MetricFrame.around(reference.lines)
    grades = np.array([road["properties"]["damage_gra"] for road in roads], dtype=str)[owners]
    extent = describe_extent(shapes[grades != NOT_ANALYSED])
    lines, placed = frame.project_near(shapes)
    grades, owners = grades[placed], owners[placed]
    confidence = np.fromiter(map(_rank, roads), float, len(roads))[owners]

    truth_lines, feature = parts_of(reference.lines, LINES)
    truth_lines = frame.project(truth_lines)
    truth, railway = reference.grades[feature], reference.railway[feature]
    if reference.damaged_only:
        unlisted = _unlisted(lines[grades != NOT_ANALYSED], truth_lines, reference, frame)
        truth_lines = np.concatenate([truth_lines, unlisted])
        feature = np.append(feature, len(reference.lines) + np.arange(len(unlisted)))
        truth = np.append(truth, np.full(len(unlisted), NO_VISIBLE_DAMAGE))
        railway = np.append(railway, np.full(len(unlisted), False))

    ruler = Ruler(truth_lines)
    # Of two lines in one place, the analysed one speaks, and then the more confident.
    handicaps = 1e-3 * (2 * (grades == NOT_ANALYSED) + ~np.isin(grades, BLOCKING) - confidence / 2)
    starts, ends, line, other = match_lines(ruler, Ruler(lines), handicaps)
    touched = _touched(features, truth_lines, frame)
    return Comparison(
        reference,
        frame,
        ruler,
        starts,
        ends,
        feature[line],
        railway[line],
        truth[line],
        np.append(grades, NO_ROAD)[other],
        np.append(confidence, 0)[other],
        None if touched is None else touched[line],
        _grades_near(frame.project(reference.blocked_points), lines, grades),
        extent,
    )


def _rank(road: Feature) -> float:
    by_grade = _RANKS.get(road["properties"]["damage_gra"], 0.0)
    return by_grade if road["properties"].get("reviewed") else confidence_of(road, by_grade)


def _unlisted(lines: Shapes, listed: Shapes, reference: Reference, frame: MetricFrame) -> Shapes:
    """The predicted roads, in the reference's area, that it doesn't list."""
    if reference.area is not None:
        area = frame.project(reference.area)
        shapely.prepare(area)
        lines = lines[shapely.intersects(area, lines)]
        leaving = ~shapely.contains_properly(area, lines)
        lines[leaving] = shapely.intersection(lines[leaving], area)
        lines = parts_of(lines, LINES)[0]
    ruler = Ruler(lines)
    starts, ends, _, other = match_lines(ruler, Ruler(listed), np.zeros(len(listed)))
    return ruler.cut(starts[other == UNMATCHED], ends[other == UNMATCHED])


def _touched(features: list[Feature], lines: Shapes, frame: MetricFrame) -> Flags | None:
    kinds = by_kind(features)
    if not kinds["damage"] or all(map(is_graded, kinds["road"])):
        return None
    patches = polygons_of(kinds["damage"], frame)[0]
    touched = shapely.STRtree(lines).query(patches, predicate="intersects")[1]
    return np.bincount(touched, minlength=len(lines)) > 0


def _grades_near(points: Shapes, lines: Shapes, grades: Any) -> list[set[str]]:
    if not len(points):
        return []
    point, line = shapely.STRtree(lines).query(points, predicate="dwithin", distance=_ON_A_ROAD_M)
    return [set(grades[line[point == number]].tolist()) for number in range(len(points))]
