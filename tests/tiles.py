"""Small generated tiles for the training commands."""

import numpy as np

from roaddmg.core.features import make_feature
from roaddmg.core.samples import write_png
from roaddmg.core.stream import dump_features

SIDE = 96


def draw_tile(rng):
    """A grey street on plain ground, half buried under speckle."""
    image = np.full((SIDE, SIDE, 3), (130, 115, 95), np.uint8)
    road, debris, prior = np.zeros((3, SIDE, SIDE), np.uint8)
    row, column = rng.integers(24, SIDE - 24, 2)
    road[row - 6 : row + 6], prior[row] = 1, 1
    debris[row - 16 : row + 16, column - 16 : column + 16] = 1
    image[road == 1] = 90
    image[debris == 1] = rng.integers(30, 230, (debris.sum(), 1))
    return {"image": image, "road": road, "debris": debris, "prior": prior}


def write_tiles(folder, splits=("train",) * 6 + ("val",) * 2, seed=0, **properties):
    folder.mkdir()
    rng, samples = np.random.default_rng(seed), []
    for number, split in enumerate(splits):
        files = {}
        for key, pixels in draw_tile(rng).items():
            files[key] = f"{number}-{key}.png"
            write_png(folder / files[key], pixels)
        samples.append(
            make_feature("sample", None, name=f"t{number}", split=split, **files | properties)
        )
    with open(folder / "samples.geojson", "wb") as out:
        dump_features(samples, out)
    return folder
