import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from commands import fails, run
from hypothesis import given
from hypothesis import strategies as st
from pairs import contents, draw_pair, load, properties, write_pairs
from PIL import Image
from pyproj import Transformer
from scipy.ndimage import distance_transform_edt, label

from roaddmg.core.samples import split_of
from roaddmg.synthesis.masks import MaskShape, damage_mask
from roaddmg.synthesis.skeleton import centre_line

EIGHT = np.ones((3, 3))


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs")


@given(st.integers(0, 10**6), st.sampled_from([0, 2, 15]), st.sampled_from([0.3, 0.5, 1]))
def test_every_part_of_a_mask_lies_on_the_road_and_within_the_spill(seed, spill_m, resolution_m):
    road = draw_pair(seed % 5, (90, 110), road_px=1 + seed % 9)[1]
    shape = MaskShape(spill_m=spill_m)
    mask = damage_mask(road, resolution_m, shape, np.random.default_rng(seed))
    parts, count = label(mask, EIGHT)
    assert count and set(parts[road & mask]) == set(range(1, count + 1))
    assert distance_transform_edt(~road)[mask].max() <= 1.02 * spill_m / resolution_m + 2.3


def test_axes_are_full_lengths_in_metres():
    shape = MaskShape((1, 1), (30, 30), 0)
    road = np.ones((900, 900), bool)
    for resolution_m in (0.5, 1):
        mask = damage_mask(road, resolution_m, shape, np.random.default_rng(1))
        assert mask.any(0).sum() == pytest.approx(30 / resolution_m + 4, abs=1)


@given(st.integers(0, 10**6))
def test_the_centre_line_is_thin_and_keeps_the_road_connected(seed):
    rng = np.random.default_rng(seed)
    road = np.zeros((80, 80), np.uint8)
    cv2.polylines(
        road, [rng.integers(12, 68, (3, 2), np.int32)], False, 1, int(rng.integers(2, 12))
    )
    line = centre_line(road > 0)
    assert road[line].all() and label(line, EIGHT)[1] == 1
    assert (line[1:, 1:] & line[:-1, 1:] & line[1:, :-1] & line[:-1, :-1]).sum() <= 1


def test_the_centre_line_runs_down_the_middle_to_the_edge():
    road = np.zeros((40, 60), bool)
    road[10:21] = True
    assert np.argwhere(centre_line(road)).tolist() == [[15, column] for column in range(60)]


def test_pairs_become_labelled_variants(pairs, tmp_path):
    options = ("--variants", 10, "--undamaged", 0.3, "--axes", 20, 40)
    samples = properties(run("mask", pairs, *options, "-o", tmp_path / "masks"))
    assert Counter(sample["source"] for sample in samples) == {"0": 10, "1": 10}
    masks = [load(sample, "mask") > 0 for sample in samples]
    damaged = [mask.tobytes() for mask in masks if mask.any()]
    assert 10 <= len(damaged) == len(set(damaged)) < 20
    for sample, mask in zip(samples, masks, strict=True):
        road = draw_pair(int(sample["source"]))[1]
        assert (load(sample, "debris") == mask).all() and (load(sample, "road") == road).all()
        assert 0 < load(sample, "prior").sum() < road.sum() / 10
        assert sample["split"] == split_of(sample["source"], 0)
        assert (mask & ~road).any() == mask.any()


def test_the_split_is_seven_two_one():
    shares = Counter(split_of(str(source), 0) for source in range(5000))
    assert [shares[s] / 5000 for s in ("train", "val", "test")] == pytest.approx(
        [0.7, 0.2, 0.1], abs=0.02
    )


def test_masks_depend_on_the_name_and_seed_alone(pairs, tmp_path):
    run("mask", pairs, "-o", tmp_path / "all")
    run("mask", shutil.copytree(pairs, tmp_path / "copy") / "1_sat.jpg", "-o", tmp_path / "one")
    run("mask", pairs, "--seed", 1, "-o", tmp_path / "other")
    assert contents(tmp_path / "one").items() < contents(tmp_path / "all").items()
    assert contents(tmp_path / "other") != contents(tmp_path / "all")


def test_images_of_one_name_in_two_folders_stay_apart(tmp_path):
    for city in "ab":
        write_pairs(tmp_path / "in" / city, 1)
    samples = properties(run("mask", tmp_path / "in", "--variants", 1, "-o", tmp_path / "masks"))
    assert [sample["source"] for sample in samples] == ["a-0", "b-0"]


