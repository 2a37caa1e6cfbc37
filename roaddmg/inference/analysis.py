"""One block's result: a pure function of the plan and the block, wherever it runs."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roaddmg.geo.regions import trace_levels
from roaddmg.geo.shapes import Floats, Shapes
from roaddmg.inference.blocks import HALO, STEP, Block, cover
from roaddmg.inference.plan import Plan
from roaddmg.inference.polygons import damage_patches, seen_ground, traces
from roaddmg.inference.viewing import View, Viewer, cell_pixels, threshold

UNSEEN = 255
CERTAIN = 250
"""A block's probabilities are bytes, from 0 to this."""

_MISREGISTRATION_M = 4


class Findings(NamedTuple):
    """Polygons in the plan's CRS, cut at the edges of the block."""

    damage: Shapes
    peaks: Floats
    traces: Shapes
    levels: Floats
    seen: Shapes


class BlockResult(NamedTuple):
    findings: Findings
    probabilities: NDArray[np.uint8]


def analyse_block(plan: Plan, viewer: Viewer, block: Block) -> BlockResult:
    cell, limit = cell_pixels(viewer.info), threshold(viewer.info, "debris")
    cells = block.grid.coarsened(cell)
    around = viewer.view(plan.sources, block.grid.padded(HALO), block.lines)
    view = View(*(_inner(plane, cell) for plane in around))
    if plan.before:
        _discount_old_debris(view, plan, viewer, block)
    damage, weak = damage_patches(view, cells, limit), traces(view, cells, limit)
    findings = Findings(*damage, *weak, seen_ground(view, cells))
    probabilities = np.where(view.seen, np.rint(view.debris * CERTAIN), UNSEEN).astype(np.uint8)
    return BlockResult(findings, probabilities)


def _discount_old_debris(view: View, plan: Plan, viewer: Viewer, block: Block) -> None:
    """Remove what looked like debris before too. Ground not seen then has none, so it stays."""
    cell, limit = cell_pixels(viewer.info), threshold(viewer.info, "debris")
    cells = block.grid.coarsened(cell)
    rows, columns = block.grid.coarsened(STEP).shape
    evidence = view.debris >= min(trace_levels(limit))
    wanted = np.asarray(evidence.reshape(rows, STEP // cell, columns, -1).any(axis=(1, 3)))
    side = 2 * round(_MISREGISTRATION_M / cells.resolution_m) + 1
    tolerance = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    for window in cover(block.grid, wanted):
        earlier = viewer.view(plan.before, window.padded(HALO), block.lines)
        old = _inner(cv2.dilate(earlier.debris, tolerance), cell)
        # Debris now and none before. A harder cut loses more ruins than it removes false alarms.
        view.debris[cells.slices(window.coarsened(cell))] *= 1 - old


def _inner(plane: NDArray[Any], cell: int) -> NDArray[Any]:
    margin = HALO // cell
    return plane[margin:-margin, margin:-margin].copy()
