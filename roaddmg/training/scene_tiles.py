"""Cutting real, georeferenced scenes into training tiles."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, make_feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import WHOLE, Shard, cores, digest
from roaddmg.core.sample_folder import Job, SampleFolder
from roaddmg.core.samples import UNKNOWN, split_of
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.grid import Grid
from roaddmg.geo.imagery import Image
from roaddmg.geo.resampling import ImageReader
from roaddmg.geo.shapes import Shapes, geometries_of, shapes_of
from roaddmg.models.file import load_model
from roaddmg.training.corrections import Corrections
from roaddmg.training.sample_tiles import note_splits, tile_starts
from roaddmg.training.scene_labels import LabelPlanes, SceneLabels

_OPEN_IMAGES = 4


def tile_scenes(
    images: Sequence[Image],
    labels: SceneLabels,
    output: StrPath,
    *,
    near: Sequence[Feature] | None = None,
    size: int = 512,
    resolution_m: float = 0.5,
    split: str | None = None,
    model: StrPath = "roads",
    seed: int = 0,
    shard: Shard = WHOLE,
) -> list[Feature]:
    """Cover the labelled ground with tiles or, given `near`, centre one on each of its features.

    `model` places the debris on reviewed stretches.
    """
    _check_overlap(images, labels)
    settings = {"size": size, "resolution_m": resolution_m, "split": split, "seed": seed}
    settings |= {"labels": digest(asdict(labels), near, labels.reviewed and str(model))}
    folder = SampleFolder(output, {"command": "tile", **settings}, shard)
    jobs = []
    for image in images:
        scene = _Scene(image, labels, resolution_m, model)
        stamp = digest(image.sample_digest, asdict(image.placement), asdict(image.bands))
        stem = f"{Path(image.name).stem[:100]}-{stamp[:6]}"
        for column, row, grid in scene.windows(near, size):
            name = f"{stem}_{column}_{row}"
            jobs.append(Job(name, name, stamp, (name, scene, grid)))

    reader = lru_cache(_OPEN_IMAGES)(ImageReader)

    def cut(item: tuple[str, _Scene, Grid]) -> list[Feature]:
        name, scene, grid = item
        pixels, valid = reader(scene.image).read(grid)
        planes = scene.planes.draw(grid)
        if scene.corrections:
            prior = planes.get("prior", np.zeros(grid.shape, np.uint8))
            planes["debris"] = scene.corrections.draw(grid, pixels, prior)
        if not (valid & (planes["debris"] != UNKNOWN)).any():
            return []
        planes |= scene.planes.draw_hidden(grid, pixels, planes["debris"])
        # Filled nodata is shown as free of debris, so that its edge is never taken for any.
        for plane in planes.values():
            plane[~valid] = 0
        sample = make_feature(
            "sample",
            geometries_of([scene.frame.unproject(grid.box)])[0],
            name=name,
            source=scene.image.name,
            split=split or ("train" if scene.corrections else _split_by_ground(grid, seed)),
            seed=seed,
            resolution_m=resolution_m,
            **folder.write(name, image=pixels, **planes),
        )
        return [sample]

    tiles = folder.fill(list({job.name: job for job in jobs}.values()), cut, cores())
    if not tiles and shard == WHOLE:
        raise InputError(f"{images[0].path}: has no labelled ground; check --area and --ignore")
    note_splits(output, tiles)
    return tiles


class _Scene:
    def __init__(
        self, image: Image, labels: SceneLabels, resolution_m: float, model: StrPath
    ) -> None:
        self.image = image
        self.grid = image.grid(resolution_m)
        self.frame = MetricFrame(self.grid.crs)
        self.planes = LabelPlanes(labels, self.grid.crs)
        self.corrections = None
        if labels.reviewed is not None:
            self.corrections = Corrections(
                labels.reviewed, self.grid.crs, load_model(model, "roads")
            )

    def windows(self, near: Sequence[Feature] | None, size: int) -> list[tuple[int, int, Grid]]:
        grid = self.grid
        if self.corrections:
            corners = self._around(self.corrections.areas, size)
        elif near is not None:
            corners = self._around(self.frame.project(shapes_of(near)), size)
        else:
            corners = list(product(tile_starts(grid.width, size), tile_starts(grid.height, size)))
        sides = min(size, grid.width), min(size, grid.height)
        windows = [(column, row, grid.window(column, row, *sides)) for column, row in corners]
        area = self.planes.area
        return [window for window in windows if area is None or len(area.on(window[2]))]

    def _around(self, shapes: Shapes, size: int) -> list[tuple[int, int]]:
        boxes = shapely.bounds(shapes[shapely.intersects(shapes, self.grid.box)])
        corners = self.grid.to_pixels((boxes[:, :2] + boxes[:, 2:]) / 2) - size / 2
        last = np.maximum(0, np.array([self.grid.width, self.grid.height]) - size)
        return [(column, row) for column, row in corners.clip(0, last).astype(int).tolist()]


def _split_by_ground(grid: Grid, seed: int) -> str:
    """By square of ground, so that two dates of one place fall on the same side."""
    side = 2 * max(grid.shape) * grid.resolution_m
    centre = grid.box.centroid
    return split_of(f"{centre.x // side:.0f},{centre.y // side:.0f}", seed)


def _check_overlap(images: Sequence[Image], labels: SceneLabels) -> None:
    """Labels in the wrong place would teach that the ruins on the image are intact."""
    footprint = shapely.union_all([image.footprint for image in images])
    marked = shapes_of(labels.reviewed or labels.damage)
    if len(marked) and not shapely.intersects(marked, footprint).any():
        raise InputError(
            f"{images[0].path}: covers {describe_extent([footprint])} but the damage lies at "
            f"{describe_extent(marked)}; check its CRS, or use --intact"
        )
