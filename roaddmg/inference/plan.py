"""Everything that is decided before the first block, the same in every shard."""

import hashlib
import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import orjson
import shapely
from shapely.affinity import translate

from roaddmg import __version__
from roaddmg.core.features import Feature
from roaddmg.core.jobs import digest
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.grid import Grid
from roaddmg.geo.imagery import Image
from roaddmg.geo.shapes import shapes_of
from roaddmg.inference.blocks import HALO, STEP, Block, cut_blocks
from roaddmg.inference.scene import fingerprint, outlines_of
from roaddmg.inference.shift import can_estimate, estimate_shift
from roaddmg.inference.viewing import Source, Viewer, cell_pixels
from roaddmg.models.file import Model

Shift = tuple[float, float]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """With a block's own grid, this fixes the block's result. It is small and can be pickled."""

    run: str
    """A digest of the inputs and settings, not of their paths."""
    grid: Grid
    model: Model
    sources: tuple[Source, ...]
    before: tuple[Source, ...]
    shift_m: Shift
    """That of the image with the most road."""

    @property
    def cells(self) -> Grid:
        return self.grid.coarsened(cell_pixels(self.model.info))


def make_plan(
    images: Sequence[Image],
    before: Sequence[Image],
    roads: list[Feature],
    *,
    crs: str,
    shift_m: Shift | None,
    viewer: Viewer,
    pool: Executor,
) -> tuple[Plan, list[Block]]:
    """The plan and all its blocks. Without `shift_m`, each image's own is estimated."""
    model = viewer.model
    assert model.info.resolution_m
    lines = MetricFrame(crs).project(shapes_of(roads))
    tree = shapely.STRtree(lines)
    extent = shapely.total_bounds(outlines_of(images, crs))
    unshifted = Grid.covering(crs, model.info.resolution_m, extent, STEP)

    def placed(image: Image, otherwise: Shift) -> Source:
        source, found = Source(image, image.placement.outline(crs)), shift_m
        if found is None and can_estimate(viewer):
            found = estimate_shift(source, tree, unshifted, viewer, pool)
        east, north = found or otherwise
        if (east or north) and shift_m is None:
            _log.info("%s: aligned with the road lines by --shift %g,%g", image.name, east, north)
        return Source(image, translate(source.outline, -east, -north), (east, north))

    sources = tuple(placed(image, (0.0, 0.0)) for image in images)
    outlines = np.array([source.outline for source in sources])
    road_counts = np.bincount(tree.query(outlines, "intersects")[0], minlength=1)
    main_shift = sources[road_counts.argmax()].shift_m
    earlier = tuple(placed(image, main_shift) for image in before)

    grid = Grid.covering(crs, unshifted.resolution_m, shapely.total_bounds(outlines), STEP)
    windows = list(cut_blocks(grid, _block_side(model), lines, outlines))
    blocks = [
        Block(number, window, lines[tree.query(window.padded(HALO).box)])
        if "prior" in model.info.inputs
        else Block(number, window)
        for number, window in enumerate(windows)
    ]
    run = digest(
        __version__,
        model.digest(),
        hashlib.sha256(orjson.dumps(roads, option=orjson.OPT_SERIALIZE_NUMPY)).hexdigest(),
        [[(fingerprint(each.image), each.shift_m) for each in date] for date in (sources, earlier)],
        [window.padded(HALO).bounds for window in windows],
    )
    return Plan(run, grid, model, sources, earlier, main_shift), blocks


def _block_side(model: Model) -> int:
    """Larger blocks waste less on halos, but a network of full resolution needs far more memory."""
    return 1024 if model.info.stride >= 4 else 512
