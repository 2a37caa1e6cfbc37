"""A road network as an undirected graph, searched with scipy."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from roaddmg.assess.grading import graded_roads
from roaddmg.assess.network import SNAP_M, Network, build_network, groups_of
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.geo.cems import is_railway_or_runway
from roaddmg.geo.shapes import Flags, Floats, Indices, Shapes

NOWHERE = -1


@dataclass(frozen=True)
class Graph:
    """Edges between numbered nodes."""

    ends: Indices
    """Two nodes for each edge."""
    lengths: Floats
    origins: Indices
    """For each edge, the edge that it was a part of before any stops were added."""
    size: int

    @classmethod
    def of(cls, network: Network) -> "Graph":
        edges = np.arange(len(network.nodes))
        return cls(network.nodes, network.lengths_m, edges, int(network.nodes.max()) + 1)

    def distances(self, sources: Indices, usable: Flags) -> Floats:
        """From the nearest source to each node over the usable edges; infinite without a route."""
        starts, ends = self.ends[usable].T
        matrix = sparse_graph(starts, ends, self.lengths[usable], self.size)
        found: Floats = csgraph.dijkstra(matrix, directed=False, indices=sources, min_only=True)
        return found

    def parts(self, usable: Flags) -> Indices:
        """A label for each node, shared by those that the usable edges connect."""
        return groups_of(self.ends[usable], self.size)

    def touched_by(self, edges: Flags) -> Flags:
        return np.bincount(self.ends[edges].ravel(), minlength=self.size) > 0

    def with_stops(
        self, network: Network, points: Shapes, snap_m: float
    ) -> tuple["Graph", Indices]:
        """Give each point a node on the nearest edge, or NOWHERE if that is past `snap_m`."""
        nodes = np.full(len(points), NOWHERE)
        if not len(points):
            return self, nodes
        lines = network.lines()
        near, edges = shapely.STRtree(lines).query_nearest(points, snap_m, all_matches=False)
        along = shapely.line_locate_point(lines[edges], points[near])
        left = self.lengths[edges] - along
        nodes[near] = self.ends[edges, (left < along).astype(int)]
        between = np.minimum(along, left) > SNAP_M
        cuts, cut_of = np.unique(np.c_[edges, along][between], axis=0, return_inverse=True)
        nodes[near[between]] = self.size + cut_of.ravel()
        return self._cut(cuts[:, 0].astype(int), cuts[:, 1]), nodes

    def _cut(self, edges: Indices, along: Floats) -> "Graph":
        whole = np.arange(len(self.ends))
        edge = np.r_[whole, edges, whole]
        offset = np.r_[np.zeros(len(whole)), along, self.lengths]
        node = np.r_[self.ends[:, 0], self.size + np.arange(len(edges)), self.ends[:, 1]]
        order = np.lexsort((offset, edge))
        pairs = np.c_[order[:-1], order[1:]][np.diff(edge[order]) == 0]
        lengths = np.diff(offset[pairs]).ravel()
        return Graph(node[pairs], lengths, edge[pairs[:, 0]], self.size + len(edges))


def graded_network(features: list[Feature]) -> tuple[list[Feature], Network, NDArray[np.str_]]:
    """A stream's graded roads, less railways and runways; their network; each edge's grade."""
    roads = [road for road in graded_roads(features) if not is_railway_or_runway(road)]
    network = build_network(roads)
    if not len(network.road):
        raise InputError(
            "the input has no roads; use the output of `roaddmg predict` or a grading product"
        )
    grades = np.array([road["properties"]["damage_gra"] for road in roads])
    return roads, network, grades[network.road]


def sparse_graph(starts: Indices, ends: Indices, weights: Floats, size: int) -> csr_array:
    """Of parallel edges the lightest is kept, since scipy would add them up."""
    order = np.argsort(weights, kind="stable")
    _, first = np.unique(starts[order] * size + ends[order], return_index=True)
    kept = order[first]
    return csr_array((weights[kept], (starts[kept], ends[kept])), shape=(size, size))
