"""What is known about a real scene, and its label planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from rasterio.features import rasterize

from roaddmg.core.features import Feature
from roaddmg.core.samples import UNKNOWN, Mask, Pixels
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.grid import Grid
from roaddmg.geo.prior import draw_prior
from roaddmg.geo.road_tags import carriageway_width_m, is_tunnel
from roaddmg.geo.shapes import POLYGONS, Shapes, shapes_of
from roaddmg.training.veils import visibility

_LINE_ERROR_M = 4.0
_VEIL_EDGE_M = 8.0


@dataclass(frozen=True)
class SceneLabels:
    """Features in lon/lat. Ground is free of debris wherever they don't say otherwise."""

    damage: Sequence[Feature] = ()
    roads: Sequence[Feature] | None = None
    ignore: Sequence[Feature] = ()
    area: Sequence[Feature] | None = None
    """The ground that was labelled, if not all."""
    reviewed: Sequence[Feature] | None = None
    """Stretches that a person graded. With them, nothing else on the ground is labelled."""
    radius_m: float = 6.0
    """Of the debris round a point or a line."""
    fringe_m: float = 6.0
    """The unlabelled band round damage, which rubble may have spilt into."""
    hidden: Sequence[Feature] = ()
    """Cloud, smoke, snow or canopy through which no road could be seen."""


@dataclass
class Stencil:
    """Shapes in a grid's CRS, to be drawn on any window of it."""

    shapes: Shapes

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def on(self, grid: Grid) -> Shapes:
        return np.asarray(self.shapes[np.sort(self._tree.query(grid.box, "intersects"))])

    def draw(self, grid: Grid) -> Mask:
        plane = np.zeros(grid.shape, np.uint8)
        if len(shapes := self.on(grid)):
            rasterize(shapes, out=plane, transform=grid.transform)
        return plane.astype(bool)


class LabelPlanes:
    """Draws a scene's labels in one CRS."""

    def __init__(self, labels: SceneLabels, crs: str) -> None:
        frame = MetricFrame(crs)

        def areas(features: Sequence[Feature]) -> Shapes:
            shapes = shapely.make_valid(frame.project(shapes_of(features)))
            thin = shapely.get_dimensions(shapes) < POLYGONS
            return np.asarray(np.where(thin, shapely.buffer(shapes, labels.radius_m), shapes))

        self._damage = Stencil(areas(labels.damage))
        self._fringe = Stencil(shapely.buffer(self._damage.shapes, labels.fringe_m))
        self._ignore = Stencil(areas(labels.ignore))
        self._hidden = Stencil(areas(labels.hidden))
        self._edge = Stencil(shapely.buffer(self._hidden.shapes, _VEIL_EDGE_M))
        self.area = None if labels.area is None else Stencil(areas(labels.area))
        self._has_roads = labels.roads is not None
        roads = [road for road in labels.roads or () if not is_tunnel(road)]
        self._lines = Stencil(frame.project(shapes_of(roads)))
        self._carriageway = Stencil(carriageways(roads, self._lines.shapes))
        self._verge = Stencil(shapely.buffer(self._carriageway.shapes, _LINE_ERROR_M))

    def draw(self, grid: Grid) -> dict[str, Pixels]:
        debris = np.where(self._fringe.draw(grid), UNKNOWN, 0).astype(np.uint8)
        debris[self._damage.draw(grid)] = 1
        debris[self._ignore.draw(grid)] = UNKNOWN
        if self.area:
            debris[~self.area.draw(grid)] = UNKNOWN
        if not self._has_roads:
            return {"debris": debris}
        road = np.where(self._verge.draw(grid), UNKNOWN, 0).astype(np.uint8)
        road[self._carriageway.draw(grid)] = 1
        return {"debris": debris, "road": road, "prior": draw_prior(self._lines.on(grid), grid)}

    def draw_hidden(self, grid: Grid, image: Pixels, debris: Pixels) -> dict[str, Pixels]:
        """The `hidden` plane, if any of its outlines is near."""
        if not len(self._edge.on(grid)):
            return {}
        hidden = visibility(image, debris)
        hidden[self._edge.draw(grid)] = UNKNOWN
        hidden[self._hidden.draw(grid)] = 1
        return {"hidden": hidden}


def carriageways(roads: Sequence[Feature], lines: Shapes) -> Shapes:
    widths = np.array([carriageway_width_m(road) for road in roads])
    return np.asarray(shapely.buffer(lines, widths / 2, cap_style="flat"))
