"""Time `predict | clean | vectorize` as whole processes, beside a plain U-Net's forward passes.

ROADDMG_DATA=... python benchmarks/pipeline.py [SCENE...]
"""

import argparse

from scenes import SCENES, make
from timing import COLUMNS, WORK, print_header, print_row, timed
from unet import seconds_per_km2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", default=list(SCENES), help=", ".join(SCENES))
    parser.add_argument("--model", default="roads")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--unet-tiles", type=int, default=40, help="380 are the whole city")
    args = parser.parse_args()

    print_header("Scene", "km²", "Road, km", *COLUMNS, "U-Net, s (scaled)", "Times as fast")
    rate = seconds_per_km2(args.unet_tiles)
    for scene in (SCENES[name] for name in args.scenes):
        km2, road_km = make(scene)
        predict = ["predict", scene.image, "--roads", scene.roads]
        timing = timed(
            [*predict, "--model", args.model, "--device", args.device],
            ["clean"],
            ["vectorize", "-o", WORK / f"{scene.name}-graded.gpkg"],
            repeats=args.repeats,
        )
        yardstick = f"{rate * km2:,.1f}", f"{rate * km2 / timing.wall_s:.1f}"
        print_row(scene.name, f"{km2:.2f}", f"{road_km:,.0f}", *timing.cells(), *yardstick)


if __name__ == "__main__":
    main()
