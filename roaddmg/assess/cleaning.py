"""Removing the speckle from damage patches."""

import logging
from functools import partial

import numpy as np
import shapely

from roaddmg.assess.joining import join
from roaddmg.core.features import Feature
from roaddmg.core.threads import batches_of, in_threads
from roaddmg.geo.shapes import POLYGONS, Flags, Indices, Shapes, parts_of

log = logging.getLogger(__name__)


def clean(
    features: list[Feature], *, open_m: float = 1.5, min_area_m2: float = 25
) -> list[Feature]:
    """Join the patches, shave off what is narrower than twice `open_m`, and drop small ones."""
    joined = join(features)
    # Unless the caller keeps them, their polygons make room for the result's.
    del features
    damage = joined.damage
    large = np.flatnonzero(_is_large(damage.shapes, min_area_m2))
    opened = in_threads(partial(_opened, radius_m=open_m), batches_of(damage.shapes[large], 100))
    shapes, within = parts_of(np.concatenate(opened), POLYGONS)
    kept = _is_large(shapes, min_area_m2)
    log.debug("%d patches after cleaning, from %d", kept.sum(), len(damage.shapes))
    cleaned = damage.take(large[within[kept]])._replace(shapes=shapes[kept])
    return joined._replace(damage=cleaned).features()


def _is_large(shapes: Shapes, min_area_m2: float) -> Flags:
    return np.asarray(shapely.area(shapes).round(1) >= min_area_m2)


def _opened(shapes: Shapes, radius_m: float) -> Shapes:
    if not radius_m:
        return shapes
    # Square corners keep a patch on its grid, and leave one that is wide enough as it was.
    cores = shapely.buffer(shapes, -radius_m, join_style="mitre")
    opened: Shapes = shapely.buffer(cores, radius_m, join_style="mitre")
    # Only beside a slanted edge can such a corner grow out of its patch.
    slanted = _with_slanted_edges(shapes)
    opened[slanted] = shapely.intersection(shapes[slanted], opened[slanted])
    return opened


def _with_slanted_edges(polygons: Shapes) -> Indices:
    rings, owners = shapely.get_rings(polygons, return_index=True)
    vertices, ring = shapely.get_coordinates(rings, return_index=True)
    slanted = np.diff(vertices, axis=0).all(axis=1) & (np.diff(ring) == 0)
    return np.unique(owners[ring[1:][slanted]])
