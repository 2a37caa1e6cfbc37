"""A block's view as the stream's three kinds of polygon."""

import cv2
import numpy as np
import shapely

from roaddmg.geo.grid import Grid
from roaddmg.geo.regions import patches_with_peaks, regions, trace_levels
from roaddmg.geo.shapes import Flags, Floats, Shapes
from roaddmg.inference.viewing import COARSE, View, mostly, resized

_MIN_TRACE_CELLS = 3


def damage_patches(view: View, cells: Grid, threshold: float) -> tuple[Shapes, Floats]:
    """The patches of debris, and the peak probability in each."""
    return patches_with_peaks(view.seen & (view.debris >= threshold), view.debris, cells.transform)


def traces(view: View, cells: Grid, threshold: float) -> tuple[Shapes, Floats]:
    """The coarse regions at or above each level of weak evidence, and their levels."""
    coarse = cells.coarsened(COARSE)
    evidence = resized(view.debris, coarse.shape) * mostly(view.seen, coarse.shape)
    levels = trace_levels(threshold)
    found = [regions(_without_specks(evidence >= level), coarse.transform) for level in levels]
    shapes = _without_stairs(np.concatenate(found), coarse)
    return shapes, np.repeat(levels, [len(areas) for areas in found])


def seen_ground(view: View, cells: Grid) -> Shapes:
    if view.seen.all():
        return np.array([cells.box])
    return regions(view.seen, cells.transform)


def _without_specks(mask: Flags) -> Flags:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    kept = stats[:, cv2.CC_STAT_AREA] >= _MIN_TRACE_CELLS
    # What touches the edge may go on in the next block.
    kept[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    result: Flags = kept[np.asarray(labels, np.int32)] & mask
    return result


def _without_stairs(shapes: Shapes, grid: Grid) -> Shapes:
    """Keep about a third of the vertices, and those on the edge, where the next block joins."""
    low, high = np.reshape(grid.bounds, (2, 2))
    pull = 100 * grid.resolution_m
    # A vertex that sticks far out survives simplifying.
    pinned = shapely.transform(shapes, lambda xy: xy + pull * (xy >= high) - pull * (xy <= low))
    simple = shapely.simplify(pinned, 0.95 * grid.resolution_m)
    restored = shapely.transform(simple, lambda xy: xy.clip(low, high))
    return np.where(shapely.is_valid(restored), restored, shapes)
