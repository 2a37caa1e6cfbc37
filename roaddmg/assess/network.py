"""Roads cut at their junctions.

A junction is a shared vertex, or a line's end within 3 m of a line on the same level. Lines that
merely cross do not meet: one of them may be a bridge.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from roaddmg.core.features import Feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.road_tags import level_of
from roaddmg.geo.ruler import Ruler
from roaddmg.geo.shapes import LINES, Floats, Indices, Shapes, parts_of, shapes_of

SNAP_M = 3.0
_SAME_VERTEX_M = 0.01


@dataclass(frozen=True)
class Network:
    """Edges from junction to junction, in the order of the roads and along each."""

    frame: MetricFrame
    ruler: Ruler
    road: Indices
    """Each edge's road, as an index."""
    starts: Floats
    ends: Floats
    """Each edge's ends, as places on the ruler."""
    nodes: Indices
    """E × 2: the junction or dead end at each edge's start and end, numbered from 0."""

    @property
    def lengths_m(self) -> Floats:
        return self.ends - self.starts

    def lines(self) -> Shapes:
        """The edges in the metric frame."""
        return self.ruler.cut(self.starts, self.ends)


def build_network(roads: list[Feature], frame: MetricFrame | None = None) -> Network:
    parts, owners = parts_of(shapes_of(roads), LINES)
    frame = frame or MetricFrame.around(parts)
    ruler = Ruler(frame.project(parts))
    if not len(parts):
        return Network(frame, ruler, owners, ruler.starts, ruler.ends, np.empty((0, 2), np.intp))

    vertex_node, marked = _shared_vertices(ruler)
    places, nodes = ruler.vertex_places[marked], vertex_node[marked]
    loose_nodes, landings = _ends_near_lines(ruler, vertex_node, marked, roads, owners)
    places, nodes, links = _land(places, nodes, landings, loose_nodes)

    line = ruler.line_at(places)
    edges = np.flatnonzero(line[1:] == line[:-1])
    pairs = np.column_stack([nodes[edges], nodes[edges + 1]])
    real = places[edges + 1] - places[edges] > 2 * _SAME_VERTEX_M
    merged = groups_of(np.concatenate([links, pairs[~real]]), len(vertex_node))
    numbered = np.unique(merged[pairs[real]], return_inverse=True)[1].reshape(-1, 2)
    edges = edges[real]
    return Network(frame, ruler, owners[line[edges]], places[edges], places[edges + 1], numbered)


def groups_of(links: Indices, count: int) -> Indices:
    """A label from 0 for each of `count` items, the same for those joined by N × 2 `links`."""
    # scipy has this, but importing it adds a quarter of a second to every stage of a pipeline.
    root = np.arange(count)
    while len(links := links[root[links[:, 0]] != root[links[:, 1]]]):
        first, second = root[links].T
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root, higher := root[root]):
            root = higher
    labels: Indices = ((root == np.arange(count)).cumsum() - 1)[root]
    return labels


def _shared_vertices(ruler: Ruler) -> tuple[Indices, Indices]:
    """Each vertex's node, and the vertices that are shared or end a line."""
    cells = np.rint((ruler.vertices - ruler.vertices.min(axis=0)) / _SAME_VERTEX_M).astype(np.int64)
    node = np.unique((cells[:, 0] << 32) + cells[:, 1], return_inverse=True)[1]
    fresh = np.diff(node, prepend=-1) != 0
    fresh[ruler.first_vertex] = True
    marked = fresh & (np.bincount(node[fresh])[node] > 1)
    marked[ruler.first_vertex] = marked[ruler.last_vertex] = True
    return node, np.flatnonzero(marked)


def _ends_near_lines(
    ruler: Ruler, node: Indices, marked: Indices, roads: list[Feature], owners: Indices
) -> tuple[Indices, Floats]:
    """The nodes that end a line close to another, and the nearest place on that other."""
    ends = np.concatenate([ruler.first_vertex, ruler.last_vertex])
    _, distinct, spot = np.unique(node[ends], return_index=True, return_inverse=True)
    points = ruler.vertices[ends[distinct]]
    boxes = shapely.box(*(points - SNAP_M).T, *(points + SNAP_M).T)
    near, line = shapely.STRtree(ruler.lines).query(boxes)

    count = len(ruler.lines)
    loose = node[ends[distinct]][near]
    joined = np.isin(loose * count + line, node[marked] * count + ruler.vertex_line[marked])
    near, line, loose = near[~joined], line[~joined], loose[~joined]
    tips = shapely.points(points[near])
    close = shapely.distance(tips, ruler.lines[line]) <= SNAP_M
    near, line, loose, tips = near[close], line[close], loose[close], tips[close]

    def levels(lines: Indices) -> Any:
        return [level_of(roads[road]) for road in owners[lines].tolist()]

    involved = np.isin(spot, near)
    ending = set(
        zip(spot[involved].tolist(), levels(ruler.vertex_line[ends[involved]]), strict=True)
    )
    level = np.array(
        [pair in ending for pair in zip(near.tolist(), levels(line), strict=True)], bool
    )
    along = shapely.line_locate_point(ruler.lines[line[level]], tips[level])
    return loose[level], ruler.starts[line[level]] + along


def _land(
    places: Floats, nodes: Indices, landings: Floats, loose: Indices
) -> tuple[Floats, Indices, Indices]:
    """Add junctions where loose ends land. Next to a junction they join it, leaving no sliver."""
    order = np.argsort(landings, kind="stable")
    landings, loose = landings[order], loose[order]
    after = np.searchsorted(places, landings).clip(1, len(places) - 1)
    nearest = after - (landings - places[after - 1] <= places[after] - landings)
    joins = np.abs(places[nearest] - landings) <= SNAP_M
    new_places, new_nodes = landings[~joins], loose[~joins]
    leads = np.diff(new_places, prepend=-np.inf) > SNAP_M
    links = np.concatenate(
        [
            np.column_stack([loose[joins], nodes[nearest[joins]]]),
            np.column_stack([new_nodes, new_nodes[leads][leads.cumsum() - 1]]),
        ]
    )
    at = np.searchsorted(places, new_places[leads])
    return np.insert(places, at, new_places[leads]), np.insert(nodes, at, new_nodes[leads]), links
