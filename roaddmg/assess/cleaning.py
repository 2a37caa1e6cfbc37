"""Removing the speckle from damage patches."""

import logging

import numpy as np
import shapely

from roaddmg.assess.joining import join
from roaddmg.assess.patches import Patches
from roaddmg.core.features import Feature
from roaddmg.geo.shapes import POLYGONS, Shapes, parts_of

log = logging.getLogger(__name__)


def clean(
    features: list[Feature], *, open_m: float = 1.5, min_area_m2: float = 25
) -> list[Feature]:
    """Join the patches, shave off what is narrower than twice `open_m`, and drop small ones."""
    joined = join(features)
    damage = joined.damage
    large = np.flatnonzero(_is_large(damage.shapes, min_area_m2))
    shapes, within = parts_of(_opened(damage.shapes[large], open_m), POLYGONS)
    kept = _is_large(shapes, min_area_m2)
    origin = large[within[kept]]
    log.debug("%d patches after cleaning, from %d", kept.sum(), len(damage.shapes))
    cleaned = Patches(shapes[kept], damage.confidence[origin], [damage.sources[i] for i in origin])
    return joined._replace(damage=cleaned).features()


def _is_large(shapes: Shapes, min_area_m2: float) -> np.ndarray:
    return np.asarray(shapely.area(shapes).round(1) >= min_area_m2)


def _opened(shapes: Shapes, radius_m: float) -> Shapes:
    if not radius_m:
        return shapes
    # Square corners keep a patch on its grid, and leave one that is wide enough as it was.
    cores = shapely.buffer(shapes, -radius_m, join_style="mitre")
    regrown = shapely.buffer(cores, radius_m, join_style="mitre")
    opened: Shapes = shapely.intersection(shapes, regrown)
    return opened
