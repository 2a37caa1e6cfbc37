"""A sample in memory."""

from typing import NamedTuple

import cv2
import numpy as np

from roaddmg.core.features import Feature
from roaddmg.core.samples import LABELS, Pixels, plane_of, read_image

PLANES = (*LABELS, "prior")


class Tile(NamedTuple):
    image: Pixels
    planes: Pixels
    """H×W×4, in the order of `PLANES`."""


def read_tile(sample: Feature, resolution_m: float) -> Tile:
    image = read_image(sample["properties"]["image"])
    planes = np.dstack([plane_of(sample, key, image.shape) for key in PLANES])
    factor = sample["properties"]["resolution_m"] / resolution_m
    size = tuple(max(1, round(side * factor)) for side in image.shape[1::-1])
    if size == image.shape[1::-1]:
        return Tile(image, planes)
    resized = np.asarray(cv2.resize(planes, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    # Nearest neighbour would break a line one pixel wide.
    prior = cv2.resize(planes[..., 3].astype(np.float32), size, interpolation=cv2.INTER_AREA)
    resized[..., 3] = prior > min(factor, 1) / 2
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return Tile(np.asarray(cv2.resize(image, size, interpolation=method)), resized)
