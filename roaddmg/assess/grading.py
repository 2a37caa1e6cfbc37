"""From roads, patches and coverage to graded roads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from roaddmg.assess.carriageway import JUNCTION_M, debris_on_carriageways
from roaddmg.assess.joining import merge_touching
from roaddmg.assess.network import build_network
from roaddmg.assess.patches import Patches, patches_of, polygons_of
from roaddmg.assess.rubble import blurred_rubble
from roaddmg.assess.rule import Evidence, Rule, choose_grades
from roaddmg.assess.shifts import shifts_of
from roaddmg.assess.stretches import Stretches, cut_stretches, graded_features
from roaddmg.core.errors import InputError
from roaddmg.core.features import (
    BLOCKING,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
    Feature,
    by_kind,
    is_graded,
)
from roaddmg.core.threads import in_threads
from roaddmg.geo.road_tags import carriageway_width_m, is_tunnel
from roaddmg.geo.ruler import divide, largest_per, sum_per
from roaddmg.geo.shapes import Floats, Indices

Unit = Literal["stretch", "feature"]

_RUBBLE_STEP_M = 6.0


class Survey(NamedTuple):
    """A stream's ungraded roads as stretches, with what the rule needs to know about each."""

    roads: list[Feature]
    stretches: Stretches
    evidence: Evidence
    rule: Rule
    damage: Patches


def graded_roads(features: list[Feature], *, unit: Unit = "stretch") -> list[Feature]:
    """The roads of a stream with grades. Those that have one already pass through unchanged."""
    kinds = by_kind(features)
    graded = [road for road in kinds["road"] if is_graded(road)]
    if not kinds["road"] and (kinds["damage"] or kinds["frame"] or kinds["sample"]):
        raise InputError("the input has no roads to grade; add them with `vectorize --roads FILE`")
    if len(graded) == len(kinds["road"]):
        return graded
    if not kinds["coverage"] and not graded:
        raise InputError(
            "the roads have no grades, and nothing says what was seen; use the output of "
            "`roaddmg predict` or a grading product, or give patches a --coverage FILE"
        )
    found = survey(features)
    if unit == "feature":
        return graded + _whole_features(found)
    return graded + graded_stretches(found, kinds["coverage"])


def survey(features: list[Feature]) -> Survey:
    """Gather the evidence, by the rule in the thresholds of the first coverage that has any."""
    kinds = by_kind(features)
    roads = [road for road in kinds["road"] if not is_graded(road)]
    thresholds = (coverage["properties"].get("thresholds") for coverage in kinds["coverage"])
    rule = Rule.of(next(filter(None, thresholds), {}))
    network = build_network(roads)
    seen = shapely.union_all(polygons_of(kinds["coverage"], network.frame)[0])
    damage = merge_touching(patches_of(kinds["damage"], network.frame))
    traces = patches_of(kinds["trace"], network.frame)

    stretches = cut_stretches(network, seen)
    tunnels = np.fromiter(map(is_tunnel, roads), bool, len(roads))
    stretches = replace(stretches, seen_m=stretches.seen_m * ~tunnels[stretches.road])
    widths = np.fromiter(map(carriageway_width_m, roads), float, len(roads))
    reach_m = np.maximum(widths[stretches.road] / 2 + rule.tolerance_m, 0)
    measures: tuple[Callable[[], Sequence[Floats]], ...] = (
        partial(debris_on_carriageways, stretches, reach_m, damage, seen),
        partial(_rubble_along, stretches, damage, traces),
    )
    debris, rubble = in_threads(call, measures)
    evidence = Evidence(stretches.lengths_m, stretches.seen_m, *debris, *rubble)
    return Survey(roads, stretches, evidence, rule, damage)


def graded_stretches(found: Survey, coverages: list[Feature]) -> list[Feature]:
    """A feature for each stretch of a survey, graded by its rule."""
    evidence, rule = found.evidence, found.rule
    columns = _columns(rule.grades(evidence), rule.confidence(evidence), *evidence[:3])
    features = found.stretches.features(found.roads, columns)
    shifts = shifts_of(found.stretches, coverages)
    for index in np.flatnonzero(shifts.any(axis=1)).tolist():
        features[index]["properties"]["shift_m"] = shifts[index].tolist()
    return features


def _rubble_along(stretches: Stretches, damage: Patches, traces: Patches) -> list[Floats]:
    count, seen = len(stretches.edge), np.flatnonzero(stretches.seen_m > 0)
    # A stretch's very ends lie in the cross street, whose rubble is not its own.
    inset = np.minimum(JUNCTION_M, stretches.lengths_m[seen] / 2)
    step, places, _ = divide(
        stretches.starts[seen] + inset, stretches.ends[seen] - inset, _RUBBLE_STEP_M
    )
    stretch = seen[step]
    steps = np.maximum(np.bincount(stretch, minlength=count), 1)
    on, around = blurred_rubble(
        stretches.network.ruler.points_at(places),
        np.concatenate([damage.shapes, traces.shapes]),
        np.concatenate([damage.confidence, traces.confidence]),
    )
    means = (sum_per(stretch, blur, count) / steps for blur in (on, around))
    return [largest_per(stretch, on, count), *means]


def _whole_features(found: Survey) -> list[Feature]:
    """The paper's rule: a road is damaged if a patch touches its line."""
    road, count, evidence = found.stretches.road, len(found.roads), found.evidence
    lines = found.stretches.lines()
    patch, stretch = shapely.STRtree(lines).query(found.damage.shapes, predicate="intersects")
    seen = evidence.seen_m[stretch] > 0
    patch, stretch = patch[seen], stretch[seen]
    buried = shapely.length(shapely.intersection(lines[stretch], found.damage.shapes[patch]))

    present = np.unique(road)

    def total(values: Any, groups: Indices = road) -> Floats:
        return sum_per(groups, values, count)[present]

    length_m, seen_m = total(evidence.length_m), total(evidence.seen_m)
    damaged_m = total(buried, road[stretch])
    grades = choose_grades(
        blocked=np.isin(present, road[stretch]),
        buried_share=damaged_m / length_m,
        seen_share=seen_m / length_m,
        suspect=total(np.isin(found.rule.grades(evidence), (*BLOCKING, POSSIBLY_DAMAGED))) > 0,
    )
    confidence = largest_per(road, found.rule.confidence(evidence), count)[present]
    geometries = [found.roads[index]["geometry"] for index in present]
    columns = _columns(grades, confidence, length_m, seen_m, damaged_m)
    return graded_features(found.roads, present.tolist(), geometries, columns)


def _columns(grades: Any, confidence: Floats, *lengths: Floats) -> dict[str, list[Any]]:
    length_m, seen_m, damaged_m = (values.round(2).tolist() for values in lengths)
    ranks = confidence.round(5).astype(object)
    ranks[(grades == NOT_ANALYSED) & (np.array(seen_m) == 0)] = None
    return {
        "damage_gra": grades.tolist(),
        "confidence": ranks.tolist(),
        "length_m": length_m,
        "seen_m": seen_m,
        "damaged_m": damaged_m,
    }
