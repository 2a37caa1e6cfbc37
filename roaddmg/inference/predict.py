"""From images and roads to a stream: roads, damage and traces, and last the coverage."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath, check_output
from roaddmg.core.jobs import WHOLE, Shard
from roaddmg.core.progress import progress
from roaddmg.geo.imagery import describe_image
from roaddmg.geo.roads import MARGIN_M, read_roads
from roaddmg.inference.blocks import share_of
from roaddmg.inference.engines import local_pool, run_here, run_on_dask, thread_count
from roaddmg.inference.plan import Shift, make_plan
from roaddmg.inference.raster import with_raster
from roaddmg.inference.scene import check_overlaps, common_crs, earlier_images
from roaddmg.inference.stitching import stitch
from roaddmg.inference.viewing import Viewer
from roaddmg.inference.work_dir import prepare_work_dir, resumed
from roaddmg.models.file import load_model
from roaddmg.models.runtime import choose_device

_log = logging.getLogger(__name__)


def predict(
    images: Sequence[StrPath],
    roads: StrPath,
    *,
    layer: str | None = None,
    margin_m: float = MARGIN_M,
    model: StrPath = "roads",
    before: Sequence[StrPath] = (),
    fill: bool = False,
    bands: Sequence[int] | None = None,
    crs: str | None = None,
    shift_m: Shift | None = None,
    raster: Path | None = None,
    shard: Shard = WHOLE,
    scheduler: str | None = None,
    work_dir: Path | None = None,
    device: str = "auto",
    after_block: Callable[[], None] | None = None,
) -> Iterator[Feature]:
    """Check the inputs and plan at once; the blocks run as the result is iterated.

    The arguments are the options of `roaddmg predict`. `after_block` may raise to stop the run.
    """
    if not images:
        raise InputError("no image is named; name at least one")
    if raster:
        check_output(raster, [*images, *before, roads, model])
    if work_dir:
        prepare_work_dir(work_dir)
    # With a cluster, this machine only plans.
    own_device = choose_device("cpu" if scheduler else device)
    viewer, threads = Viewer(load_model(model, "roads"), own_device), thread_count(own_device)

    with local_pool(threads) as pool:
        describe = partial(describe_image, bands=bands, crs=crs)
        after, earlier = (list(pool.map(describe, paths)) for paths in (images, before))
        metric_crs = common_crs(after)
        if not fill:
            check_overlaps(after, metric_crs)
        earlier = earlier_images(earlier, after, metric_crs)
        ground = shapely.union_all([image.footprint for image in after])
        lines = read_roads(roads, near=ground, margin_m=margin_m, layer=layer)
        plan, blocks = make_plan(
            after, earlier, lines, crs=metric_crs, shift_m=shift_m, viewer=viewer, pool=pool
        )
    own = share_of(blocks, shard)
    _log.debug("shard %s has %d of %d blocks, on %s", shard, len(own), len(blocks), own_device)

    if scheduler:
        run = partial(run_on_dask, plan, address=scheduler, device=device)
    else:
        run = partial(run_here, plan, viewer=viewer, threads=threads)
    results = resumed(work_dir, plan, own, run) if work_dir else run(own)
    if raster:
        results = with_raster(results, plan.cells, raster)

    def stream() -> Iterator[Feature]:
        yield from lines
        found = {}
        with closing(results):
            for block, result in progress(results, "block", len(own)):
                found[block.number] = result.findings
                if after_block:
                    after_block()
        if own and not any(len(findings.seen) for findings in found.values()):
            _log.warning("no ground near a road was seen: it is all nodata or hidden")
        in_order = [found[number] for number in sorted(found)]
        yield from stitch(in_order, plan, shard, os.path.basename(model))

    return stream()
