"""Intact scenes to damage, cut from georeferenced images along a map's roads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import pairwise, product

import numpy as np
import shapely
from rasterio.features import rasterize

from roaddmg.core.errors import InputError
from roaddmg.core.features import make_feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import digest
from roaddmg.core.sample_folder import Job
from roaddmg.core.samples import UNKNOWN
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.grid import Grid
from roaddmg.geo.imagery import Image, describe_image
from roaddmg.geo.prior import draw_prior
from roaddmg.geo.resampling import read_image
from roaddmg.geo.road_tags import carriageway_width_m, is_tunnel
from roaddmg.geo.roads import read_roads
from roaddmg.geo.shapes import Floats, Shapes, geometries_of, shapes_of
from roaddmg.synthesis.scenes import Scene, SceneJob, find_images

_LARGEST_PX = 1024


def mapped_scenes(
    sources: Sequence[StrPath],
    roads: StrPath,
    resolution_m: float,
    *,
    bands: Sequence[int] | None = None,
    crs: str | None = None,
    layer: str | None = None,
) -> list[SceneJob]:
    """One scene for each piece of each image that a road crosses."""
    paths = find_images(sources)
    images = {name: describe_image(path, bands=bands, crs=crs) for name, path in paths.items()}
    area = shapely.union_all([image.footprint for image in images.values()])
    features = read_roads(roads, near=area, margin_m=50, layer=layer)
    features = [feature for feature in features if not is_tunnel(feature)]
    lonlat_lines = shapes_of(features)
    widths_m = np.array([carriageway_width_m(feature) for feature in features])
    jobs: list[SceneJob] = []
    for source, image in images.items():
        whole = image.grid(resolution_m)
        lines = MetricFrame(whole.crs).project(lonlat_lines)
        tree = shapely.STRtree(lines)
        if not shapely.intersects(lonlat_lines, image.footprint).any():
            raise InputError(
                f"{image.path}: no road of {roads} lies on it (image: "
                f"{describe_extent(image.footprint)}; roads: {describe_extent(lonlat_lines)}); "
                "check the pair, or leave this image out"
            )
        for place, grid in _pieces(whole):
            near = np.sort(tree.query(grid.box, "dwithin", widths_m.max() / 2))
            drawn = shapely.to_wkb(lines[near], hex=True).tolist(), widths_m[near].tolist()
            stamp = digest(image.sample_digest, asdict(grid), drawn)
            name = f"{source}-{place}"
            read = partial(_scene, name, source, image, grid, lines[near], widths_m[near])
            jobs += [Job(name, source, stamp, read)] if len(near) else []
    return jobs


def _pieces(grid: Grid) -> Iterator[tuple[str, Grid]]:
    """Equal pieces that cover `grid` and don't overlap."""
    rows, columns = (
        enumerate(pairwise(np.linspace(0, size, math.ceil(size / _LARGEST_PX) + 1, dtype=int)))
        for size in grid.shape
    )
    for (row, (top, bottom)), (column, (left, right)) in product(rows, columns):
        yield f"r{row}c{column}", grid.window(*map(int, (left, top, right - left, bottom - top)))


def _scene(
    name: str, source: str, image: Image, grid: Grid, lines: Shapes, widths_m: Floats
) -> Scene | None:
    pixels, valid = read_image(image, grid)
    carriageways = shapely.buffer(lines, widths_m / 2)
    road = rasterize(carriageways, grid.shape, transform=grid.transform, dtype="uint8")
    road[~valid] = UNKNOWN
    if not (road == 1).any():
        return None
    [footprint] = geometries_of([MetricFrame(grid.crs).unproject(grid.box)])
    sample = make_feature(
        "sample", footprint, name=name, source=source, resolution_m=grid.resolution_m
    )
    layers = {"image": pixels, "road": road, "prior": draw_prior(lines, grid)}
    return Scene(sample, layers, road == 1, valid, np.where(valid, 0, UNKNOWN).astype(np.uint8))
