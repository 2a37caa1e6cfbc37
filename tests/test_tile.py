import json

import numpy as np
import pytest
import shapely
from commands import fails, run
from hypothesis import given
from hypothesis import strategies as st
from painted import (
    DEBRIS,
    FRAME,
    SOUTH,
    WEST,
    colour_model,
    paint,
    save_image,
    save_roads,
    streets,
)
from shapely.affinity import translate
from tiles import write_tiles

from roaddmg.core.samples import UNKNOWN, read_image, read_plane, read_samples
from roaddmg.geo.shapes import geometries_of
from roaddmg.training.sample_tiles import tile_starts

HEAP = shapely.box(70, 30, 90, 50)


def save_layer(path, *shapes_and_properties):
    shapes, properties = zip(*shapes_and_properties, strict=True)
    geometries = geometries_of(FRAME.unproject([translate(s, WEST, SOUTH) for s in shapes]), None)
    features = [
        {"type": "Feature", "properties": own, "geometry": geometry}
        for own, geometry in zip(properties, geometries, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def at(plane, x, y):
    return plane[int((160 - y) * 2), int(x * 2)]


def planes(result, *keys):
    (tile,) = result.features()
    return [read_plane(tile["properties"][key]) for key in keys]


@pytest.fixture
def scene(tmp_path):
    return save_image(tmp_path / "after.tif", paint((HEAP, DEBRIS)))


@pytest.fixture
def heap(tmp_path):
    return save_layer(tmp_path / "heap.geojson", (HEAP, {}))


def test_labels_lie_on_the_image(tmp_path, scene, heap):
    options = ["--damage", heap, "--roads", save_roads(tmp_path / "roads.geojson", streets())]
    options += ["--ignore", save_layer(tmp_path / "i.geojson", (shapely.box(0, 100, 30, 160), {}))]
    options += ["--area", save_layer(tmp_path / "a.geojson", (shapely.box(0, 0, 150, 160), {}))]
    result = run("tile", scene, *options, "-o", tmp_path / "tiles")
    debris, road, prior = planes(result, "debris", "road", "prior")
    image = read_image(result.features()[0]["properties"]["image"]).astype(int)
    assert np.array_equal(debris == 1, image[..., 0] - image[..., 1] > 100)
    fringe, beyond, ignored, outside = (93, 40), (100, 40), (10, 150), (170, 80)
    assert [at(debris, *p) for p in (fringe, beyond, ignored, outside)] == [255, 0, 255, 255]
    assert [at(road, 150, y) for y in (40, 45, 60)] == [1, UNKNOWN, 0]
    assert prior[:, 300].sum() == 2


def test_hidden_ground_has_an_unlabelled_edge(tmp_path, scene, heap):
    wood = save_layer(tmp_path / "wood.geojson", (shapely.box(120, 90, 160, 130), {}))
    result = run("tile", scene, "--damage", heap, "--hidden", wood, "-o", tmp_path / "tiles")
    (hidden,) = planes(result, "hidden")
    assert "tiles: 1 tiles (" in result.err
    assert [at(hidden, x, 110) for x in (140, 116, 100)] == [1, UNKNOWN, 0]


def test_points_are_chosen_by_field(tmp_path, scene):
    graded = [
        (shapely.Point(x, 40), {"damage_gra": g}) for x, g in ((80, "Destroyed"), (150, "No"))
    ]
    arguments = ["tile", scene, "--damage", save_layer(tmp_path / "p.geojson", *graded)]
    arguments += ["-o", tmp_path / "tiles"]
    assert "--field damage_gra" in fails(*arguments)
    assert "it has destroyed, no" in fails(*arguments, "--field", "damage_gra", "--positive", "x")
    result = run(*arguments, "--field", "damage_gra", "--positive", "destroyed,damaged")
    (debris,) = planes(result, "debris")
    assert [at(debris, x, 40) for x in (80, 84, 89, 150)] == [1, 1, UNKNOWN, 0]


def test_a_scene_is_never_taken_as_intact_by_accident(tmp_path, scene):
    out = ["-o", tmp_path / "tiles"]
    assert "--intact" in fails("tile", scene, *out)
    far = save_layer(tmp_path / "far.geojson", (translate(HEAP, 9000), {}))
    assert "damage lies at" in fails("tile", scene, "--damage", far, *out)
    assert not planes(run("tile", scene, "--intact", *out), "debris")[0].any()


def test_near_centres_tiles_and_dates_share_splits(tmp_path, scene, heap):
    near = run("tile", scene, "--damage", heap, "--near", heap, "--size", 64, "-o", tmp_path / "n")
    assert np.argwhere(planes(near, "debris")[0] == 1).mean(0) == pytest.approx(31.5, abs=1)
    before = save_image(tmp_path / "before.tif", paint())
    splits = {}
    for tile in run(
        "tile", scene, before, "--intact", "--size", 64, "-o", tmp_path / "t"
    ).features():
        splits.setdefault(str(tile["geometry"]), []).append(tile["properties"]["split"])
    assert all(one == other for one, other in splits.values())
    assert len({one for one, _ in splits.values()}) > 1


def test_only_reviewed_stretches_are_labelled(tmp_path, scene):
    def stretch(y, grade, **more):
        return shapely.LineString([(20, y), (140, y)]), {"damage_gra": grade, **more}

    unreviewed = stretch(80, "Destroyed")
    options = ["--model", colour_model(tmp_path / "m.safetensors"), "-o", tmp_path / "tiles"]
    untouched = save_layer(tmp_path / "model.geojson", unreviewed)
    assert "no reviewed stretch" in fails("tile", scene, "--damage", untouched, *options)
    corrected = save_layer(
        tmp_path / "corrected.geojson",
        stretch(30, "Damaged", reviewed=True, shift_m=[0, 10]),
        stretch(120, "No visible damage", reviewed=True),
        unreviewed,
    )
    (debris,) = planes(run("tile", scene, "--damage", corrected, *options), "debris")
    places = (80, 40), (130, 40), (80, 120), (80, 80), (180, 10)
    assert [at(debris, *place) for place in places] == [1, UNKNOWN, 0, UNKNOWN, UNKNOWN]


def test_samples_are_resampled_and_verdicts_honoured(tmp_path):
    samples = write_tiles(tmp_path / "samples", ["train", "test", "val"], resolution_m=1)
    (tmp_path / "verdicts.csv").write_text("t2,reject\n")
    options = ["--size", 128, "--verdicts", tmp_path / "verdicts.csv"]
    run("tile", samples, *options, "-o", tmp_path / "tiles")
    tiles = [tile["properties"] for tile in read_samples([tmp_path / "tiles"])]
    assert [(t["source"], t["split"]) for t in tiles] == [("t0", "train")] * 4 + [
        ("t1", "test")
    ] * 4
    assert all(read_image(tile["image"]).shape == (128, 128, 3) for tile in tiles)
    assert all(read_plane(tile["prior"]).any(axis=0).mean() in (0, 1) for tile in tiles)
    assert "other settings" in fails("tile", samples, "-o", tmp_path / "tiles")


def test_a_name_in_a_stream_cannot_lead_out_of_the_folder(tmp_path):
    stream = write_tiles(tmp_path / "samples", ["train"]) / "samples.geojson"
    stream.write_text(stream.read_text().replace('"t0"', '"../../escaped"'))
    assert "plain name" in fails("tile", stream, "-o", tmp_path / "tiles")
    assert not list(tmp_path.rglob("escaped*"))


@given(st.integers(1, 5000), st.integers(32, 600))
def test_tiles_cover_every_pixel(length, size):
    starts = tile_starts(length, size)
    assert (starts[0], starts[-1]) == (0, max(0, length - size))
    assert (np.diff(starts) <= size).all()
