"""One patch from the pieces that blocks, shards and runs cut it into."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from roaddmg.assess.network import groups_of
from roaddmg.assess.patches import Patches, patches_of, polygons_of
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, by_kind
from roaddmg.core.jobs import WHOLE
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import POLYGONS, Indices, Shapes, geometries_of, parts_of, shapes_of

_PIECES = ("damage", "trace", "coverage")


class Joined(NamedTuple):
    """A stream with its polygons joined, ready to be changed or written."""

    frame: MetricFrame
    others: list[Feature]
    damage: Patches
    traces: Patches
    coverages: list[Feature]

    def features(self) -> list[Feature]:
        """Roads first and coverage last; patches from west to east, whatever order they came in."""
        damage = _features("damage", self.damage, self.frame)
        traces = _features("trace", self.traces, self.frame)
        traces.sort(key=lambda trace: trace["properties"]["confidence"])
        return [*self.others, *damage, *traces, *self.coverages]


def join(features: list[Feature]) -> Joined:
    """Merge patches that touch, traces of one level that touch, and the coverage of each run.

    On a run's grid this is exact: the result doesn't depend on how the ground was cut up.
    """
    kinds = by_kind(features)
    damage, traces, coverages = (kinds.pop(kind, []) for kind in _PIECES)
    frame, cell_m = _grid_of(coverages, damage + traces)
    return Joined(
        frame,
        [feature for kind in kinds.values() for feature in kind],
        merge_touching(patches_of(damage, frame, cell_m)),
        merge_touching(patches_of(traces, frame, cell_m), by_level=True),
        _joined_coverages(coverages),
    )


def merge_touching(pieces: Patches, *, by_level: bool = False) -> Patches:
    """Each merged patch has the confidence and the properties of its most confident piece."""
    links = shapely.STRtree(pieces.shapes).query(pieces.shapes).T
    links = links[links[:, 0] < links[:, 1]]
    if by_level:
        links = links[np.equal(*pieces.confidence[links].T)]
    shapes, leaders = _unions(
        pieces, groups_of(_touching(pieces.shapes, links), len(pieces.shapes))
    )
    return pieces.take(leaders)._replace(shapes=shapes)


def _touching(shapes: Shapes, links: Indices) -> Indices:
    # Preparing the larger of each pair keeps a huge patch from being walked once per neighbour.
    sizes = shapely.get_num_coordinates(shapes)
    links = np.where(np.less(*sizes[links].T)[:, None], links[:, ::-1], links)
    shapely.prepare(shapes[links[:, 0]])
    touching: Indices = links[shapely.intersects(*shapes[links].T)]
    shapely.destroy_prepared(shapes)
    return touching


def _unions(pieces: Patches, groups: Indices) -> tuple[Shapes, Indices]:
    """The polygons that each group unites into, and the most confident piece within each."""
    alone = np.bincount(groups)[groups] == 1
    grouped = np.flatnonzero(~alone)
    grouped = grouped[np.lexsort((-pieces.confidence[grouped], groups[grouped]))]
    members = np.split(grouped, np.flatnonzero(np.diff(groups[grouped])) + 1)
    unions = np.array([shapely.union_all(pieces.shapes[group]) for group in members], dtype=object)
    # Pieces that meet only at a corner stay separate polygons, each with a peak of its own.
    parts, part_group = parts_of(unions, POLYGONS)
    part, piece = shapely.STRtree(shapely.point_on_surface(pieces.shapes[grouped])).query(
        parts, predicate="intersects"
    )
    leaders = np.array([members[group][0] for group in part_group], dtype=np.intp)
    own = groups[grouped[piece]] == groups[leaders[part]]
    best = np.full(len(parts), len(grouped))
    np.minimum.at(best, part[own], piece[own])
    found = best < len(grouped)
    leaders[found] = grouped[best[found]]
    return np.concatenate([pieces.shapes[alone], parts]), np.append(np.flatnonzero(alone), leaders)


def _canonical(shapes: Any) -> Any:
    """Without the vertices that cutting left on straight edges, and starting at a fixed corner."""
    return shapely.normalize(
        shapely.simplify(shapely.normalize(shapes), 0, preserve_topology=False)
    )


def _features(kind: str, patches: Patches, frame: MetricFrame) -> list[Feature]:
    shapes = _canonical(patches.shapes)
    areas = shapely.area(shapes).round(1)
    order = np.lexsort((areas, *shapely.bounds(shapes).T[::-1]))
    features = []
    geometries = geometries_of(frame.unproject(shapes[order]))
    for index, geometry in zip(order.tolist(), geometries, strict=True):
        ours = {"kind": kind, "confidence": float(patches.confidence[index])}
        if kind == "damage":
            ours["area_m2"] = float(areas[index])
        properties = {**ours, **patches.properties[index], **ours}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return features


def _joined_coverages(coverages: list[Feature]) -> list[Feature]:
    runs = defaultdict(list)
    for number, coverage in enumerate(coverages):
        runs[coverage["properties"].get("run") or number].append(coverage)
    return [_joined_coverage(shards) for shards in runs.values()]


def _joined_coverage(shards: list[Feature]) -> Feature:
    frame, cell_m = _grid_of(shards, [])
    seen = shapely.union_all(polygons_of(shards, frame, cell_m)[0])
    properties = dict(shards[0]["properties"])
    if "shard" in properties:
        properties["shard"] = str(WHOLE)
    (geometry,) = geometries_of([frame.unproject(_canonical(seen))])
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _grid_of(coverages: list[Feature], patches: list[Feature]) -> tuple[MetricFrame, float]:
    """The frame and cell that all the runs share; failing that, a frame with no cell."""
    grids = [grid for coverage in coverages if (grid := coverage["properties"].get("grid"))]
    if not grids or any(grid != grids[0] for grid in grids):
        return MetricFrame.around(shapes_of(coverages + patches)), 0
    try:
        crs, cell_m = CRS(grids[0]["crs"]), float(grids[0]["cell_m"])
        if crs.is_projected and 0 < cell_m < 1000:
            return MetricFrame(crs), cell_m
    except (CRSError, LookupError, TypeError, ValueError):
        pass
    raise InputError(f"a coverage has the invalid grid {grids[0]!r:.60}; remove that property")
