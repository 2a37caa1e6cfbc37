"""Draw a synthetic town after an earthquake: town.tif, roads.geojson and truth.geojson.

Usage: python examples/draw_town.py FOLDER [SEED]

Nothing in it is real, so scores on it say nothing about real cities.
"""

import sys
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import shapely
from numpy.random import Generator

from roaddmg.core.features import DAMAGED, NO_VISIBLE_DAMAGE, make_feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.grid import Grid
from roaddmg.geo.shapes import geometries_of
from roaddmg.geo.vectors import write_stream
from roaddmg.synthesis.fields import blur, noise
from roaddmg.synthesis.painter import Canvas
from roaddmg.synthesis.paste import PastePainter

# In the open Mediterranean, where no map has a town.
GRID = Grid("EPSG:32636", 0.5, 300_000, 3_800_000, 1536, 1024)
ROOFS = [(176, 104, 78), (160, 92, 72), (190, 186, 178), (150, 150, 152), (206, 196, 176)]
CARS = [(230, 230, 230), (40, 44, 52), (150, 40, 40), (170, 175, 185)]
SUN = np.array([-0.6, -0.8])
COLLAPSES = 11


def lay_streets(rng: Generator) -> list[tuple[str, Any]]:
    """Named streets between junctions, in pixels. They run on past the east edge of the image."""
    corners = np.stack(np.meshgrid(np.arange(60, 1800, 170), np.arange(50, 1024, 153)), -1)
    corners = corners + rng.normal(0, 7, corners.shape)
    corners[..., 1] += 14 * np.sin(corners[..., 0] / 260)
    lines = [(f"Street {n + 1}", row) for n, row in enumerate(corners)]
    lines += [(f"Avenue {n + 1}", column) for n, column in enumerate(corners.swapaxes(0, 1))]
    return [(name, shapely.LineString(ends)) for name, line in lines for ends in pairwise(line)]


def fill(image: Any, shape: Any, colour: Any) -> None:
    for part in shapely.get_parts(shape):
        outline = np.rint(shapely.get_coordinates(part.exterior) * 8).astype(np.int32)
        cv2.fillPoly(image, [outline], np.ravel(colour).tolist(), cv2.LINE_AA, shift=3)


def mask_of(shapes: Any) -> Any:
    plane = np.zeros(GRID.shape, np.uint8)
    for shape in shapes:
        fill(plane, shape, 255)
    return plane > 127


def beside(street: Any, start: float, end: float, near: float, far: float) -> Any:
    """A rectangle from `start` to `end` along a street and `near` to `far` to its left."""
    origin, tip = shapely.get_coordinates(street)
    along = (tip - origin) / street.length
    corners = np.array([(start, near), (end, near), (end, far), (start, far)])
    return shapely.Polygon(origin + corners @ [along, along[::-1] * (1, -1)])


def draw_buildings(image: Any, streets: list[Any], rng: Generator) -> list[Any]:
    houses: list[Any] = []
    for street, side in product(streets, (-1, 1)):
        for start in np.arange(14, street.length - 40, 37):
            ends, depth = (start, start + rng.uniform(24, 33)), rng.uniform(36, 48)
            house = beside(street, *ends, 13 * side, depth * side)
            if rng.random() < 0.9 and not shapely.dwithin(house, houses, 3).any():
                houses.append(house)
    shadows = [(h | shapely.affinity.translate(h, *SUN * rng.uniform(6, 14))) for h in houses]
    shaded = mask_of(shapely.convex_hull(shadows))
    image[shaded] = image[shaded] * (0.42, 0.46, 0.56)
    for house in houses:
        colour = np.array(ROOFS[rng.integers(len(ROOFS))]) * rng.uniform(0.85, 1.1)
        a, b, c, d, _ = shapely.get_coordinates(house)
        fill(image, house, colour)
        fill(image, shapely.Polygon([a, b, (b + c) / 2, (a + d) / 2]), colour * 0.8)
    return houses


def draw_town(streets: list[Any], rng: Generator) -> tuple[Any, Any]:
    """The image, and the outlines of its heaps of rubble."""
    grass = blur((noise(rng, GRID.shape, 50) > 0.4).astype(np.float32), 5)[..., None]
    image = ((1 - grass) * (146, 132, 110) + grass * (98, 110, 74)).astype(np.uint8)
    for width, colour in ((10, (160, 156, 148)), (7, (112, 112, 114))):
        for street in streets:
            fill(image, street.buffer(width), colour)
    for street, side in product(streets, (-1, 1)):
        for start in rng.uniform(15, street.length - 25, 2):
            fill(image, beside(street, start, start + 9, 3 * side, 6.5 * side), rng.choice(CARS))
    houses = draw_buildings(image, streets, rng)
    built = shapely.union_all(houses + streets)
    for tree in shapely.points(rng.uniform((0, 0), GRID.shape[::-1], (2500, 2))):
        if not shapely.dwithin(built, tree, 11):
            crown = tree.buffer(rng.uniform(4, 8))
            fill(image, shapely.affinity.translate(crown, *SUN * 5), (44, 52, 50))
            fill(image, crown, rng.uniform(0.8, 1.2) * np.array((66, 90, 54)))
    grain = 1 + 0.03 * noise(rng, GRID.shape, 2) + 0.03 * noise(rng, GRID.shape, 14)
    image = blur(image * grain[..., None], 0.6).clip(0, 255).astype(np.uint8)

    visible = [street for street in streets if street.bounds[2] < 1150]
    heaps = []
    for street in rng.choice(visible, COLLAPSES, replace=False):
        ruins = [h for h in houses if shapely.dwithin(h, street.centroid, 24)][:2]
        heaps.append(shapely.union_all([*ruins, street.centroid.buffer(14)]).convex_hull.buffer(6))
    canvas = Canvas(image, mask_of(heaps), 0.5, rng)
    return add_cloud(PastePainter().paint([canvas])[0], rng), shapely.union_all(heaps)


def add_cloud(image: Any, rng: Generator) -> Any:
    rows, columns = np.indices(GRID.shape)
    billows = 0.1 * noise(rng, GRID.shape, 70) + 0.03 * noise(rng, GRID.shape, 16)
    opacity = (3.5 * (1 - np.hypot(columns - 1380, rows - 230) / 250 + billows)).clip(0, 1)
    cloud = 232 + 70 * billows
    return (image + opacity[..., None] * (cloud[..., None] - image)).clip(0, 255).astype(np.uint8)


def main(folder: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    names, streets = zip(*lay_streets(rng), strict=True)
    image, rubble = draw_town(list(streets), rng)
    folder.mkdir(parents=True, exist_ok=True)
    place = {"crs": GRID.crs, "transform": GRID.transform}
    with rasterio.open(
        folder / "town.tif", "w", "COG", GRID.width, GRID.height, 3, dtype="uint8", **place
    ) as out:
        out.write(image.transpose(2, 0, 1))
    lines = MetricFrame(GRID.crs).unproject(shapely.transform(streets, GRID.from_pixels))
    roads, truth = [], []
    for name, street, line in zip(names, streets, geometries_of(lines), strict=True):
        grade = DAMAGED if rubble.intersects(street) else NO_VISIBLE_DAMAGE
        roads.append({"type": "Feature", "properties": {"name": name}, "geometry": line})
        truth.append(make_feature("road", line, name=name, damage_gra=grade))
    write_stream(roads, folder / "roads.geojson")
    write_stream(truth, folder / "truth.geojson")
    print(f"Drew a synthetic town in {folder}. It shows the commands, not their accuracy.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)
