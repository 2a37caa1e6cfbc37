"""Between lon/lat and a plane measured in metres."""

from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from pyproj import Transformer

from roaddmg.core.errors import InputError
from roaddmg.core.threads import batches_of, in_threads
from roaddmg.geo.shapes import Flags, Floats, Shapes

LONLAT = "OGC:CRS84"
MAX_REACH = 20
"""Degrees of longitude; that far from its meridian, UTM overstates lengths by up to 6%."""

_FARTHEST_M = 2e7
_POINTS_AT_ONCE = 100_000


class MetricFrame:
    """A coordinate system to work in. Its methods take one shapely geometry or an array."""

    def __init__(self, crs: Any) -> None:
        self.crs = crs

    @classmethod
    def around(cls, lonlat_shapes: Any) -> "MetricFrame":
        """The UTM zone in the middle of the shapes."""
        boxes = shapely.bounds(lonlat_shapes).reshape(-1, 4)
        corners = boxes[np.isfinite(boxes).all(axis=1)].reshape(-1, 2)
        # Longitudes are averaged as directions, which holds across the antimeridian too.
        longitude = np.angle(np.exp(1j * np.radians(corners[:, 0])).sum(), deg=True)
        if (np.cos(np.radians(corners[:, 0] - longitude)) < np.cos(np.radians(MAX_REACH))).any():
            raise InputError(
                f"the input covers {describe_extent(lonlat_shapes)}, over {MAX_REACH}° from its "
                "middle; remove stray features, or take one region at a time"
            )
        zone = int((longitude + 180) // 6) % 60 + 1
        return cls(f"EPSG:{(32600 if corners[:, 1].sum() >= 0 else 32700) + zone}")

    def project(self, shapes: Any) -> Any:
        return _transformed(shapes, _transformer(LONLAT, self.crs))

    def project_near(self, shapes: Shapes) -> tuple[Shapes, Flags]:
        """Without shapes that lie too far round the Earth for this frame; and which were kept."""
        projected = self.project(shapes)
        near: Flags = np.abs(shapely.bounds(projected)).max(axis=1) < _FARTHEST_M
        return projected[near], near

    def unproject(self, shapes: Any) -> Any:
        return _transformed(shapes, _transformer(self.crs, LONLAT))


def describe_extent(lonlat_shapes: Any) -> str:
    """Where shapes lie, for a message."""
    if not shapely.get_num_coordinates(lonlat_shapes).any():
        return "nothing"
    west, south, east, north = shapely.total_bounds(lonlat_shapes)
    return f"lon {west:.4f} to {east:.4f}, lat {south:.4f} to {north:.4f}"


@lru_cache
def _transformer(source: Any, target: Any) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def _transformed(shapes: Shapes, transformer: Any) -> Any:
    def some(points: Floats) -> Floats:
        return np.column_stack(transformer.transform(*points.T))

    return shapely.transform(
        shapes, lambda points: np.concatenate(in_threads(some, batches_of(points, _POINTS_AT_ONCE)))
    )
