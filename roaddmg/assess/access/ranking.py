"""Blocked roads ranked by what clearing them would reconnect."""

from typing import Literal

import numpy as np

from roaddmg.assess.access.clearing import clearing_order
from roaddmg.assess.access.graph import Graph
from roaddmg.assess.access.routes import BLOCKED, CUT_OFF, UNKNOWN, Routes
from roaddmg.assess.network import Network
from roaddmg.core.features import Feature
from roaddmg.geo.ruler import sum_per
from roaddmg.geo.shapes import Flags, Floats, Indices, geometries_of

RankBy = Literal["road", "places"]

# The worth of a cut-off metre, a place and a rejoined metre. The lesser two only break ties.
_WORTH = {"road": (1, 1e-5, 1e-11), "places": (1e-8, 1, 1e-14)}

RANK_FIELDS = ("clear_rank", "clear_m", "reconnects_m", "reconnects_places", "rejoins_m")


def gains_by_part(
    graph: Graph, routes: Routes, blocked: Flags, seen: Flags, place_nodes: Indices
) -> Floats:
    """N × 3: the cut-off metres, places and metres to rejoin in each part of the network.

    Analysed road is to rejoin if it has no route from a depot but leads out of the loaded area.
    """
    count = routes.parts.max() + 1
    node = graph.ends[:, 0]
    cut_off = ~blocked & (routes.reach[node] == CUT_OFF)
    adrift = ~blocked & seen & (routes.reach[node] == UNKNOWN)
    stranded = np.isin(routes.reach[place_nodes], (CUT_OFF, BLOCKED))
    return np.column_stack(
        [
            sum_per(routes.parts[node], graph.lengths * cut_off, count),
            sum_per(routes.parts[place_nodes], stranded, count),
            sum_per(routes.parts[node], graph.lengths * adrift, count),
        ]
    )


def rank_blockages(
    roads: list[Feature],
    network: Network,
    graph: Graph,
    routes: Routes,
    blocked: Flags,
    gains: Floats,
    rank_by: RankBy,
) -> list[Feature]:
    """The pieces of road to clear, in order, each with the `RANK_FIELDS` of its step.

    A piece runs from junction to junction. Its road gets the fields of its first piece.
    """
    edges, piece = np.unique(graph.origins[blocked], return_inverse=True)
    owners, lengths = network.road[edges], network.lengths_m[edges]
    share = lengths / sum_per(owners, lengths, len(roads))[owners]
    debris = np.array([_debris_m(roads[owner]) for owner in owners.tolist()]) * share
    costs = np.where(debris > 0, np.minimum(debris, lengths), lengths)
    links = np.c_[piece.repeat(2), routes.parts[graph.ends[blocked]].ravel()]
    steps = clearing_order(
        links, costs, gains @ _WORTH[rank_by], routes.parts[routes.before_m == 0]
    )

    chosen = edges[[piece for step in steps for piece in step.blockages]]
    lines = network.ruler.cut(network.starts[chosen], network.ends[chosen])
    geometries = iter(geometries_of(network.frame.unproject(lines)))
    ranking = []
    for rank, step in enumerate(steps, 1):
        metres, places, rejoined = gains[step.parts].sum(axis=0).round(1).tolist()
        values = rank, round(float(costs[step.blockages].sum()), 1), metres, int(places), rejoined
        fields = dict(zip(RANK_FIELDS, values, strict=True))
        for owner in owners[step.blockages].tolist():
            properties = roads[owner]["properties"]
            if "clear_rank" not in properties:
                properties.update(fields)
            ranking.append(
                {"type": "Feature", "properties": properties | fields, "geometry": next(geometries)}
            )
    return ranking


def _debris_m(road: Feature) -> float:
    """0 where a person or CEMS gave the grade, and so nothing measured the debris."""
    value = road["properties"].get("damaged_m")
    return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0.0
