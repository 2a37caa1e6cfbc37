"""Grading roads from street-level frames. Only a drive can clear a road; a photo can flag one."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

import numpy as np
import shapely

from roaddmg.assess.map_matching import REACH_M, match_legs
from roaddmg.assess.network import Network, build_network
from roaddmg.assess.rule import choose_grades
from roaddmg.assess.stretches import Stretches, cut_stretches
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, of_kind
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.road_tags import is_tunnel
from roaddmg.geo.ruler import largest_per
from roaddmg.geo.shapes import Flags, Floats, Indices, Shapes, shapes_of

SHORTEST_LEG_M = 8
"""Over less, a heading is mostly the receiver's noise."""
LONGEST_LEG_M = 75
"""Frames farther apart did not show all the road between them."""
LONGEST_PAUSE_S = 30
THROUGH = 0.9
"""The share of a stretch that the car must have driven to have got through."""

log = logging.getLogger(__name__)


def grade_driven(roads: list[Feature], frames: list[Feature]) -> list[Feature]:
    """The roads as graded stretches, with `driven` true where the car got through."""
    frames = of_kind(frames, "frame")
    spots = shapes_of(frames)
    if shapely.is_missing(spots).all():
        raise InputError("no frame has a position; give `roaddmg patches` a --track")
    network = build_network(roads, MetricFrame.around(spots))
    points = network.frame.project(shapely.centroid(spots))
    xy = np.column_stack([shapely.get_x(points), shapely.get_y(points)])
    verdicts = [frame["properties"].get("damaged") for frame in frames]
    usable, damaged = np.array([v is not None for v in verdicts]), np.array(verdicts, bool)
    open_air = ~np.fromiter(map(is_tunnel, roads), bool, len(roads))[network.road]

    drives = list(_drives(frames, xy))
    legs = np.array([leg for drive in drives for leg in _legs(drive, xy, usable)], int).reshape(
        -1, 3
    )
    leg, starts, ends = match_legs(network, open_air, xy[legs[:, 0]], xy[legs[:, 1]])
    lit = legs[leg, 2] > 0
    stretches = cut_stretches(network, _outline(network, starts[lit], ends[lit]))
    seen_m = _covered_m(stretches, starts[lit], ends[lit])
    driven = _covered_m(stretches, starts, ends) >= THROUGH * stretches.lengths_m

    moving, leg_starts = np.zeros(len(frames), bool), set(legs[:, 0].tolist())
    for drive in drives:
        moving[drive] = drive[0] in leg_starts
    lines = stretches.lines()
    stretch = np.where(
        moving,
        _nearest(points, lines, (seen_m > 0) | driven),
        _nearest(points, lines, open_air[stretches.edge]),
    )
    if not len(leg) and (stretch < 0).all():
        raise InputError(
            f"no frame lies on a road: the frames cover {describe_extent(spots)}, the roads "
            f"{describe_extent(shapes_of(roads))}; check --roads and the track"
        )
    if astray := np.count_nonzero(damaged & (stretch < 0)):
        log.warning("%d frames with damage are not within %d m of a road", astray, REACH_M)

    counted = usable & (stretch >= 0)
    confidences = np.array([frame["properties"].get("confidence") or 0 for frame in frames], float)
    confidence = largest_per(stretch[counted], confidences[counted], len(lines))
    flagged = np.isin(np.arange(len(lines)), stretch[damaged])
    # Where the car drove a part of a stretch, what it saw is no evidence of a blockage.
    photographed = np.isin(np.arange(len(lines)), stretch[damaged & ~moving])
    grades = choose_grades(
        blocked=photographed & ~driven,
        buried_share=np.zeros(len(lines)),
        seen_share=np.where(flagged, 1, seen_m / stretches.lengths_m),
        suspect=flagged,
    )
    columns = {
        "damage_gra": grades.tolist(),
        "confidence": np.where((seen_m > 0) | flagged, confidence, np.array(None)).tolist(),
        "length_m": stretches.lengths_m.round(2).tolist(),
        "seen_m": seen_m.round(2).tolist(),
        "damaged_m": [0.0] * len(lines),
        "driven": driven.tolist(),
    }
    return stretches.features(roads, columns)


def _drives(frames: list[Feature], xy: Floats) -> Iterator[list[int]]:
    """Unbroken runs of video frames with positions. A run goes on from one clip to the next."""
    clips = defaultdict(list)
    for index, frame in enumerate(frames):
        if (time_s := frame["properties"].get("time_s")) is not None:
            clips[str(frame["properties"].get("source"))].append((float(time_s), index))
    timed = []
    for number, clip in enumerate(map(sorted, clips.values())):
        first_s, first = clip[0]
        start = _epoch_s(frames[first])
        # Clips without a UTC time are put far apart, since nothing says that they follow on.
        origin = -1e7 * (number + 1) if start is None else start - first_s
        timed.append([(origin + time_s, index) for time_s, index in clip])
    drive: list[int] = []
    before = -math.inf
    for time, index in (moment for clip in sorted(timed) for moment in clip):
        if drive and not (
            0 <= time - before <= LONGEST_PAUSE_S
            and math.dist(xy[index], xy[drive[-1]]) <= LONGEST_LEG_M
        ):
            yield drive
            drive = []
        drive.append(index)
        before = time
    if drive:
        yield drive


def _epoch_s(frame: Feature) -> float | None:
    try:
        return datetime.fromisoformat(frame["properties"]["time"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return None


def _legs(drive: list[int], xy: Floats, usable: Flags) -> Iterator[tuple[int, int, bool]]:
    """First frame, last frame, and whether a usable frame looked along the way between."""
    corners = [0]
    for step, index in enumerate(drive):
        if math.dist(xy[index], xy[drive[corners[-1]]]) >= SHORTEST_LEG_M:
            corners.append(step)
    if len(corners) > 1:
        corners[-1] = len(drive) - 1
    for first, last in pairwise(corners):
        yield drive[first], drive[last], bool(usable[drive[first:last]].any())


def _merged(starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    starts, ends = np.sort(starts), np.sort(ends)
    first = starts > np.append(-np.inf, ends[:-1])[: len(starts)]
    return starts[first], ends[np.roll(first, -1)]


def _outline(network: Network, starts: Floats, ends: Floats) -> shapely.Geometry:
    """A hairline polygon around spans of the network, at whose ends stretches are cut."""
    lines = network.ruler.cut(*_merged(starts, ends)) if len(starts) else shapes_of([])
    return shapely.union_all(shapely.buffer(lines, 0.01, quad_segs=1))


def _covered_m(stretches: Stretches, starts: Floats, ends: Floats) -> Floats:
    places = np.append(0, np.column_stack(_merged(starts, ends)))
    so_far = np.append(0, (np.diff(places) * (np.arange(len(places) - 1) % 2)).cumsum())
    covered = np.interp(stretches.ends, places, so_far) - np.interp(
        stretches.starts, places, so_far
    )
    return np.where(covered < 0.01, 0, np.minimum(covered, stretches.lengths_m))


def _nearest(points: Shapes, lines: Shapes, allowed: Flags) -> Indices:
    """Each point's nearest allowed line within reach, or -1."""
    nearest = np.full(len(points), -1)
    tree = shapely.STRtree(np.where(allowed, lines, np.array(None)))
    point, line = tree.query_nearest(points, max_distance=REACH_M, all_matches=False)
    nearest[point] = line
    return nearest
