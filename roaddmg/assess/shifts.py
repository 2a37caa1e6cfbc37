"""How far each stretch must move to lie on the imagery that showed it."""

import numpy as np
import shapely

from roaddmg.assess.stretches import Stretches
from roaddmg.core.features import Feature, nested
from roaddmg.geo.shapes import Floats, shapes_of


def shifts_of(stretches: Stretches, coverages: list[Feature]) -> Floats:
    """N × 2, east and north. Where runs or images overlap, the first counts."""
    shifts = np.zeros((len(stretches.edge), 2))
    given = (nested(each, name) for each in coverages for name in ("shift_m", "image_shifts_m"))
    if not any(map(np.any, given)):
        return shifts
    network = stretches.network
    middles = shapely.points(network.ruler.points_at((stretches.starts + stretches.ends) / 2))
    places = shapely.STRtree(network.frame.unproject(middles))
    for coverage, seen in zip(coverages[::-1], shapes_of(coverages)[::-1], strict=True):
        own = np.full_like(shifts, nested(coverage, "shift_m") or 0)
        boxes, moves = (nested(coverage, name) or [] for name in ("image_bounds", "image_shifts_m"))
        for bounds, shift in reversed(list(zip(boxes, moves, strict=False))):
            own[places.query(shapely.box(*bounds))] = shift
        shown = places.query(seen, "intersects") if len(coverages) > 1 else slice(None)
        shifts[shown] = own[shown]
    return shifts