def test_a_mask_of_zeros_and_ones_marks_road(pairs, tmp_path):
    road = draw_pair(0)[1]
    Image.fromarray(road.astype(np.uint8)).save(pairs / "0_mask.png")
    sample = properties(run("mask", pairs, "-o", tmp_path / "masks"))[0]
    assert (load(sample, "road") == road).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: Image.new("L", (50, 50), 255).save(f / "1_mask.png"), "1_mask.png: is 50×50 px"),
        (lambda f: Image.new("L", (200, 160)).save(f / "1_mask.png"), "1_mask.png: marks no road"),
        (
            lambda f: (f / "1_sat.jpg").write_bytes((f / "1_sat.jpg").read_bytes()[:3000]),
            "1_sat.jpg: is damaged",
        ),
    ],
)
def test_a_bad_pair_is_named_and_finished_work_stays(pairs, tmp_path, spoil, message):
    masks = tmp_path / "masks"
    spoil(pairs)
    assert message in fails("mask", pairs, "-o", masks)
    assert "has no samples.geojson" in fails("inpaint", masks, "-o", tmp_path / "painted")
    shutil.rmtree(pairs)
    assert "1 of 2 were done" in run("mask", write_pairs(pairs), "-o", masks).err


def test_missing_inputs_fail_before_any_work(pairs, tmp_path):
    masks = tmp_path / "masks"
    (pairs / "1_mask.png").unlink()
    assert "1_sat.jpg: has no road mask" in fails("mask", pairs, "-o", masks)
    assert "No such file" in fails("mask", tmp_path / "absent", "-o", masks)
    (tmp_path / "empty").mkdir()
    assert "holds no images" in fails("mask", tmp_path / "empty", "-o", masks)
    assert not masks.exists()


def test_samples_keep_their_labels_and_a_heap_crosses_an_unknown_verge(tmp_path):
    image, road = draw_pair()
    verge = (distance_transform_edt(~road) <= 6) & ~road
    debris = np.zeros(road.shape, np.uint8)
    debris[:9, :9], debris[-9:, -9:] = 1, 255
    layers = {"image": image, "road": np.where(verge, 255, road), "debris": debris}
    for key, pixels in layers.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{key}.png")
    described = {"kind": "sample", "split": "val"} | {k: str(tmp_path / f"{k}.png") for k in layers}
    stream = json.dumps({"type": "Feature", "properties": described})
    for sample in properties(run("mask", "--undamaged", 0, "-o", tmp_path / "m", stdin=stream)):
        mask = load(sample, "mask") > 0
        assert (load(sample, "debris") == np.where(mask, 1, debris)).all()
        assert mask[verge].any() and sample["split"] == "val"


def write_scene(folder, north_m):
    """600 m by 60 m at 1 m, its last 50 m nodata, and a road that far north of its south edge."""
    pixels = np.tile(draw_pair(shape=(60, 200))[0], (1, 3, 1))
    pixels[:, 550:] = 0
    place = {"crs": "EPSG:32637", "transform": Affine(1, 0, 300_000, 0, -1, 4_100_060)}
    with rasterio.open(
        folder / "scene.tif", "w", width=600, height=60, count=3, dtype="uint8", nodata=0, **place
    ) as out:
        out.write(pixels.transpose(2, 0, 1))
    to_lonlat = Transformer.from_crs(32637, 4326, always_xy=True).transform
    line = [to_lonlat(x, 4_100_000 + north_m) for x in (299_990, 300_610)]
    road = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": line}}
    (folder / "roads.geojson").write_text(json.dumps(road))
    return folder / "scene.tif", "--roads", folder / "roads.geojson"


def test_a_georeferenced_image_is_cut_along_its_roads(tmp_path):
    result = run("mask", *write_scene(tmp_path, 20.25), "--undamaged", 0, "-o", tmp_path / "masks")
    samples = properties(result)
    assert len(samples) == 6 and len({sample["split"] for sample in samples}) == 1
    assert all(sample["geometry"]["type"] == "Polygon" for sample in result.features())
    for sample in samples:
        road, mask = load(sample, "road"), load(sample, "mask") > 0
        assert load(sample, "image").shape == (120, 600, 3)
        assert set(np.argwhere(load(sample, "prior"))[:, 0]) == {79}
        assert road[75:84, :400].all() and not road[:60, :400].any()
        assert (mask & (road == 1)).any() and not mask[road == 255].any()
    assert (load(samples[-1], "debris")[:, -90:] == 255).all()


def test_roads_elsewhere_are_refused(tmp_path):
    assert "no drivable road" in fails("mask", *write_scene(tmp_path, 9000), "-o", tmp_path / "m")


@pytest.mark.parametrize("ending", [".geojsonl", ".ndjson", ".JSON"])
def test_mask_and_tile_both_know_a_stream_by_its_ending(tmp_path, ending):
    masks = run("mask", write_pairs(tmp_path / "pairs"), "--variants", 1, "-o", tmp_path / "masks")
    stream = tmp_path / f"painted{ending}"
    stream.write_text(run("inpaint", "--sequence", "-o", tmp_path / "painted", stdin=masks.out).out)
    assert len(properties(run("mask", stream, "--variants", 1, "-o", tmp_path / "again"))) == 2
    assert len(properties(run("tile", stream, "--size", 256, "-o", tmp_path / "tiles"))) == 2
