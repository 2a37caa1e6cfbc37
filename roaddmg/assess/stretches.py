"""Roads cut into the stretches that get a grade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from roaddmg.assess.network import Network
from roaddmg.core.features import Feature, users_fields
from roaddmg.geo.ruler import Ruler, divide
from roaddmg.geo.shapes import Flags, Floats, Indices, Shapes, geometries_of

LONGEST_M = 200.0
SLIVER_M = 10.0
"""A road is not cut for a shorter gap in the coverage, nor for a shorter glimpse."""


@dataclass(frozen=True)
class Stretches:
    network: Network
    edge: Indices
    starts: Floats
    ends: Floats
    """Places on the network's ruler."""
    seen_m: Floats

    @property
    def road(self) -> Indices:
        return self.network.road[self.edge]

    @property
    def lengths_m(self) -> Floats:
        return self.ends - self.starts

    def lines(self) -> Shapes:
        """The stretches in the network's metric frame."""
        return self.network.ruler.cut(self.starts, self.ends)

    def features(self, roads: list[Feature], columns: Mapping[str, Sequence[Any]]) -> list[Feature]:
        """The stretches as roads, with `columns` and the fields of the roads they were cut from."""
        geometries = geometries_of(self.network.frame.unproject(self.lines()))
        return graded_features(roads, self.road.tolist(), geometries, columns)


def cut_stretches(network: Network, seen: Any = None) -> Stretches:
    """Cut edges where they enter or leave `seen`, a metric polygon, and into even lengths."""
    crossings = _crossings(network.ruler, seen)
    places = np.unique(np.concatenate([network.starts, network.ends, crossings]))
    middles = (places[:-1] + places[1:]) / 2
    visible = shapely.contains_xy(seen, *network.ruler.points_at(middles).T)
    seen_so_far = np.append(0, (np.diff(places) * visible).cumsum())

    edge = np.searchsorted(network.starts, middles) - 1
    on_edge = middles < network.ends[edge]
    runs = _runs(edge[on_edge], places[:-1][on_edge], places[1:][on_edge], visible[on_edge])
    for state in (False, True):
        edge, starts, ends, visible = runs
        sliver = (visible == state) & (ends - starts < SLIVER_M)
        runs = _runs(edge, starts, ends, visible ^ sliver)
    edge, starts, ends, _ = runs

    run, middles, lengths = divide(starts, ends, LONGEST_M)
    starts, ends = middles - lengths / 2, middles + lengths / 2
    seen_m = lengths
    if len(run):
        seen_m = np.interp(ends, places, seen_so_far) - np.interp(starts, places, seen_so_far)
    return Stretches(network, edge[run], starts, ends, seen_m.clip(0, lengths))


def graded_features(
    roads: list[Feature],
    sources: Sequence[int],
    geometries: Sequence[Any],
    columns: Mapping[str, Sequence[Any]],
) -> list[Feature]:
    """A feature per geometry: `columns`, then the id and the fields of its road in `sources`."""
    names = ("kind", *columns)
    rows = zip(["road"] * len(sources), *columns.values(), strict=True)
    features, previous, inherited = [], -1, {}
    for source, geometry, row in zip(sources, geometries, rows, strict=True):
        if source != previous:
            previous, inherited = source, _inherited(roads[source], source)
        properties = dict(zip(names, row, strict=True), **inherited)
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return features


def _inherited(road: Feature, number: int) -> dict[str, Any]:
    fields = dict(road["properties"])
    source_id = fields.pop("source_id", None) if fields.get("kind") == "road" else None
    return {
        "source_id": road.get("id", number) if source_id is None else source_id,
        **users_fields(fields),
    }


def _runs(
    edge: Indices, starts: Floats, ends: Floats, visible: Flags
) -> tuple[Indices, Floats, Floats, Flags]:
    """Merge neighbouring spans of one edge that are equally visible."""
    first = np.diff(2 * edge + visible, prepend=-1) != 0
    return edge[first], starts[first], ends[np.roll(first, -1)], visible[first]


def _crossings(ruler: Ruler, seen: Any) -> Floats:
    """Where lines cross a polygon's outline. Segment by segment, a ragged outline stays cheap."""
    if seen is None:
        return np.empty(0)
    shapely.prepare(seen)
    outline = Ruler(shapely.get_rings(shapely.get_parts(seen)))
    sides = outline.segment_ends(outline.segments())
    tree = outline.index(outline.segments())
    segments = ruler.segments(np.unique(tree.query(ruler.lines)[0]))
    ends = ruler.segment_ends(segments)
    segment, side = tree.query(shapely.linestrings(ends))

    a, b = ends[segment], sides[side]
    along, across, apart = a[:, 1] - a[:, 0], b[:, 1] - b[:, 0], b[:, 0] - a[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = _cross(apart, across) / _cross(along, across)
        side_share = _cross(apart, along) / _cross(along, across)
    meets = (np.abs(share - 0.5) <= 0.5 + 1e-9) & (np.abs(side_share - 0.5) <= 0.5 + 1e-9)
    offsets = share[meets].clip(0, 1) * np.hypot(*along[meets].T)
    places: Floats = ruler.vertex_places[segments[segment[meets]]] + offsets
    return places


def _cross(first: Floats, second: Floats) -> Floats:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]
