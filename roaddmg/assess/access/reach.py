"""Which roads and places can still be reached, and what to clear first."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import shapely

from roaddmg.assess.access.graph import NOWHERE, graded_network
from roaddmg.assess.access.ranking import (
    RANK_FIELDS,
    RankBy,
    gains_by_part,
    rank_blockages,
)
from roaddmg.assess.access.rim import MAIN, RIM_M, TERTIARY, Rim
from roaddmg.assess.access.routes import (
    BLOCKED,
    CUT_OFF,
    REACHES,
    UNCONNECTED,
    UNKNOWN,
    Routes,
    find_routes,
)
from roaddmg.core.errors import InputError
from roaddmg.core.features import (
    BLOCKING,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
    Feature,
    of_kind,
    users_fields,
)
from roaddmg.geo.frames import describe_extent
from roaddmg.geo.places import list_places
from roaddmg.geo.roads import MARGIN_M
from roaddmg.geo.ruler import largest_per, sum_per
from roaddmg.geo.shapes import Flags, Floats, Indices, shapes_of

log = logging.getLogger(__name__)

SNAP_LIMIT_M = 250.0


class Access(NamedTuple):
    roads: list[Feature]
    places: list[Feature]
    ranking: list[Feature]
    """The pieces of road to clear, in order."""
    totals_m: dict[str, float]
    """Length of road by reach."""


def assess_access(
    features: list[Feature],
    *,
    depots: Sequence[Feature] = (),
    places: Sequence[Feature] = (),
    block: Collection[str] = BLOCKING,
    outlines: Sequence[Any] = (),
    rank_by: RankBy = "road",
    snap_m: float = SNAP_LIMIT_M,
    margin_m: float = MARGIN_M,
) -> Access:
    """Give a stream's roads, and `places`, a `reach` and a `detour_m`, and rank the blockages.

    Without `depots`, help starts where main roads enter the analysed area. `outlines` are lon/lat
    shapely polygons to which the roads were clipped; `margin_m` is how far round the imagery they
    were loaded.
    """
    roads, network, grades = graded_network(features)
    if np.isin(grades, (*BLOCKING, POSSIBLY_DAMAGED)).all():
        log.warning("every road is damaged; if the intact ones were left out, the result is void")
    rim = Rim(network, roads, seen=grades != NOT_ANALYSED)
    coverages = of_kind(features, "coverage")
    exits = rim.exits(outlines, coverages, margin_m)
    points = shapely.point_on_surface(network.frame.project(shapes_of([*depots, *places])))
    graph, stops = rim.graph.with_stops(network, points, snap_m)
    depot_nodes, place_nodes = np.split(stops, [len(depots)])
    sources = _sources(depots, depot_nodes, rim, snap_m) if depots else _entries(rim, exits)
    _name(places, place_nodes == NOWHERE, f"places with no road within {snap_m:g} m")

    blocked = np.isin(grades, list(block))[graph.origins]
    doubtful = np.isin(grades, (NOT_ANALYSED, POSSIBLY_DAMAGED))[graph.origins]
    routes = find_routes(graph, sources, np.flatnonzero(exits), doubtful, blocked)
    stuck = (depot_nodes != NOWHERE) & ~graph.touched_by(~blocked & ~doubtful)[depot_nodes]
    _name(depots, stuck, "depots on blocked or uncertain road, so that nothing is open from them")
    if not outlines and not coverages:
        _mention_clipping(rim, routes)

    edge_reach = np.select(
        [blocked, doubtful],
        [BLOCKED, np.maximum(routes.reach[graph.ends[:, 0]], UNKNOWN)],
        routes.reach[graph.ends[:, 0]],
    )
    marked = _marked_roads(roads, network.road[graph.origins], graph.ends, edge_reach, routes)
    on_the_map = shapely.intersects(rim.hull, points[len(depots) :])
    snapped = place_nodes[place_nodes != NOWHERE]
    gains = gains_by_part(graph, routes, blocked, rim.seen[graph.origins], snapped)
    totals = sum_per(edge_reach, graph.lengths, len(REACHES)).tolist()
    return Access(
        marked,
        _marked_places(places, place_nodes, on_the_map, routes),
        rank_blockages(marked, network, graph, routes, blocked, gains, rank_by),
        dict(zip(REACHES, totals, strict=True)),
    )


def _sources(depots: Sequence[Feature], nodes: Indices, rim: Rim, snap_m: float) -> Indices:
    far = nodes == NOWHERE
    if far.all():
        raise InputError(
            f"{list_places(depots)}: no road lies within {snap_m:g} m; the roads cover "
            f"{describe_extent(rim.frame.unproject(rim.hull))}; give longitude before latitude, "
            "or raise --snap"
        )
    _name(depots, far, f"depots left out, with no road within {snap_m:g} m")
    return np.compress(~far, nodes)


def _entries(rim: Rim, exits: Flags) -> Indices:
    nodes, tier = rim.entries(exits)
    if not len(nodes):
        raise InputError(
            "no road is known to enter the analysed area from outside; "
            "say where help starts with --from LON,LAT or --from FILE"
        )
    kind = {MAIN: "main roads", TERTIARY: "tertiary roads"}.get(tier, "roads of any class")
    points = f"{len(nodes):,} points" if len(nodes) > 1 else "1 point"
    log.info("starting where %s enter the analysed area: %s", kind, points)
    return nodes


def _name(places: Sequence[Feature], chosen: Flags, what: str) -> None:
    if chosen.any():
        log.warning("%s: %s", what, list_places(list(compress(places, chosen))))


def _mention_clipping(rim: Rim, routes: Routes) -> None:
    if (routes.reach[rim.loose_ends[rim.inside_m <= RIM_M]] == CUT_OFF).any():
        log.info(
            "some cut-off roads end at the edge of the map and were taken as dead ends; "
            "if the roads were clipped there, give that outline with --area"
        )


def _marked_roads(
    roads: list[Feature], owners: Indices, ends: Indices, edge_reach: Indices, routes: Routes
) -> list[Feature]:
    reach = largest_per(owners, edge_reach, len(roads)).astype(np.intp)
    reach[np.bincount(owners, minlength=len(roads)) == 0] = UNKNOWN
    detours = routes.detours_m(ends.ravel(), owners.repeat(2), reach)
    marked = []
    for road, fields in zip(roads, _fields(reach, detours), strict=True):
        properties = {**road["properties"], "kind": "road", **fields}
        if road["properties"].get("kind", "road") != "road":
            properties["source_kind"] = road["properties"]["kind"]
        if "clear_rank" in properties:
            properties = {k: value for k, value in properties.items() if k not in RANK_FIELDS}
        marked.append({**road, "properties": properties})
    return marked


def _marked_places(
    places: Sequence[Feature], nodes: Indices, on_the_map: Flags, routes: Routes
) -> list[Feature]:
    near = nodes != NOWHERE
    # A place off the map may well have roads of its own.
    reach = np.select([near, on_the_map], [routes.reach[nodes], UNCONNECTED], UNKNOWN)
    detours = routes.detours_m(nodes[near], np.flatnonzero(near), reach)
    return [
        {**place, "properties": {"kind": "place", **users_fields(place["properties"]), **fields}}
        for place, fields in zip(places, _fields(reach, detours), strict=True)
    ]


def _fields(reach: Indices, detours_m: Floats) -> Iterator[dict[str, Any]]:
    for code, detour in zip(reach.tolist(), detours_m.round(1).tolist(), strict=True):
        yield {"reach": REACHES[code], "detour_m": None if math.isnan(detour) else detour}
