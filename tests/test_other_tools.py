"""Grading what another tool found: its raster, or its polygons with a coverage."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from commands import fails, run
from rasterio.warp import calculate_default_transform, reproject
from streams import CRS, SOUTH, WEST, feature, line, save, values

from roaddmg.assess import damage_raster

GRADES = ["Damaged", "No visible damage", "Not Analysed"]
PLACE = Affine(1, 0, WEST, 0, -1, SOUTH + 150)


@pytest.fixture
def roads(tmp_path):
    return save(tmp_path / "r.geojson", *(line((5, y), (145, y)) for y in (20, 70, 120)))


def plane(clear, damaged, unseen, dtype):
    pixels = np.full((150, 150), clear, dtype)
    pixels[122:138, 50:80] = damaged
    pixels[:50] = unseen
    return pixels


def raster(path, pixels, **profile):
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    size = dict(zip(("count", "height", "width"), pixels.shape, strict=True))
    profile = {"crs": CRS, "transform": PLACE, "dtype": pixels.dtype, **size, **profile}
    with rasterio.open(path, "w", **profile) as file:
        file.write(pixels)
    return path


@pytest.mark.parametrize(
    ("pixels", "nodata", "options"),
    [
        (plane(0.01, 0.9, np.nan, "float32"), None, []),
        (plane(0, 0.8, -9999, "float32"), -9999, []),
        (plane(0, 1, 255, "uint8"), None, []),
        (plane(0, 255, 7, "uint8"), 7, []),
        (plane(3, 220, 255, "uint8"), 255, []),
        (plane(2, 80, -1, "int16"), -1, ["--threshold", 60]),
        (plane(3, 2, 0, "uint8"), 0, ["--class", 2]),
        (plane(1, 2, 255, "uint8"), None, ["--class", 2]),
        (plane(0, 3, 255, "uint8"), None, ["--threshold", 3]),
        (plane(0, 255, 9, "uint8"), 9, ["--threshold", 1]),
        (plane(0, 255, 9, "uint8"), 9, ["--class", 255]),
        (plane(0, 0.8, -9999, "float32"), None, []),
    ],
)
def test_masks_probabilities_and_classes(tmp_path, roads, pixels, nodata, options):
    path = raster(tmp_path / "d.tif", pixels, nodata=nodata)
    graded = run("vectorize", path, "--roads", roads, *options).features()
    assert values(graded) == GRADES
    assert values(graded, "damaged_m") == [30, 0, 0]


def test_a_raster_in_lon_lat_can_be_cleaned_and_scored(tmp_path, roads):
    bounds = WEST, SOUTH, WEST + 150, SOUTH + 150
    place, width, height = calculate_default_transform(CRS, "EPSG:4326", 150, 150, *bounds)
    warped = np.full((height, width), np.nan, "float32")
    target = {"dst_transform": place, "dst_crs": "EPSG:4326", "dst_nodata": np.nan}
    reproject(plane(0, 1, np.nan, "float32"), warped, PLACE, src_crs=CRS, **target)
    path = raster(tmp_path / "d.tif", warped, crs="EPSG:4326", transform=place)
    graded = run(
        "vectorize", "-o", tmp_path / "gt.shp", stdin=run("clean", path, "--roads", roads).out
    )
    assert "0.14 km Damaged, 0.14 km No visible damage, 0.14 km Not Analysed" in graded.err
    scores = run("score", path, "--roads", roads, "--gt", tmp_path / "gt.shp", "--json").json
    assert scores["by_length"]["f1"] == 1


def test_patches_are_whole_across_the_windows_that_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(damage_raster, "_WINDOW", 64)
    found = run("clean", raster(tmp_path / "d.tif", plane(0, 1, 255, "uint8")))
    assert values(found.features("damage"), "area_m2") == pytest.approx([480], abs=1)


def test_rasters_that_are_not_plainly_damage_are_refused(tmp_path, roads):
    classes = raster(tmp_path / "classes.tif", plane(1, 2, 0, "uint8"))
    assert "--threshold or --class" in fails("vectorize", classes, "--roads", roads)
    with_unknown = raster(tmp_path / "unknown.tif", plane(1, 2, 255, "uint8"))
    assert "--threshold or --class" in fails("vectorize", with_unknown, "--roads", roads)
    assert "--roads" in fails("vectorize", classes, "--class", 2)
    colour = raster(tmp_path / "colour.tif", np.zeros((3, 9, 9), "uint8"))
    assert "roaddmg predict" in fails("vectorize", colour, "--roads", roads)
    nowhere = raster(tmp_path / "nowhere.tif", plane(0, 1, 0, "uint8"), crs=None)
    assert "no CRS" in fails("vectorize", nowhere, "--roads", roads)


def test_a_mask_whose_zero_is_nodata_clears_roads_only_with_a_coverage(tmp_path, roads):
    mask = raster(tmp_path / "d.tif", plane(0, 1, 0, "uint8"), nodata=0)
    assert GRADES[1] not in values(run("vectorize", mask, "--roads", roads).features())
    area = save(tmp_path / "area.geojson", feature(shapely.box(0, 0, 150, 100)))
    assert values(run("vectorize", mask, "--roads", roads, "--coverage", area).features()) == GRADES


def test_polygons_need_a_coverage(tmp_path, roads):
    rubble = save(tmp_path / "rubble.geojson", feature(shapely.box(50, 12, 80, 28), kind="rubble"))
    assert "--coverage" in fails("vectorize", rubble, "--roads", roads)
    cleaned = run("clean", "--sequence", rubble).out
    assert "--coverage" in fails("vectorize", "--roads", roads, stdin=cleaned)

    outline = tmp_path / "area.json"
    outline.write_text(
        shapely.to_geojson(shapely.geometry.shape(feature(shapely.box(0, 0, 150, 100))["geometry"]))
    )
    image = raster(tmp_path / "after.tif", np.stack([plane(90, 90, 0, "uint8")] * 3), nodata=0)
    for area in outline, image:
        given = "--roads", roads, "--coverage", area
        assert values(run("vectorize", rubble, *given).features()) == GRADES
        assert values(run("vectorize", *given, stdin=cleaned).features()) == GRADES
    assert "no polygon" in fails("vectorize", rubble, "--roads", roads, "--coverage", roads)
