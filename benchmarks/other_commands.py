"""Time every other command, on a small input and a large one.

ROADDMG_DATA=... python benchmarks/other_commands.py [GROUP...]
"""

import argparse
import math
import shutil

import cv2
import numpy as np
import shapely
from scenes import ORIGINAL, SCENES, make
from timing import COLUMNS, DATA, WORK, print_header, print_row, timed

from roaddmg.core.features import DAMAGED, NO_VISIBLE_DAMAGE, make_feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import geometries_of
from roaddmg.geo.vectors import write_stream

FRAME = MetricFrame("EPSG:32637")
CORNER = np.array([480_000, 4_100_000])
STREET_M = 80


def street_grid(count):
    """A stream of about `count` streets with a pile for every tenth, and a reference for it."""
    found, reference = WORK / f"grid-{count}.geojson", WORK / f"grid-{count}-reference.gpkg"
    if reference.exists():
        return found, reference
    side = round(math.sqrt(count / 2))
    starts = np.tile(CORNER + np.indices((side, side)).reshape(2, -1).T * STREET_M, (2, 1))
    steps = np.repeat(np.eye(2) * STREET_M, side * side, axis=0)
    streets = shapely.linestrings(np.stack([starts + steps * t for t in (0, 0.3, 0.7, 1)], axis=1))
    random = np.random.default_rng(0)
    hit = random.random(len(streets)) < 0.1
    middles = (starts + steps / 2)[hit] + random.integers(-8, 9, (hit.sum(), 2))
    piles = shapely.set_precision(shapely.buffer(shapely.points(middles), 9, quad_segs=4), 1)
    seen = shapely.box(*CORNER - 50, *CORNER + side * STREET_M + 50)
    lines, patches, (coverage,) = (
        geometries_of(FRAME.unproject(shapes)) for shapes in (streets, piles, [seen])
    )
    stream = [make_feature("road", line, highway="residential") for line in lines]
    stream += [make_feature("damage", patch, confidence=0.9) for patch in patches]
    write_stream([*stream, make_feature("coverage", coverage, run="grid", shard="0/1")], found)
    grades = np.where(hit, DAMAGED, NO_VISIBLE_DAMAGE).tolist()
    graded = zip(lines, grades, strict=True)
    write_stream(
        [make_feature("road", line, damage_gra=grade) for line, grade in graded], reference
    )
    return found, reference


def fresh(name):
    """A path with nothing at it, since several commands would resume."""
    folder = WORK / "scratch" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder / name


def starting():
    yield "", ["--help"]
    yield "", ["predict", "--help"]


def roads():
    depot = FRAME.unproject(shapely.Point(CORNER))
    for count in (2000, 200_000):
        found, reference = street_grid(count)
        graded, size = fresh("graded.geojson"), f"{count:,} roads"
        yield size, ["clean", found]
        yield size, ["vectorize", found, "-o", graded]
        yield f"{size}, to GeoPackage", ["vectorize", found, "-o", fresh("graded.gpkg")]
        yield size, ["score", graded, "--gt", reference]
        yield size, ["access", graded, "--from", f"{depot.x},{depot.y}"]
        yield size, ["closures", graded]


def imagery():
    for scene in (SCENES["town"], SCENES["city"]):
        size, found = f"{make(scene)[0]:.0f} km²", fresh("found.geojson")
        predict = ["predict", scene.image, "--roads", scene.roads]
        yield size, [*predict, "-o", found]
        yield f"{size}, --raster", [*predict, "--raster", fresh("debris.tif")]
        yield size, ["review", found, "--image", scene.image, "-o", fresh("page.html")]
        yield size, ["tile", scene.image, "--roads", scene.roads, "--intact", "-o", fresh("tiles")]
    pair = [ORIGINAL / "after-3.tif", "--before", ORIGINAL / "before-3.tif"]
    yield "2 km², --before", ["predict", *pair, "--roads", ORIGINAL / "roads.shp"]


def training():
    for name, steps in (("deepglobe-50cm", 5), ("us-urban-50cm", 50)):
        source = DATA / "intact-roads" / name
        size = f"{len(list(source.glob('*_sat.jpg')))} images"
        masks, painted, tiles, model = map(fresh, ("masks", "painted", "tiles", "m.safetensors"))
        yield size, ["mask", source, "-o", masks]
        yield size, ["inpaint", masks, "-o", painted]
        yield size, ["tile", painted, "--split", "train", "-o", tiles]
        yield f"{steps} steps", ["train", tiles, "--no-pretrained", "--steps", steps, "-o", model]
    yield "int8", ["export", model, "--int8", tiles, "-o", fresh("int8.safetensors")]


def photos():
    video, folder = DATA / "camera" / "highway.mp4", DATA / "photos" / "web"
    capture = cv2.VideoCapture(str(video))
    seconds = capture.get(cv2.CAP_PROP_FRAME_COUNT) / capture.get(cv2.CAP_PROP_FPS)
    size = f"{len(list(folder.glob('*/*')))} photos"
    yield "1 photo", ["patches", DATA / "camera" / "gps-1.jpg"]
    yield size, ["patches", folder]
    yield f"{seconds:.0f} s of video", ["patches", video]
    yield f"{seconds:.0f} s of video, 10 times", ["patches", *_copies(video, 10)]
    for epochs in (1, 10):
        model = fresh("mlp.safetensors")
        yield (
            f"{size}, --epochs {epochs}",
            ["train-patches", folder, "--epochs", epochs, "-o", model],
        )


def _copies(path, count):
    return [shutil.copyfile(path, fresh(f"{number}{path.suffix}")) for number in range(count)]


GROUPS = {group.__name__: group for group in (starting, roads, imagery, training, photos)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    names = parser.parse_args().groups
    WORK.mkdir(parents=True, exist_ok=True)
    print_header("Command", "Input", *COLUMNS)
    for name in names:
        for size, command in GROUPS[name]():
            title = " ".join(command) if "--help" in command else command[0]
            print_row(f"`{title}`", size, *timed(command).cells())


if __name__ == "__main__":
    main()
