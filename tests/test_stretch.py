import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from painted import save_image

from roaddmg.geo.cells import measure_cells
from roaddmg.geo.imagery import describe_image
from roaddmg.geo.stretch import estimate_stretch

RANDOM = np.random.default_rng(0)
DETAIL = cv2.resize(RANDOM.uniform(0, 215, (64, 128, 3)), None, fx=3, fy=3).transpose(2, 0, 1)
CONTRAST = RANDOM.uniform(0.4, 1, (12, 24)).repeat(16, axis=0).repeat(16, axis=1)
GROUND = 20 + DETAIL * CONTRAST
GRAIN = RANDOM.normal(0, 1, GROUND.shape)


def stretch_of(*windows):
    return estimate_stretch(measure_cells([(w, np.ones(w.shape[1:], bool)) for w in windows]))


def stretched(bands):
    return stretch_of(bands).apply(bands).astype(int)


def assert_alike(found, alone, tolerance):
    assert found.std() == pytest.approx(alone.std(), rel=tolerance)
    assert found.mean() == pytest.approx(alone.mean(), rel=tolerance)


@settings(max_examples=15)
@given(st.floats(1e-4, 30), st.floats(0, 400), st.floats(0.8, 1.25))
def test_gain_haze_and_colour_cast_are_undone(gain, haze, cast):
    changed = (GROUND * np.array([cast, 1, 1])[:, None, None] + haze) * gain
    assert np.abs(stretched(changed) - stretched(GROUND)).max() <= 2


@pytest.mark.parametrize(
    ("level", "fringe", "opacity"),
    [(60, 20, 1), (1900, 20, 1), (1900, 200, 1), (1900, 120, 0.4)],
    ids=["sea", "cloud", "cloud with a wide fringe", "thin cloud"],
)
def test_a_smooth_half_leaves_the_ground_its_contrast(level, fringe, opacity):
    clear = GROUND * 2 + 200
    cover = opacity * np.clip((np.arange(GROUND.shape[2]) - 170) / fringe, 0, 1)
    covered = clear * (1 - cover) + (level + GRAIN) * cover
    found, alone = (stretched(each.astype("uint16"))[:, :170] for each in (covered, clear))
    assert_alike(found, alone, 0.1 if level < 200 else 0.05)


@pytest.mark.parametrize("ripple", [1, 30], ids=["calm", "rippled"])
@pytest.mark.parametrize(("gain", "dtype"), [(1, "uint8"), (8, "uint16"), (1e-3, "float32")])
def test_a_strip_of_coast_is_stretched_as_if_alone(ripple, gain, dtype):
    land, sea = (((each * gain).clip(0)).astype(dtype) for each in (GROUND, 50 + ripple * GRAIN))
    assert stretch_of(land, *[sea] * 11) == stretch_of(land)


def test_an_island_that_the_first_sample_misses_is_found(tmp_path):
    pixels = np.tile(50 + 12 * GRAIN, (1, 14, 7)).clip(1).astype("uint8")
    pixels[:, 210:402, 210:594] = GROUND
    image = describe_image(save_image(tmp_path / "sea.tif", pixels))
    land = GROUND.astype("uint8")
    assert_alike(image.stretch.apply(land), stretched(land), 0.1)


@pytest.mark.parametrize(
    ("level", "dtype", "expected"),
    [(240, "uint8", 210), (120, "uint8", 120), (1800, "uint16", 220), (0.8, "float32", 220)],
)
def test_a_featureless_image_stays_featureless(level, dtype, expected):
    result = stretched((level * (1 + GRAIN / 200)).astype(dtype))
    assert result.std() < 3
    assert result.mean() == pytest.approx(expected, abs=15)


def test_invalid_pixels_have_no_say():
    valid = np.arange(GROUND.shape[2]) < np.full((GROUND.shape[1], 1), 192)
    spoilt = np.where(valid, GROUND, GROUND * 50)
    found, alone = (estimate_stretch(measure_cells([(each, valid)])) for each in (spoilt, GROUND))
    assert found == alone
