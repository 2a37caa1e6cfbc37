"""The scenes that are timed: Adıyaman's scene 3 with its streets, repeated to any size."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window
from shapely.affinity import translate
from timing import DATA, WORK

from roaddmg.core.features import make_feature
from roaddmg.core.files import atomic_path
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.roads import read_roads
from roaddmg.geo.shapes import LINES, geometries_of, parts_of, shapes_of
from roaddmg.geo.vectors import write_stream

ORIGINAL = DATA / "earthquakes" / "adiyaman"


class Scene(NamedTuple):
    name: str
    across: int
    down: int
    pixel_m: float = 0.5
    crop: int | None = None
    rural: bool = False
    """Three winding roads in place of the streets."""

    @property
    def image(self):
        return WORK / f"{self.name}.tif"

    @property
    def roads(self):
        return WORK / f"{self.name}.gpkg"


SCENES = {
    scene.name: scene
    for scene in (
        Scene("tiny", 1, 1, crop=512),
        Scene("town", 1, 1),
        Scene("city", 3, 4),
        Scene("rural", 3, 4, rural=True),
        Scene("fine", 3, 4, pixel_m=0.3),
        Scene("region", 10, 12),
    )
}


def make(scene):
    """Write the scene unless it is there. Returns its km² and its km of road."""
    WORK.mkdir(parents=True, exist_ok=True)
    with rasterio.open(ORIGINAL / "after-3.tif") as original:
        window = Window(0, 0, scene.crop or original.width, scene.crop or original.height)
        one = shapely.box(*original.window_bounds(window))
        west, south, east, north = one.bounds
        width, height = (east - west) * scene.across, (north - south) * scene.down
        frame = MetricFrame(original.crs.to_string())
        if not scene.image.exists():
            _write_image(scene, original, window)
    if not scene.roads.exists():
        lines = _winding(west, north, width, height) if scene.rural else _streets(scene, one, frame)
        geometries = geometries_of(frame.unproject(lines))
        write_stream([make_feature("road", geometry) for geometry in geometries], scene.roads)
    road_m = shapely.length(frame.project(shapes_of(read_roads(scene.roads)))).sum()
    return width * height / 1e6, road_m / 1e3


def _write_image(scene, original, window):
    """Tiled JPEG with a mask, as Maxar delivers."""
    scale = original.res[0] / scene.pixel_m
    pixels = np.stack(
        [cv2.resize(band, None, fx=scale, fy=scale) for band in original.read(window=window)]
    )
    valid = cv2.resize(original.read_masks(1, window=window), None, fx=scale, fy=scale) == 255
    height, width = valid.shape
    profile = original.profile | {
        "width": width * scene.across,
        "height": height * scene.down,
        "transform": original.transform @ Affine.scale(1 / scale),
        "photometric": "ycbcr",
        "jpeg_quality": 90,
    }
    with atomic_path(scene.image) as draft, rasterio.open(draft, "w", **profile) as image:
        # Whole rows of tiles, since a tile that is written twice is compressed twice.
        for top in range(0, image.height, 512):
            rows = np.arange(top, min(top + 512, image.height)) % height
            strip = Window(0, top, image.width, len(rows))
            image.write(np.tile(pixels[:, rows], scene.across), window=strip)
            image.write_mask(np.tile(valid[rows], scene.across), window=strip)


def _streets(scene, one, frame):
    everywhere = frame.project(shapes_of(read_roads(ORIGINAL / "roads.shp")))
    lines, _ = parts_of(shapely.intersection(everywhere, one), LINES)
    west, south, east, north = one.bounds
    return [
        translate(line, column * (east - west), row * (south - north))
        for column, row, line in product(range(scene.across), range(scene.down), lines)
    ]


def _winding(west, north, width, height):
    along = np.linspace(0, 1, 200)
    bends = 0.08 * np.sin(along * 11)
    courses = [(along, 0.25 + bends), (along, 0.8 - bends), (0.2 + 0.5 * along + bends, along)]
    return [shapely.linestrings(west + x * width, north - y * height) for x, y in courses]
