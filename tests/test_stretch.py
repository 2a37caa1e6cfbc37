import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roaddmg.geo.stretch import estimate_stretch

RANDOM = np.random.default_rng(0)
DETAIL = cv2.resize(RANDOM.uniform(0, 215, (64, 128, 3)), None, fx=3, fy=3).transpose(2, 0, 1)
CONTRAST = RANDOM.uniform(0.4, 1, (12, 24)).repeat(16, axis=0).repeat(16, axis=1)
GROUND = 20 + DETAIL * CONTRAST
GRAIN = RANDOM.normal(0, 1, GROUND.shape)


def stretched(bands):
    return estimate_stretch([(bands, np.ones(bands.shape[1:], bool))]).apply(bands).astype(int)


@settings(max_examples=15)
@given(st.floats(1e-4, 30), st.floats(0, 400), st.floats(0.8, 1.25))
def test_gain_haze_and_colour_cast_are_undone(gain, haze, cast):
    changed = (GROUND * np.array([cast, 1, 1])[:, None, None] + haze) * gain
    assert np.abs(stretched(changed) - stretched(GROUND)).max() <= 2


@pytest.mark.parametrize(("level", "tolerance"), [(60, 0.1), (1900, 0.25)], ids=["sea", "cloud"])
def test_a_smooth_half_leaves_the_ground_its_contrast(level, tolerance):
    clear = GROUND * 2 + 200
    cover = np.clip((np.arange(GROUND.shape[2]) - 170) / 20, 0, 1)
    covered = clear * (1 - cover) + (level + GRAIN) * cover
    found, alone = (stretched(each.astype("uint16"))[:, :170] for each in (covered, clear))
    assert found.std() == pytest.approx(alone.std(), rel=tolerance)
    assert found.mean() == pytest.approx(alone.mean(), rel=tolerance)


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
    assert estimate_stretch([(spoilt, valid)]) == estimate_stretch([(GROUND, valid)])
