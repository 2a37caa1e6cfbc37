"""The centre line of a road mask, by Guo and Hall's thinning (1989)."""

from functools import cache

import cv2
import numpy as np

from roaddmg.core.samples import Mask, Pixels
from roaddmg.synthesis.fields import depth

# Each neighbour is a bit, clockwise from north.
_NEIGHBOURS = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)


def centre_line(road: Mask) -> Mask:
    """One pixel wide, connected as `road` is, and reaching the image's edge where it does."""
    margin = min(int(depth(road).max()) + 2, 64)
    line = np.pad(road, margin, "edge").astype(np.uint8)
    before = -1
    while before != (before := cv2.countNonZero(line)):
        for odd in (False, True):
            around = cv2.filter2D(line, -1, _NEIGHBOURS, borderType=cv2.BORDER_CONSTANT)
            line &= cv2.LUT(around, _survivors(odd)).astype(np.uint8, copy=False)
    return line[margin:-margin, margin:-margin] > 0


@cache
def _survivors(odd: bool) -> Pixels:
    """For each of the 256 neighbourhoods, whether its centre stays in this half of a pass."""
    n, ne, e, se, s, sw, w, nw = ((np.arange(256) >> bit) & 1 for bit in range(8))
    runs = (~n & (ne | e)) + (~e & (se | s)) + (~s & (sw | w)) + (~w & (nw | n))
    pairs = np.minimum(
        (nw | n) + (ne | e) + (se | s) + (sw | w), (n | ne) + (e | se) + (s | sw) + (w | nw)
    )
    other_side = (n | ne | ~se) & e if odd else (s | sw | ~nw) & w
    removed = (runs == 1) & (pairs >= 2) & (pairs <= 3) & (other_side == 0)
    return np.array(~removed, np.uint8)
