"""How each node of a road graph can be reached, now and before the damage."""

from typing import NamedTuple

import numpy as np

from roaddmg.assess.access.graph import Graph
from roaddmg.geo.shapes import Flags, Floats, Indices

REACHES = ("open", "unknown", "cut off", "unconnected", "blocked")
"""From best to worst."""
OPEN, UNKNOWN, CUT_OFF, UNCONNECTED, BLOCKED = range(len(REACHES))


class Routes(NamedTuple):
    """One value per node in each array. Distances are from the nearest source, or infinite."""

    reach: Indices
    open_m: Floats
    """Over road that was seen to be passable."""
    passable_m: Floats
    """Over any road that isn't blocked."""
    before_m: Floats
    parts: Indices
    """A label shared by the nodes that no blockage separates."""

    def detours_m(self, nodes: Indices, owners: Indices, reach: Indices) -> Floats:
        """For things of known `reach` that own some nodes each: how much farther they now are."""
        now, before = np.full((2, len(reach)), np.inf)
        by_open_road = reach[owners] == OPEN
        np.minimum.at(
            now, owners, np.where(by_open_road, self.open_m[nodes], self.passable_m[nodes])
        )
        np.minimum.at(before, owners, self.before_m[nodes])
        routed = np.isfinite(now) & (reach <= UNKNOWN)
        detours: Floats = np.subtract(now, before, out=np.full(len(reach), np.nan), where=routed)
        return detours


def find_routes(
    graph: Graph, sources: Indices, exits: Indices, doubtful: Flags, blocked: Flags
) -> Routes:
    """`doubtful` and `blocked` are by edge; roads leave the loaded area at the nodes `exits`."""
    every = np.full(len(blocked), True)
    open_m, passable_m, before_m = (
        graph.distances(sources, usable) for usable in (~blocked & ~doubtful, ~blocked, every)
    )
    parts, former_parts = graph.parts(~blocked), graph.parts(every)
    hopes = np.r_[sources, exits]
    cases = {
        BLOCKED: ~graph.touched_by(~blocked),
        OPEN: np.isfinite(open_m),
        UNKNOWN: np.isin(parts, parts[hopes]),
        CUT_OFF: np.isin(former_parts, former_parts[hopes]),
    }
    reach = np.select(list(cases.values()), list(cases), UNCONNECTED)
    return Routes(reach, open_m, passable_m, before_m, parts)
