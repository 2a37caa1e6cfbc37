"""Where roads leave the loaded area, and where main roads enter the analysed one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from roaddmg.assess.access.graph import NOWHERE, Graph
from roaddmg.assess.network import SNAP_M, Network
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.geo.layers import load_layer
from roaddmg.geo.products import analysed_area
from roaddmg.geo.road_tags import any_class
from roaddmg.geo.shapes import POLYGONS, Flags, Indices, shapes_of, united

RIM_M = 25.0
OUTLINE_M = 15.0
"""CEMS clips some roads 10 m inside its area of interest."""

MAIN, TERTIARY, MINOR = range(3)
_TIERS = dict.fromkeys(("motorway", "trunk", "primary", "secondary"), MAIN) | {"tertiary": TERTIARY}


class Rim:
    """The edge of what was loaded. `seen` is by edge of the network."""

    def __init__(self, network: Network, roads: list[Feature], seen: Flags) -> None:
        self.graph = Graph.of(network)
        self.frame, self.seen = network.frame, seen
        self.tiers = np.fromiter(map(_tier, roads), int, len(roads))[network.road]
        self.positions = np.empty((self.graph.size, 2))
        for side, places in enumerate((network.starts, network.ends)):
            self.positions[network.nodes[:, side]] = network.ruler.points_at(places)
        self.hull = shapely.convex_hull(shapely.linestrings(network.ruler.vertices))
        # Duplicated lines share both ends, so neighbours are counted rather than edges.
        pairs = np.unique(np.sort(network.nodes) @ (self.graph.size, 1))
        degrees = np.bincount(np.concatenate(np.divmod(pairs, self.graph.size)))
        self.loose_ends = np.flatnonzero(degrees == 1)
        self._edge = shapely.get_exterior_ring(self.hull) or self.hull
        shapely.prepare(self._edge)
        self._tips = np.asarray(shapely.points(self.positions[self.loose_ends]))
        self.inside_m = np.asarray(shapely.distance(self._tips, self._edge))
        unseen = self.graph.touched_by(~seen)[self.loose_ends]
        parts = self.graph.parts(np.full(len(seen), True))
        if unseen.any() and parts.any():
            outline = _outline_of_parts(network, parts)
            self.inside_m[unseen] = shapely.distance(self._tips[unseen], outline)

    def exits(self, outlines: Sequence[Any], coverages: list[Feature], margin_m: float) -> Flags:
        """The nodes beyond which roads may go on, though none were loaded."""
        analysed = self.graph.touched_by(self.seen)
        from_seen_m = np.zeros(self.graph.size)
        if not analysed.all():
            # Nearly nearest will do, and is many times faster far outside a town.
            tree = KDTree(self.positions[analysed])
            from_seen_m[~analysed] = tree.query(self.positions[~analysed], eps=0.05)[0]
        # Ways are loaded whole, so those that leave end at uneven distances from the hull.
        outermost = self.inside_m <= RIM_M + from_seen_m[self.loose_ends] / 2
        goes_on = self.graph.touched_by(~self.seen | (self.tiers == MAIN))[self.loose_ends]
        exits: Flags = from_seen_m >= margin_m
        exits[~analysed] |= shapely.dwithin(
            self._edge, shapely.points(self.positions[~analysed]), RIM_M
        )
        exits[self.loose_ends] |= (outermost & goes_on) | self._clipped(outlines, coverages)
        return exits

    def entries(self, exits: Flags) -> tuple[Indices, int]:
        """The nodes where the best class of road that does so enters the analysed area."""
        parts = self.graph.parts(~self.seen)
        outside = np.isin(parts, parts[exits])
        analysed = self.graph.touched_by(self.seen)
        for tier in (MAIN, TERTIARY, MINOR):
            chosen = self.tiers <= tier
            arriving = self.graph.touched_by(chosen & ~self.seen) & outside
            nodes = np.flatnonzero(analysed & (arriving | (exits & self.graph.touched_by(chosen))))
            if len(nodes):
                break
        return nodes, tier

    def _clipped(self, outlines: Sequence[Any], coverages: list[Feature]) -> Any:
        """Which loose ends lie on the border of an outline or of the imagery."""
        areas = self.frame.project(np.array([*outlines, *shapes_of(coverages)], dtype=object))
        border = shapely.multilinestrings(
            shapely.get_exterior_ring(shapely.get_parts(united(areas)))
        )
        shapely.prepare(border)
        # A coverage lies off its image's own border by the image's shift.
        shifts = (coverage["properties"].get("shift_m") or (0, 0) for coverage in coverages)
        shift_m = max((math.hypot(*shift) for shift in shifts), default=0)
        return shapely.dwithin(border, self._tips, shift_m + (OUTLINE_M if outlines else SNAP_M))


def read_outlines(sources: Sequence[StrPath], area: StrPath | None = None) -> list[Any]:
    """What the roads were clipped to: the polygons of `area`, and those of any CEMS product."""
    outlines = [shape for shape in map(analysed_area, sources) if shape is not None]
    if area is not None:
        outlines.append(united(load_layer(area, dimension=POLYGONS).shapes))
        if outlines[-1].is_empty:
            raise InputError(f"{area}: holds no polygon; give --area the outline of the roads")
    return outlines


def _outline_of_parts(network: Network, parts: Indices) -> Any:
    """Round each separate network: roads loaded for two towns end between them too."""
    ruler = network.ruler
    part_of_line = np.full(len(ruler.lines), NOWHERE)
    part_of_line[ruler.line_at(network.starts)] = parts[network.nodes[:, 0]]
    part = part_of_line[ruler.vertex_line]
    order = np.argsort(part)[np.count_nonzero(part == NOWHERE) :]
    hulls = shapely.convex_hull(shapely.linestrings(ruler.vertices[order], indices=part[order]))
    # The hull of a straight road has no area.
    areas = shapely.disjoint_subset_union_all(shapely.buffer(hulls, 0.01, quad_segs=1))
    return shapely.multilinestrings(shapely.get_exterior_ring(shapely.get_parts(areas)))


def _tier(road: Feature) -> int:
    return _TIERS.get(any_class(road) or "", MINOR)
