import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roaddmg.ground.features import FEATURE_NAMES, patch_features


def named(patch):
    return dict(zip(FEATURE_NAMES, patch_features(patch, len(patch))[0, 0], strict=True))


def by_definition(patch):
    """The 38 features of one patch, each computed plainly."""
    rgb = patch / 255
    r, g, b = np.moveaxis(rgb, 2, 0)
    h, s, v = cv2.split(cv2.cvtColor(rgb.astype("f4"), cv2.COLOR_RGB2HSV))
    grey = rgb @ [0.299, 0.587, 0.114]
    dx, dy = (cv2.Sobel(grey, -1, *order)[1:-1, 1:-1] for order in ((1, 0), (0, 1)))
    m, angle = np.hypot(dx, dy), np.arctan2(dy, dx)
    bins = np.histogram((np.degrees(angle) + 5) % 180, 18, (0, 180), weights=m)[0] / m.sum()
    planes = [r, g, b, *(c / (r + g + b) for c in (r, g, b)), (r - g) / (r + g), m]
    steps = [np.abs(np.diff(grey, axis=axis)) for axis in (1, 0)]
    return [
        *(f(plane) for plane in planes for f in (np.mean, np.var)),
        m.max(),
        *(1 - abs((m * np.exp(1j * n * angle)).sum()) / m.sum() for n in (2, 4)),
        -sum(p * np.log2(p) for p in bins if p),
        *(f(plane) for plane in (h / 360, s, v) for f in (np.mean, np.var)),
        *(np.ptp(grey), grey.std(), cv2.Laplacian(grey, -1)[1:-1, 1:-1].var()),
        *(f(step) for step in steps for f in (np.mean, np.std)),
        *((dx**2).mean(), (dy**2).mean(), *np.percentile(grey, [25, 50, 75])),
    ]


@given(st.integers(0, 1000), st.integers(0, 1), st.integers(0, 2))
def test_all_patches_at_once_match_each_alone(seed, row, column):
    pixels = np.random.default_rng(seed).integers(1, 256, (32, 48, 3), np.uint8)
    patch = pixels[16 * row :, 16 * column :][:16, :16]
    assert patch_features(pixels, 16)[row, column] == pytest.approx(by_definition(patch), rel=2e-3)


def test_black_has_38_zeros():
    assert list(named(np.zeros((16, 16, 3), np.uint8)).values()) == [0] * 38


def test_edge_dispersion_tells_stripes_from_a_grid_from_rubble():
    stripes = np.zeros((32, 32, 3), np.uint8)
    stripes[:, 10:20] = 200
    rubble = np.random.default_rng(0).integers(0, 256, stripes.shape, np.uint8)
    found = [
        [round(float(features[f"angle_dispersion_{n}"])) for n in (2, 4)]
        for features in map(named, (stripes, stripes | stripes.swapaxes(0, 1), rubble))
    ]
    assert found == [[0, 0], [1, 0], [1, 1]]
