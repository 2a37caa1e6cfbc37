"""The paper's 38 features, for all patches of a frame at once."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roaddmg.ground.scale import Pixels

Floats = NDArray[np.float32]

ANGLE_BINS = 18


def _moments(*planes: str) -> list[str]:
    return [f"{plane}_{moment}" for plane in planes for moment in ("mean", "var")]


FEATURE_NAMES = (
    *_moments("r", "g", "b", "r_share", "g_share", "b_share", "redness", "sobel"),
    *("sobel_max", "angle_dispersion_2", "angle_dispersion_4", "angle_entropy"),
    *_moments("hue", "saturation", "value"),
    *("grey_range", "grey_std", "laplacian_var"),
    *("diff_x_mean", "diff_x_std", "diff_y_mean", "diff_y_std"),
    *("gradient_x_square", "gradient_y_square", "grey_q25", "grey_median", "grey_q75"),
)


def patch_features(pixels: Pixels, patch: int) -> Floats:
    """Rows × columns × 38, from colours scaled to 0–1.

    A patch's features depend on its own pixels alone, so they are the same whether it comes in a
    frame or in a file of its own.
    """
    rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
    tiles = pixels.reshape(rows, patch, columns, patch, 3).swapaxes(1, 2)
    colour = tiles.reshape(rows * columns, -1, 3) / np.float32(255)
    red, green, blue = np.ascontiguousarray(np.moveaxis(colour, 2, 0))
    hue, saturation, value = cv2.split(cv2.cvtColor(colour, cv2.COLOR_RGB2HSV))
    grey = np.asarray(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), np.float32)
    squares = grey.reshape(-1, patch, patch)
    dx, dy, laplacian = _derivatives(squares)
    magnitude = np.sqrt(dx * dx + dy * dy)
    total = red + green + blue
    shares = [_ratio(plane, total) for plane in (red, green, blue)]
    steps = [np.abs(np.diff(squares, axis=axis)).reshape(len(grey), -1) for axis in (2, 1)]
    features = [
        *_mean_and_variance(red, green, blue, *shares, _ratio(red - green, red + green), magnitude),
        magnitude.max(1),
        *_edge_angles(dx, dy, magnitude),
        *_mean_and_variance(hue / 360, saturation, value),
        *(np.ptp(grey, 1), grey.std(1), laplacian.var(1)),
        *(moment for step in steps for moment in (step.mean(1), step.std(1))),
        *((dx * dx).mean(1), (dy * dy).mean(1)),
        *np.quantile(np.sort(grey), [0.25, 0.5, 0.75], axis=1),
    ]
    return np.stack(features, 1, dtype=np.float32).reshape(rows, columns, -1)


def _mean_and_variance(*planes: NDArray[np.number]) -> list[Floats]:
    return [moment for plane in planes for moment in (plane.mean(1), plane.var(1))]


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """With 0/0 as 0; wherever `bottom` is 0 here, so is `top`."""
    return np.asarray(top / np.maximum(bottom, 1e-12), np.float32)


def _derivatives(squares: Floats) -> list[Floats]:
    """Sobel x, Sobel y and the Laplacian, on each patch without its rim."""
    count, side, _ = squares.shape
    column = squares.reshape(-1, side)
    planes = cv2.Sobel(column, -1, 1, 0), cv2.Sobel(column, -1, 0, 1), cv2.Laplacian(column, -1)
    inner = (plane.reshape(squares.shape)[:, 1:-1, 1:-1].reshape(count, -1) for plane in planes)
    # Rounding error on a flat patch would count as edges with a direction.
    return [np.where(np.abs(plane) < 1e-5, np.float32(0), plane) for plane in inner]


def _edge_angles(dx: Floats, dy: Floats, magnitude: Floats) -> list[Floats]:
    angle = np.arctan2(dy, dx)
    weight = _ratio(magnitude, magnitude.sum(1, keepdims=True))
    dispersions = [
        weight.sum(1)
        - np.hypot((weight * np.cos(n * angle)).sum(1), (weight * np.sin(n * angle)).sum(1))
        for n in (2, 4)
    ]
    bins = np.rint(angle * np.float32(ANGLE_BINS / np.pi)).astype(np.int32) % ANGLE_BINS
    bins += ANGLE_BINS * np.arange(len(bins), dtype=np.int32)[:, None]
    histogram = np.bincount(bins.ravel(), weight.ravel(), len(bins) * ANGLE_BINS)
    bits = -histogram * np.log2(np.maximum(histogram, 1e-12))
    return [*dispersions, bits.reshape(-1, ANGLE_BINS).sum(1)]
