"""`clean`: joining, opening and dropping patches."""

import numpy as np
import pytest
import rasterio.features
import shapely
from affine import Affine
from commands import run
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from streams import collection, coverage, feature, local, pile, road, town, values

from roaddmg.assess.cleaning import clean
from roaddmg.assess.joining import join
from roaddmg.core import threads
from roaddmg.geo import frames
from roaddmg.geo.regions import patches_with_peaks, regions


def cleaned(*patches, options=()):
    return run("clean", *options, stdin=collection(*patches, coverage())).features("damage")


def test_pieces_are_joined_before_any_is_opened_or_dropped():
    pieces = [pile(x, 0, x + 2, 10, confidence=0.5 + x / 20, note=x) for x in (0, 2, 4)]
    (patch,) = cleaned(*pieces)
    assert patch["properties"] == {"kind": "damage", "confidence": 0.7, "area_m2": 60, "note": 4}
    assert len(patch["geometry"]["coordinates"][0]) == 5
    assert shapely.geometry.shape(patch["geometry"]).exterior.is_ccw


def test_thin_parts_and_small_patches_go():
    dumbbell = pile(0, 0, 10, 10), pile(10, 4, 30, 6), pile(30, 0, 40, 10)
    patches = *dumbbell, pile(0, 50, 4, 54), pile(0, 80, 100, 82)
    assert values(cleaned(*patches), "area_m2") == [100, 100]
    assert values(cleaned(*patches, options=["--open", 0]), "area_m2") == [240, 200]
    assert values(cleaned(*patches, options=["--min-area", 0]), "area_m2") == [100, 16, 100]


def test_roads_traces_and_strangers_pass_and_coverage_is_last():
    stranger = feature(shapely.Point(0, 0), note="depot")
    found = run("clean", stdin=collection(*town()[::-1], stranger)).features()
    assert values(found, "kind") == ["road", "road", None, "damage", "trace", "coverage"]
    assert found[:3] == [town()[1], town()[0], stranger]
    assert found[-1]["properties"] == town()[-1]["properties"]


def test_a_patch_that_crosses_itself_is_mended():
    bow_tie = feature(shapely.Polygon([(0, 0), (40, 40), (40, 0), (0, 40)]))
    assert values(cleaned(bow_tie, options=["--open", 0]), "area_m2") == [400, 400]


def test_whole_runs_merge_with_each_road_once():
    street = road((0, 0), (300, 0))
    west = street, pile(90, -6, 110, 6), coverage(shapely.box(-10, -50, 104, 50))
    east = (
        street,
        pile(100, -6, 120, 6),
        coverage(shapely.box(96, -50, 200, 50), run="r2", grid=None),
    )
    merged = run("clean", stdin=collection(*west) + collection(*east))
    assert values(merged.features(), "kind") == ["road", "damage", "coverage", "coverage"]
    assert local(merged.features("damage")[0]).area == pytest.approx(360, abs=1)
    assert values(run("vectorize", stdin=merged.out).features()) == ["Damaged", "Not Analysed"]


def test_threads_change_nothing(monkeypatch):
    streets = [road((0, y), (900, y)) for y in range(0, 900, 30)]
    piles = [
        pile(x, y - 4, x + 12, y + x % 9) for x in range(0, 900, 70) for y in range(0, 900, 45)
    ]
    monkeypatch.setattr(frames, "_POINTS_AT_ONCE", 100)
    results = set()
    for count in 1, 4:
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        found = run("clean", stdin=collection(*streets, *piles, coverage())).out
        results.add(found + run("vectorize", stdin=found).out)
    assert len(results) == 1


def test_opening_keeps_a_slanted_patch_within_itself():
    shape = shapely.Polygon([(0, 0), (60, 0), (60, 1), (30, 9), (0, 9)])
    (patch,) = cleaned(feature(shape))
    assert shape.buffer(0.02).covers(local(patch))


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12)), fill=st.nothing()))
def test_regions_and_their_peaks_are_those_that_gdal_finds(mask):
    probability = np.random.default_rng(0).integers(1, 256, mask.shape) / np.float32(1000)
    place = Affine(2, 0, 100, 0, -2, 50)
    outlines = rasterio.features.shapes(mask.view(np.uint8), mask, transform=place)
    expected = [shapely.geometry.shape(outline) for outline, _ in outlines]
    patches, peaks = patches_with_peaks(mask, probability, place)
    assert len(patches) == len(expected)
    for patch, peak in zip(patches, peaks, strict=True):
        assert patch.is_valid and shapely.equals(patch, expected).any()
        inside = rasterio.features.geometry_mask([patch], mask.shape, place, invert=True)
        assert peak == pytest.approx(probability[inside].max())


def pieces_of(probability, column, shard):
    place = Affine(2, 0, 2 * column, 0, 2, 0)
    patches, peaks = patches_with_peaks(probability >= 0.5, probability, place)
    traces = regions(probability >= 0.25, place)
    seen = shapely.union_all(regions(probability >= 0.05, place))
    return [
        *(feature(p, kind="damage", confidence=c) for p, c in zip(patches, peaks, strict=True)),
        *(feature(trace, kind="trace", confidence=0.25) for trace in traces),
        coverage(seen, shard=shard),
    ]


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(1, 11))
def test_the_result_does_not_depend_on_the_cut_and_cleaning_twice_changes_nothing(seed, cut):
    probability = np.random.default_rng(seed).random((12, 12), np.float32) ** 0.6
    whole = join(pieces_of(probability, 0, "0/1")).features()
    parts = pieces_of(probability[:, cut:], cut, "1/2") + pieces_of(probability[:, :cut], 0, "0/2")
    assert join(parts).features() == whole == join(whole).features()
    assert clean(parts) == clean(whole) == clean(clean(whole))
