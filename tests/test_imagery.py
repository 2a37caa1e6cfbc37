"""Every kind of image that users bring gives the same findings, or one clear line."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from commands import fails
from painted import (
    CRS,
    DEBRIS,
    SOUTH,
    WEST,
    Town,
    alike,
    area_of,
    local_shapes,
    north_up,
    paint,
    save_image,
)
from range_server import serving
from rasterio.warp import Resampling, reproject, transform_bounds
from shapely import box

from roaddmg.geo.imagery import describe_image
from roaddmg.geo.resampling import FILL, read_image

PILE = box(60, 30, 84, 50)
WHOLE = box(0, 0, 200, 160)
SCENE = paint((PILE, DEBRIS))
NOISE = np.random.default_rng(1).integers(0, 256, SCENE.shape[1:], np.uint8)


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "after.tif"


def assert_finds_the_pile(town, *args, seen=WHOLE, within_m=1.5):
    result = town.predict(*args)
    assert len(result.features("damage")) == 1
    assert alike(area_of(result, "damage"), PILE, within_m)
    assert alike(area_of(result, "coverage"), seen, within_m)
    return result


def save_warped(path, crs, *, turn=0, size=(420, 330), pixels=SCENE):
    west, south, east, north = transform_bounds(CRS, crs, WEST, SOUTH, WEST + 200, SOUTH + 160)
    place = Affine((east - west) / size[0], 0, west, 0, (south - north) / size[1], north)
    if turn:
        place @= Affine.rotation(turn, (size[0] / 2, size[1] / 2)) @ Affine.translation(-100, -100)
        size = size[0] + 200, size[1] + 200
    warped = np.zeros((3, size[1], size[0]), np.uint8)
    source = {"src_crs": CRS, "src_transform": north_up(pixels)}
    reproject(
        pixels, warped, **source, dst_crs=crs, dst_transform=place, resampling=Resampling.nearest
    )
    return save_image(path, warped, crs=crs, transform=place, nodata=0)


@pytest.mark.parametrize(
    ("crs", "options"),
    [
        ("EPSG:4326", {"size": (500, 260)}),
        ("EPSG:3857", {}),
        ("EPSG:32636", {}),
        ("+proj=utm +zone=37 +datum=WGS84 +units=us-ft", {}),
        (CRS, {"turn": 30}),
    ],
)
def test_any_crs_and_rotation(town, path, crs, options):
    assert_finds_the_pile(town, save_warped(path, crs, **options), within_m=2)


def test_south_up(town, path):
    save_image(path, SCENE[:, ::-1], transform=Affine(0.5, 0, WEST, 0, 0.5, SOUTH))
    assert_finds_the_pile(town, path, within_m=0.05)


def test_pixels_off_the_grid_are_moved_rather_than_blurred(path):
    image = describe_image(save_image(path, SCENE, transform=north_up(SCENE, corner=(0.2, 0.1))))
    colours, valid = read_image(image, image.grid(0.5))
    assert np.array_equal(colours[valid], image.stretch.apply(SCENE).reshape(-1, 3))


@pytest.mark.parametrize("pixel_m", [0.125, 0.3, 0.8, 1.5])
def test_any_resolution(town, path, pixel_m):
    pixels = paint((PILE, DEBRIS), pixel_m=pixel_m)
    save_image(path, pixels, transform=north_up(pixels, pixel_m))
    assert_finds_the_pile(town, path, within_m=2.05)


def test_a_drone_image_is_averaged(path):
    pixels = np.stack([NOISE[:320, :320]] * 3)
    image = describe_image(save_image(path, pixels, transform=north_up(pixels, 0.05)))
    expected = image.stretch.apply(pixels.reshape(3, 32, 10, 32, 10).mean(axis=(2, 4)))
    assert np.abs(read_image(image, image.grid(0.5))[0] - expected.astype(int)).max() <= 2


def test_coarse_imagery_is_refused(town, path):
    save_image(path, SCENE, transform=north_up(SCENE, 10))
    assert "10 m per pixel" in fails(*town.command(path))


@pytest.mark.parametrize(
    "pixels",
    [
        SCENE.astype("uint16") * 8,
        SCENE.astype("uint16"),
        SCENE.astype("int16") * 20 - 300,
        (SCENE / 700 + 0.02).astype("float32"),
        (SCENE * 0.35 + 150).astype("uint8"),
        (SCENE * 0.2).astype("uint8"),
        (SCENE * 1.5 + 40).clip(0, 255).astype("uint8"),
    ],
    ids=["11-bit", "8-in-16", "signed", "reflectance", "hazy", "dark", "overexposed"],
)
def test_any_radiometry(town, path, pixels):
    assert_finds_the_pile(town, save_image(path, pixels))


def stacked(*bands):
    return np.stack([NOISE if band is None else SCENE[band] for band in bands])


@pytest.mark.parametrize(
    ("pixels", "tags", "args"),
    [
        (stacked(0, 1, 2, None).astype("uint16") * 8, {}, []),
        (stacked(0, 1, 2, None) // 2 * 2, {"roles": ["red", "green", "blue", "alpha"]}, []),
        (
            stacked(2, 1, 0, None).astype("uint16"),
            {"roles": ["blue", "green", "red", "undefined"]},
            [],
        ),
        (stacked(2, 1, 0, None).astype("uint16"), {"names": ["Blue", "Green", "Red", "NIR"]}, []),
        (stacked(None, 2, 1, None, 0, None, None, None), {"photometric": "RGB"}, []),
        (stacked(None, None, 2, 1, 0), {}, ["--bands", "5,4,3"]),
    ],
    ids=["four", "nir-as-alpha", "tagged", "described", "worldview", "asked"],
)
def test_the_right_bands(town, path, pixels, tags, args):
    pixels = pixels.copy()
    if "alpha" in tags.get("roles", ()):
        pixels[3, :60, :60] = 0
    assert_finds_the_pile(town, save_image(path, pixels, **tags), *args)


def test_one_band_is_grey(path):
    image = describe_image(save_image(path, SCENE[:1].astype("uint16") * 8))
    colours, valid = read_image(image, image.grid(0.5))
    assert valid.all()
    assert np.ptp(colours, axis=2).max() == 0 and colours.std() > 40


def test_a_palette(town, path):
    save_image(path, np.where(SCENE[0] == SCENE[1], SCENE[0], 1)[None], photometric="palette")
    with rasterio.open(path, "r+") as image:
        image.write_colormap(1, {value: (value,) * 3 for value in range(256)} | {1: DEBRIS})
    assert_finds_the_pile(town, path)


def test_unknown_bands_are_asked_for(town, path):
    save_image(path, stacked(0, 1, 2, None, None, None))
    assert "--bands" in fails(*town.command(path))
    assert "bands 1 to 6" in fails(*town.command(path, "--bands", "7,2,1"))


GAP = shapely.Polygon([(110, 0), (200, 0), (200, 160), (150, 160)])
HOLED = paint((PILE, DEBRIS), (GAP, (0, 0, 0)))
REAL = HOLED.any(axis=0)


@pytest.mark.parametrize(
    ("pixels", "profile"),
    [
        (np.where(REAL, SCENE, 255), {"nodata": 255}),
        (np.where(REAL, SCENE.astype("uint16"), 65535), {"nodata": 65535}),
        (np.vstack([SCENE, REAL[None] * np.uint8(255)]), {"photometric": "RGB", "alpha": "yes"}),
        (HOLED, {"mask": REAL, "compress": "jpeg", "tiled": True}),
        (np.where(REAL, SCENE / 255, np.nan), {}),
        (np.where(REAL, SCENE / 255, -9999), {}),
        (HOLED, {}),
        (HOLED, {"compress": "jpeg", "tiled": True}),
    ],
    ids=["value", "16-bit", "alpha", "mask", "nan", "filler", "collar", "jpeg-collar"],
)
def test_nodata_is_not_seen_and_makes_no_damage(town, path, pixels, profile):
    save_image(path, pixels, **profile)
    result = assert_finds_the_pile(town, path, seen=WHOLE - GAP, within_m=5)
    assert not area_of(result, "coverage").intersects(GAP.buffer(-1.5))
    image = describe_image(path)
    colours, valid = read_image(image, image.grid(0.5))
    assert (colours[~valid] == FILL).all()


def test_lone_pixels_equal_to_nodata_leave_no_holes(town, path):
    save_image(path, np.where(NOISE < 8, 0, SCENE), nodata=0)
    assert_finds_the_pile(town, path, within_m=1)


def test_a_small_valid_corner_of_a_large_image_sets_the_stretch(path):
    pixels = np.zeros((1, 4000, 4000), "uint16")
    pixels[0, 250:570, 250:650] = SCENE[0].astype("uint16") * 8
    stretch = describe_image(save_image(path, pixels, nodata=0, tiled=True)).stretch
    assert 1600 < stretch.high[0] < 2200


def test_tiles_in_two_zones_give_one_result(town, tmp_path):
    west = town.image((PILE, DEBRIS), name="west.tif", size=(76, 160))
    only_east = paint((PILE, DEBRIS), (box(0, 0, 66, 160), (0, 0, 0)))
    east = save_warped(tmp_path / "east.tif", "EPSG:32636", pixels=only_east)
    result = assert_finds_the_pile(town, west, east, "--fill", within_m=2)
    assert result.features("coverage")[0]["properties"]["images"] == ["west.tif", "east.tif"]


def test_the_first_named_wins_where_tiles_overlap(town):
    west = town.image((PILE, DEBRIS), name="west.tif", size=(120, 160))
    extra = box(100, 100, 116, 120)
    east = town.image((extra, DEBRIS), name="east.tif", size=(110, 160), corner=(90, 0))
    assert_finds_the_pile(town, west, east)
    assert len(local_shapes(town.predict(east, west).features("damage"))) == 2


def test_an_image_mostly_on_another_needs_fill(town, path):
    after, other = save_image(path, HOLED), town.image(name="pre.tif")
    line = fails(*town.command(after, other))
    assert "after.tif" in line and "pre.tif" in line and "--fill" in line
    assert_finds_the_pile(town, after, other, "--fill")


def test_images_of_distant_places_are_refused(town, path):
    elsewhere = town.image(name="far.tif", crs="EPSG:32645")
    assert "run them apart" in fails(*town.command(town.image(), elsewhere))


@pytest.mark.parametrize("shape", [(21, 23), (131, 397), (9, 1101)])
def test_any_size_is_analysed_to_the_last_pixel(town, path, shape):
    pixels = paint(size=(560, 70))[:, : shape[0], : shape[1]]
    save_image(path, pixels, transform=north_up(pixels, corner=(3, 38)))
    extent = box(3, 38, 3 + shape[1] / 2, 38 + shape[0] / 2)
    seen = area_of(town.predict(path), "coverage")
    assert seen.buffer(0.51, join_style="mitre").covers(extent & box(0, 0, 260, 200))
    assert extent.buffer(0.51, join_style="mitre").covers(seen)


@pytest.mark.parametrize(("driver", "name"), [("JPEG", "after.jpg"), ("PNG", "after.png")])
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_world_file_needs_a_crs(town, tmp_path, driver, name):
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        path = save_image(tmp_path / name, SCENE, driver=driver, crs=None, worldfile=True)
    assert "--crs" in fails(*town.command(path))
    assert "CRS is unusable" in fails(*town.command(path, "--crs", "zone 37"))
    assert "check its CRS" in fails(*town.command(path, "--crs", "EPSG:4326"))
    assert_finds_the_pile(town, path, "--crs", CRS)
    path.with_suffix(".wld").unlink()
    assert "no georeference" in fails(*town.command(path, "--crs", CRS))


@pytest.mark.parametrize(("driver", "name"), [("JP2OpenJPEG", "a.jp2"), ("VRT", "a.vrt")])
def test_other_formats(town, path, driver, name):
    rasterio.shutil.copy(save_image(path, SCENE), path.with_name(name), driver=driver)
    assert_finds_the_pile(town, path.with_name(name))


def test_a_remote_cog_is_read_by_window(town, path):
    pixels = paint((PILE, DEBRIS), size=(2048, 2048))[:1].repeat(3, axis=0)
    pixels[:, -320:, :400] = SCENE
    save_image(path, pixels, driver="COG", compress="none", blocksize=256, overviews="none")
    with serving(path.parent) as server:
        result = town.predict(f"{server.address}/after.tif?key=secret")
        assert "does not open" in fails(*town.command(f"{server.address}/missing.tif"))
    assert alike(area_of(result, "damage"), PILE)
    assert "secret" not in result.out
    assert server.bytes_sent() < 0.6 * path.stat().st_size


def test_a_cog_in_a_bucket(town, path, monkeypatch):
    save_image(path, SCENE, driver="COG")
    with serving(path.parent.parent) as server:
        monkeypatch.setenv("AWS_S3_ENDPOINT", server.address.removeprefix("http://"))
        for name, value in [("NO_SIGN_REQUEST", "YES"), ("HTTPS", "NO"), ("VIRTUAL_HOSTING", "NO")]:
            monkeypatch.setenv(f"AWS_{name}", value)
        assert_finds_the_pile(town, f"s3://{path.parent.name}/after.tif")


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("a.tif", {}),
        ("a.tif", {"driver": "COG", "compress": "jpeg", "blocksize": 128}),
        ("a.jpg", {"driver": "JPEG"}),
        ("a.png", {"driver": "PNG"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
    ],
)
def test_a_truncated_file_leaves_no_output(town, tmp_path, name, profile):
    path = save_image(tmp_path / name, SCENE, **profile)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert name in fails(*town.command(path, "-o", tmp_path / "out.geojson"))
    assert not (tmp_path / "out.geojson").exists()


def test_a_corrupt_tile_is_not_taken_for_ground(town, path):
    data = bytearray(save_image(path, SCENE, driver="COG", compress="jpeg").read_bytes())
    data[9000:13000] = NOISE.tobytes()[:4000]
    path.write_bytes(data)
    assert "corrupt" in fails(*town.command(path))


def test_what_is_not_an_image(town, path):
    assert "No such file" in fails(*town.command(path))
    assert "does not open as an image" in fails(*town.command(town.roads))


@pytest.mark.parametrize(
    ("name", "colours", "least_valid"),
    [
        ("atlanta-nir-tagged-alpha.tif", (1, 2, 3), 0.99),
        ("cog-alpha.tif", (1, 2, 3), 0.85),
        ("cog-mask.tif", (1, 2, 3), 0.9),
        ("paris-lonlat.tif", (1, 2, 3), 0.95),
        ("shanghai-8band-uint16.tif", (5, 3, 2), 0.95),
        ("vegas-pan-uint16.tif", (1, 1, 1), 0.95),
        ("antakya-world-file.jpg", (1, 2, 3), 0.999),
    ],
)
def test_real_rasters_come_out_well_exposed(data, name, colours, least_valid):
    image = describe_image(data / "rasters" / name, crs=CRS)
    pixels, valid = read_image(image, image.grid(0.5))
    assert image.bands.colours == colours
    assert valid.mean() >= least_valid
    dark, bright = np.percentile(pixels[valid], [2, 98])
    assert dark < 50 and bright > 170


@pytest.mark.parametrize("name", ["paris-lonlat", "shanghai-8band-uint16", "vegas-pan-uint16"])
def test_real_rasters_with_their_roads(town, data, name):
    town.roads = data / "rasters" / f"{name.split('-')[0]}-roads.geojson"
    path = data / "rasters" / f"{name}.tif"
    seen = shapely.geometry.shape(town.predict(path).features("coverage")[0]["geometry"])
    footprint = describe_image(path).footprint
    assert (seen & footprint).area > 0.8 * footprint.area
    assert (seen - footprint).area < 0.02 * footprint.area
