"""The blocks' findings as features, joined by the same code as in `clean`."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from roaddmg.assess.joining import Joined, merge_touching
from roaddmg.assess.patches import Patches
from roaddmg.core.features import Feature, make_feature
from roaddmg.core.jobs import Shard
from roaddmg.core.threads import batches_of
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import DECIMALS, Floats, Shapes, geometries_of
from roaddmg.inference.analysis import Findings
from roaddmg.inference.plan import Plan

_AT_ONCE = 2000
"""Polygons take ten times the memory as features, so only this many are such at a time."""


def stitch(found: Sequence[Findings], plan: Plan, shard: Shard, model: str) -> Iterator[Feature]:
    """Damage, traces, and last the coverage."""
    frame, none = MetricFrame(plan.grid.crs), _patches([])
    damage = merge_touching(_patches([(each.damage, each.peaks) for each in found]))
    for some in _in_parts(damage):
        yield from Joined(frame, [], some, none, []).features()
    traces = merge_touching(_patches([(each.traces, each.levels) for each in found]), by_level=True)
    for some in _in_parts(traces):
        yield from Joined(frame, [], none, some, []).features()

    seen = shapely.union_all(np.concatenate([[None], *(each.seen for each in found)]))
    coverage = make_feature(
        "coverage",
        geometries_of([frame.unproject(shapely.simplify(seen, 0))])[0],
        images=[source.image.name for source in plan.sources],
        model=model,
        run=plan.run,
        shard=str(shard),
        shift_m=list(plan.shift_m),
        thresholds=plan.model.info.thresholds,
        grid={"crs": plan.grid.crs, "cell_m": plan.cells.resolution_m},
    )
    if len(plan.sources) > 1:
        shifts = [list(source.shift_m) for source in plan.sources]
        outlines = frame.unproject([source.outline for source in plan.sources])
        bounds = shapely.bounds(outlines).round(DECIMALS).tolist()
        coverage["properties"] |= {"image_shifts_m": shifts, "image_bounds": bounds}
    yield coverage


def _patches(pieces: list[tuple[Shapes, Floats]]) -> Patches:
    shapes = np.concatenate([np.empty(0, object), *(shapes for shapes, _ in pieces)])
    confidence = np.concatenate([np.empty(0), *(values for _, values in pieces)])
    return Patches(shapes, confidence, [{}] * len(shapes))


def _in_parts(patches: Patches) -> Iterator[Patches]:
    return map(patches.take, batches_of(np.arange(len(patches.shapes)), _AT_ONCE))
