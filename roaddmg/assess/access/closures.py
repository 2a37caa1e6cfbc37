"""Polygons over blocked roads that leave the other roads alone.

A router closes all of any road, from junction to junction, that a polygon touches.
"""

import logging
from collections.abc import Collection

import numpy as np
import shapely

from roaddmg.assess.access.graph import graded_network
from roaddmg.assess.network import Network
from roaddmg.core.features import BLOCKING, Feature
from roaddmg.geo.places import list_places
from roaddmg.geo.shapes import LINES, POLYGONS, Indices, Shapes, geometries_of, parts_of

log = logging.getLogger(__name__)

WIDTH_M = 6.0

# Tried in turn, for short roads and for those that run close beside another.
_GAPS_M = (5.0, 2.0, 0.5, 0.1)
_SHORTEST_M = 0.2


def close_roads(
    features: list[Feature], *, block: Collection[str] = BLOCKING, width_m: float = WIDTH_M
) -> list[Feature]:
    """A `closure` polygon for each blocked piece of a stream's roads, with its road's fields."""
    roads, network, grades = graded_network(features)
    blocked = np.isin(grades, list(block))
    lines = network.lines()
    passable = shapely.STRtree(lines[~blocked])
    waiting = np.flatnonzero(blocked)
    found = []
    for gap_m in _GAPS_M:
        half_width_m = min(width_m / 2, 2 * gap_m if gap_m < _GAPS_M[0] else np.inf)
        inner = _inner_lines(network, waiting, half_width_m + gap_m)
        pieces, owners = _clear_of(passable, inner, half_width_m + gap_m)
        found.append((_ribbons(pieces, half_width_m), waiting[owners]))
        waiting = np.delete(waiting, owners)
    if len(waiting):
        names = list_places([roads[road] for road in np.unique(network.road[waiting])])
        log.warning(
            "a passable road lies on these blocked ones, and is closed with them: %s", names
        )
        found.append((_ribbons(_inner_lines(network, waiting, _GAPS_M[0]), width_m / 2), waiting))

    polygons, edges = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(edges, kind="stable")
    geometries = geometries_of(network.frame.unproject(polygons[order]))
    return [
        {
            "type": "Feature",
            # GraphHopper makes a variable of the id, so it must be a plain word.
            "id": f"closure{number}",
            "properties": {**roads[road]["properties"], "kind": "closure"},
            "geometry": geometry,
        }
        for number, (road, geometry) in enumerate(
            zip(network.road[edges[order]].tolist(), geometries, strict=True), 1
        )
    ]


def _inner_lines(network: Network, edges: Indices, inset_m: float) -> Shapes:
    """Edges without their ends, where a router's map may have streets that ours lacks."""
    insets = np.minimum(inset_m, network.lengths_m[edges] / 3)
    return network.ruler.cut(network.starts[edges] + insets, network.ends[edges] - insets)


def _clear_of(others: shapely.STRtree, lines: Shapes, distance_m: float) -> tuple[Shapes, Indices]:
    """The pieces of lines that keep their distance from the others, and the line of each."""
    line, other = others.query(lines, predicate="dwithin", distance=distance_m * 0.99)
    crowded, group = np.unique(line, return_inverse=True)
    lines = lines.copy()
    if len(crowded):
        neighbours = shapely.multilinestrings(others.geometries[other], indices=group)
        lines[crowded] = shapely.difference(lines[crowded], shapely.buffer(neighbours, distance_m))
    pieces, owners = parts_of(lines, LINES)
    kept = shapely.length(pieces) >= _SHORTEST_M
    return pieces[kept], owners[kept]


def _ribbons(lines: Shapes, half_width_m: float) -> Shapes:
    """One polygon without holes along each line, of as few vertices as will still cover it."""
    simple = shapely.simplify(lines, half_width_m / 4)
    ribbons = shapely.buffer(simple, half_width_m * 0.999, cap_style="flat", join_style="bevel")
    plain = (shapely.get_num_geometries(ribbons) == 1) & (
        shapely.get_num_interior_rings(ribbons) == 0
    )
    # Valhalla would fill the hole of a loop. A spot on the road stops a router just as well.
    middles = shapely.line_interpolate_point(lines[~plain], 0.5, normalized=True)
    ribbons[~plain] = shapely.buffer(middles, half_width_m, quad_segs=1)
    return parts_of(ribbons, POLYGONS)[0]
