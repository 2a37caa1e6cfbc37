"""Which parts of a road network a drive followed."""

import numpy as np
import shapely

from roaddmg.assess.network import Network
from roaddmg.geo.ruler import divide, unit_vectors
from roaddmg.geo.shapes import Flags, Floats, Indices

REACH_M = 20
MAX_TURN_DEGREES = 35
STEP_M = 4
SLACK_M = 5
"""Counted as driven on either side of a step: a track cuts corners."""
JUMP_COST_M = 100
"""Against the distances of the steps, the cost of moving to a road that doesn't join this one."""


def match_legs(
    network: Network, allowed: Flags, origins: Floats, targets: Floats
) -> tuple[Indices, Floats, Floats]:
    """Spans of the network's ruler that straight legs, in order, ran along: leg, start and end."""
    directions = unit_vectors(targets - origins)
    leg, along, _ = divide(np.zeros(len(origins)), np.hypot(*(targets - origins).T), STEP_M)
    xy = origins[leg] + directions[leg] * along[:, None]
    points, lines = np.asarray(shapely.points(xy)), network.lines()
    lines[~allowed] = None
    step, edge = shapely.STRtree(lines).query(points, "dwithin", REACH_M)

    places = network.starts[edge] + shapely.line_locate_point(lines[edge], points[step])
    heading = np.abs((network.ruler.directions_at(places) * directions[leg[step]]).sum(1))
    offsets = network.ruler.points_at(places) - xy[step]
    # Before a road begins, or past its end, the car is near it but not on it.
    abreast = np.abs((offsets * network.ruler.directions_at(places)).sum(1)) <= STEP_M
    fits = np.flatnonzero(abreast & (heading >= np.cos(np.radians(MAX_TURN_DEGREES))))
    chosen = fits[_likeliest(step[fits], network.nodes[edge[fits]], np.hypot(*offsets[fits].T))]
    edge, places = edge[chosen], places[chosen]
    return (
        leg[step[chosen]],
        np.maximum(places - SLACK_M, network.starts[edge]),
        np.minimum(places + SLACK_M, network.ends[edge]),
    )


def _likeliest(step: Indices, nodes: Indices, distances: Floats) -> Indices:
    """One candidate per step, by Viterbi's method, so that noise doesn't hop between roads."""
    ends, costs = [frozenset(pair) for pair in nodes.tolist()], distances.tolist()
    came_from = [-1] * len(step)
    previous: list[int] = []
    for group in np.split(np.arange(len(step)), np.flatnonzero(np.diff(step)) + 1):
        for here in group.tolist() if previous else ():
            cost, came_from[here] = min(
                (costs[there] + _move_cost(ends[there], ends[here]), there) for there in previous
            )
            costs[here] += cost
        previous = group.tolist()
    path = [min(previous, key=costs.__getitem__, default=-1)]
    while path[-1] >= 0:
        path.append(came_from[path[-1]])
    return np.array(path[-2::-1], np.intp)


def _move_cost(here: frozenset[int], there: frozenset[int]) -> float:
    return 0 if here == there else JUMP_COST_M / 10 if here & there else JUMP_COST_M
