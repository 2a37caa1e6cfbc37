"""The working scale, at which every photo and frame is cut into patches."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""Height × width × RGB."""

MAX_ASPECT = 8


class Scale(NamedTuple):
    short_side: int = 288
    patch: int = 32

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The working width and height: whole patches, stretched a little rather than cropped."""
        across = self.short_side // self.patch
        columns, rows = (
            round(across * min(side / min(width, height), MAX_ASPECT)) for side in (width, height)
        )
        return columns * self.patch, rows * self.patch

    def apply(self, pixels: Pixels) -> Pixels:
        return resize(pixels, *self.size(pixels.shape[1], pixels.shape[0]))


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), np.uint8)
