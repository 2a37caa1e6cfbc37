"""Small operations on planes that masks, painters and screening share."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roaddmg.core.samples import Mask

Field = NDArray[Any]
"""float32, H×W or H×W×3."""
Window = tuple[slice, slice]

_LUMA = np.array([[0.299, 0.587, 0.114]], np.float32)


def noise(rng: np.random.Generator, shape: tuple[int, ...], scale_px: float) -> Field:
    """Smooth noise of about unit variance, whose bumps are about `scale_px` apart."""
    step = max(1, round(scale_px))
    knots = rng.standard_normal((shape[0] // step + 3, shape[1] // step + 3), np.float32)
    field = cv2.resize(knots, None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)
    top, left = rng.integers(step, size=2)
    return field[top : top + shape[0], left : left + shape[1]]


def blur(field: Field, sigma_px: float) -> Field:
    size = 2 * int(np.ceil(2.5 * sigma_px)) + 1
    return cv2.GaussianBlur(field, (size, size), sigma_px) if sigma_px > 0 else field


def luminance(rgb: Field) -> Field:
    return cv2.transform(rgb.astype(np.float32, copy=False), _LUMA)


def depth(mask: Mask) -> Field:
    """Pixels from each true pixel to the nearest false one."""
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5), sum(mask.shape))


def grown(mask: Mask, kernel_px: int) -> Mask:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (kernel_px, kernel_px))
    return cv2.dilate(mask.astype(np.uint8), kernel) > 0


def window_around(top: int, left: int, height: int, width: int, margin: int) -> Window:
    return (
        slice(max(0, top - margin), top + height + margin),
        slice(max(0, left - margin), left + width + margin),
    )


def regions(mask: Mask, margin_px: int) -> Iterator[tuple[Window, Mask]]:
    """Each connected part of `mask`: a window with a margin around it, and the part in it."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        rows, columns = window = window_around(top, left, height, width, margin_px)
        part = np.zeros(mask[window].shape, np.uint8)
        cv2.drawContours(part, [outline], 0, 1, cv2.FILLED, offset=(-columns.start, -rows.start))
        yield window, (part > 0) & mask[window]


def detail(grey: Field) -> tuple[Field, Field]:
    """The size of the finest detail at each pixel, and of detail about twice as coarse."""
    soft = blur(grey, 0.8)
    return np.abs(grey - soft), np.abs(soft - blur(soft, 1.4))
