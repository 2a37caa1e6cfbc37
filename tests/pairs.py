"""Small DeepGlobe-style pairs, and reading back the samples made from them."""

import cv2
import numpy as np
from PIL import Image


def draw_pair(seed=0, shape=(160, 200), road_px=14):
    """Mottled fields crossed by two grey roads."""
    rng = np.random.default_rng(seed)
    mottle = sum(
        cv2.GaussianBlur(rng.normal(0, 12 * sigma, shape), (0, 0), sigma) for sigma in (0.7, 2, 6)
    )
    road = np.zeros(shape, bool)
    row, column = (rng.integers(side // 3, side // 2) for side in shape)
    road[row : row + road_px], road[:, column : column + road_px] = True, True
    image = np.where(road[..., None], (140, 136, 130), (90, 110, 70)) + mottle[..., None]
    return image.clip(0, 255).astype(np.uint8), road


def write_pairs(folder, count=2, **options):
    folder.mkdir(parents=True)
    for number in range(count):
        image, road = draw_pair(number, **options)
        Image.fromarray(image).save(folder / f"{number}_sat.jpg", quality=95)
        Image.fromarray(road * np.uint8(255)).convert("RGB").save(folder / f"{number}_mask.png")
    return folder


def properties(result):
    return [sample["properties"] for sample in result.features("sample")]


def load(sample, key):
    with Image.open(sample[key]) as image:
        return np.array(image)


def contents(folder):
    """Every picture in a folder of samples, less the hidden drafts that kill -9 leaves."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("[a-z]*/[!.]*")}
