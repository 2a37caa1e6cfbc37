"""The imagery under a page's map."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import shapely

from roaddmg.core.errors import InputError
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.imagery import Image
from roaddmg.geo.shapes import Shapes
from roaddmg.review.document import Page
from roaddmg.review.imagery import Imagery, fit_imagery
from roaddmg.review.items import MAP_UNITS_PER_M
from roaddmg.review.sheets import TILE, Flagged, Mosaic, Sheet

_MARGIN_M = 200
_HARD_QUALITY = 30


def mosaics_under(
    shapes: Shapes, frame: MetricFrame, after: Sequence[Image], before: Sequence[Image]
) -> dict[str, Mosaic]:
    """The imagery around `shapes`, which are in `frame`, by its label on the page."""
    mosaics = {}
    area = shapely.box(*shapely.total_bounds(shapes) + np.array([-1, -1, 1, 1]) * _MARGIN_M)
    for label, images in (("After", after), ("Before", before)):
        if not images:
            break
        mosaics[label] = Mosaic(images, frame.crs, area)
        area = mosaics[label].ground
        if not area.area or not shapely.intersects(area, shapes).any():
            raise InputError(
                f"{images[0].name}: shows none of what is to be reviewed, which lies at "
                f"{describe_extent(frame.unproject(shapes))}; the imagery covers "
                f"{describe_extent([image.footprint for image in images])}; check the place"
            )
    return mosaics


def add_imagery(page: Page, mosaics: dict[str, Mosaic], flagged: Shapes, room: int) -> bool:
    """Returns whether any fitted into `room` bytes."""
    with ExitStack() as stack:
        opened = [stack.enter_context(mosaic) for mosaic in mosaics.values()]
        imagery = fit_imagery(opened, Flagged(flagged), room)
    if not imagery:
        return False
    page.content["imagery"] = {
        label: [_placed(sheet, page) for sheet in sheets]
        for label, sheets in zip(mosaics, imagery.sheets, strict=True)
    }
    if losses := _losses(imagery, opened[0].resolution_m, any_flagged=len(flagged) > 0):
        page.note(f"to keep the page small, {losses}", "--max-size allows more")
    return True


def _placed(sheet: Sheet, page: Page) -> dict[str, Any]:
    first = len(page.pictures)
    page.pictures += sheet.tiles.values()
    return {
        "origin": (sheet.grid.left * MAP_UNITS_PER_M, -sheet.grid.top * MAP_UNITS_PER_M),
        "pixel": sheet.grid.resolution_m * MAP_UNITS_PER_M,
        "side": TILE,
        "tiles": {f"{x},{y}": first + n for n, (x, y) in enumerate(sheet.tiles)},
    }


def _losses(imagery: Imagery, finest_m: float, *, any_flagged: bool) -> str | None:
    detail = imagery.detail
    everywhere = math.isinf(detail.reach_m)
    if everywhere and detail.resolution_m == finest_m:
        return None
    if everywhere or not any_flagged:
        return f"the {finest_m:g} m imagery is shown at {imagery.backdrop_m:g} m"
    sharpness = f"{detail.resolution_m:g} m"
    if detail.resolution_m == finest_m:
        sharpness = "full resolution"
    return (
        f"the {finest_m:g} m imagery is shown at {sharpness} within {detail.reach_m:g} m of "
        f"flagged roads{', heavily compressed,' if detail.quality < _HARD_QUALITY else ''} "
        f"and at {imagery.backdrop_m:g} m elsewhere"
    )
