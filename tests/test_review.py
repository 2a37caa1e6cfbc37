"""What `review` puts into a page. test_review_page.py uses the page in a browser."""

import base64
import gzip
import io
import json
import re

import numpy as np
import pytest
import shapely
from cameras import street, write_photo
from commands import fails, run
from hypothesis import given
from hypothesis import strategies as st
from painted import DEBRIS, ROAD, SOUTH, WEST, north_up, paint, save_image
from pairs import write_pairs
from PIL import Image
from streams import collection, coverage, feature, line, pile, road, save, town
from tiles import write_tiles

from roaddmg.review.roads import ROADS


class Content:
    def __init__(self, html):
        lines = re.search(r'data-digest="\w+">([^<]*)<', html)[1].split("\n")
        packed, *self.pictures = map(base64.b64decode, lines)
        self.data = json.loads(gzip.decompress(packed))
        self.docket = self.data["dockets"][0]
        self.queue = [self.docket["items"][index] for index in self.docket["queue"]]

    def picture(self, index):
        return Image.open(io.BytesIO(self.pictures[index])).convert("RGBA")

    def finest_at(self, x, y, label="After"):
        """Metres per pixel and the colour of the finest imagery at a place in the scene."""
        place = np.array([WEST + x, -(SOUTH + y)]) * 10
        for sheet in reversed(self.data["imagery"][label]):
            tile, pixel = np.divmod((place - sheet["origin"]) // sheet["pixel"], sheet["side"])
            index = sheet["tiles"].get(f"{tile[0]:.0f},{tile[1]:.0f}")
            if index is not None and (rgba := self.picture(index).getpixel(tuple(pixel)))[3]:
                return sheet["pixel"] / 10, rgba[:3]
        return None


def review(*args, features=()):
    result = run("review", *args, stdin=collection(*features))
    return Content(result.out), result


def test_patches_are_graded_and_the_worst_is_queued_first():
    weak = road((0, 50), (100, 50), name="Weak", damage_gra="Possibly damaged", confidence=0.99)
    gone = road((0, 70), (100, 70), name="Unknown", damage_gra="Destroyed")
    rail = road((0, 90), (100, 90), obj_type="212-Railways", damage_gra="No visible damage")
    content, result = review(features=[weak, gone, rail, *town()])
    assert [item["title"] for item in content.queue] == ["Unnamed road", "Çınar Sokağı", "Weak"]
    assert sum(item["weight"] for item in content.docket["items"]) == pytest.approx(0.5, abs=1e-3)
    assert len(content.data["debris"]) == 1
    assert "roads to review: 3" in result.err


def test_roads_and_debris_are_moved_onto_the_imagery():
    features = [road((0, 0), (150, 0)), pile(60, -6, 80, 6), coverage(shift_m=[4.0, -3.0])]
    content, _ = review(features=features)
    corner = np.array([WEST, -SOUTH])
    line = np.reshape(content.queue[0]["paths"][0], (-1, 2)) / 10 - corner
    debris = np.reshape(content.data["debris"][0], (-1, 2)) / 10 - corner
    assert line[0] == pytest.approx([4, 3], abs=0.1)
    assert debris.min(axis=0) == pytest.approx([64, -3], abs=0.1)


def test_a_glob_of_images_makes_one_mosaic_in_which_the_first_wins(tmp_path):
    everywhere = shapely.box(0, 0, 200, 160)
    red, blue = (paint((everywhere, colour)) for colour in (DEBRIS, ROAD))
    hole = np.full(red.shape[1:], 255, np.uint8)
    hole[:, 300:] = 0
    first = save_image(tmp_path / "after-1.tif", red, mask=hole)
    second = save_image(tmp_path / "after-2.tif", blue, transform=north_up(blue, corner=(100, 0)))
    roads = save(tmp_path / "roads.geojson", road((0, 80), (290, 80), damage_gra="Damaged"))
    content, _ = review("--image", first, second, roads, "--before", second)
    assert [np.argmax(content.finest_at(x, 80)[1]) for x in (50, 120, 170, 280)] == [0, 0, 2, 2]
    assert content.finest_at(50, 80, "Before") is None
    assert "After: after-1.tif, after-2.tif" in content.data["credits"]
    assert not content.data["notes"]


@pytest.fixture(scope="module")
def noisy_scene(tmp_path_factory):
    return save_image(tmp_path_factory.mktemp("scene") / "after.tif", paint(size=(640, 640)))


def test_under_a_size_limit_flagged_roads_keep_their_resolution(noisy_scene):
    flagged = road((40, 40), (140, 140), damage_gra="Damaged")
    clear = road((500, 500), (600, 600), damage_gra="No visible damage")
    content, result = review("--image", noisy_scene, "--max-size", 0.3, features=[flagged, clear])
    assert len(result.out.encode()) <= 300_000
    assert {content.finest_at(at, at + 10)[0] for at in range(40, 141, 10)} == {0.5}
    assert content.finest_at(550, 550)[0] > 0.5
    assert "full resolution within" in content.data["notes"][0]
    assert "--max-size allows more" in result.err


def test_when_flagged_roads_lose_resolution_the_page_says_so(noisy_scene):
    roads = [road((0, y), (640, y), damage_gra="Damaged") for y in range(20, 640, 40)]
    content, result = review("--image", noisy_scene, "--max-size", 0.2, features=roads)
    resolution_m, _ = content.finest_at(300, 300)
    assert len(result.out.encode()) <= 200_000
    assert len(content.queue) == len(roads)
    assert resolution_m > 0.5
    assert f"shown at {resolution_m:g} m" in content.data["notes"][0]


def test_with_nothing_flagged_the_map_still_has_imagery(noisy_scene):
    roads = [road((0, 0), (640, 640), damage_gra="No visible damage")]
    content, _ = review("--image", noisy_scene, "--max-size", 0.2, features=roads)
    assert not content.queue
    assert content.finest_at(600, 50)


def test_photos_shrink_to_fit_and_none_is_dropped(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (400, 600, 3), np.uint8)
    photo = str(write_photo(tmp_path / "a.jpg", noise))
    frames = [feature(None, kind="frame", source=photo, damaged=n == 3) for n in range(6)]
    content, result = review("--max-size", 0.2, features=frames)
    damaged, *others = [content.picture(item["pictures"]["Frame"]).width for item in content.queue]
    assert len(result.out.encode()) <= 200_000
    assert len(others) == 5
    assert max(others) < damaged < 600
    assert f"as little as {min(others)} px" in content.data["notes"][0]
    assert "raise --max-size" in fails("review", "--max-size", 0.1, stdin=collection(*frames * 20))


def test_a_frame_whose_file_is_gone_is_kept_and_named(tmp_path):
    there = write_photo(tmp_path / "there.jpg", street())
    sources = [str(there), str(tmp_path / "gone.jpg")]
    content, result = review(features=[feature(None, kind="frame", source=s) for s in sources])
    assert [bool(item["pictures"]) for item in content.queue] == [True, False]
    assert "gone.jpg: is not there" in result.err


def test_samples_come_from_a_folder_or_its_stream(tmp_path):
    write_tiles(tmp_path / "tiles")
    from_folder = run("review", tmp_path / "tiles").out
    assert len(Content(from_folder).queue) == 8
    assert run("review", tmp_path / "tiles" / "samples.geojson").out == from_folder


def test_undamaged_samples_say_so_and_come_last(tmp_path):
    masks = run("mask", write_pairs(tmp_path / "p"), "--undamaged", 0.5, "-o", tmp_path / "masks")
    queue = Content(run("review", stdin=masks.out).out).queue
    said = ["no damage is labelled" in item["facts"] for item in queue]
    assert said == [not item["outline"] for item in queue] == sorted(said)
    assert set(said) == {True, False}


def test_bad_input_is_refused_and_leaves_the_old_page(tmp_path, noisy_scene):
    page = tmp_path / "map.html"
    page.write_text("old")
    far = collection(road((9000, 0), (9100, 0), damage_gra="Damaged"))
    elsewhere = fails("review", "--image", noisy_scene, "-o", page, stdin=far)
    assert "after.tif: shows none" in elsewhere
    assert elsewhere.count("lon ") == 2
    assert "holds no roads, samples or frames" in fails("review", "-o", page, stdin=collection())
    assert "no grades" in fails("review", "-o", page, stdin=collection(line((0, 0), (9, 0))))
    assert "cut short" in fails("review", "-o", page, stdin=collection(*town())[:-9])
    ragged = collection(feature(None, kind="frame", source="a.jpg", patches=[[1], [1, 0]]))
    assert "a.jpg: its patches are not a grid" in fails("review", "-o", page, stdin=ragged)
    assert "end its name in .html" in fails("review", "-o", tmp_path / "roads.gpkg", stdin=far)
    assert "also an input" in fails("review", "--image", noisy_scene, "-o", noisy_scene, stdin=far)
    assert "needs --image" in run("review", "--before", noisy_scene, stdin=far, code=2).err
    assert page.read_text() == "old"


@given(st.dictionaries(st.text(), st.text() | st.integers(-(2**63), 2**63) | st.none()))
def test_an_item_holds_its_whole_feature(properties):
    original = road((0, 0), (9, 0))
    original["properties"] = {**properties, "damage_gra": "Damaged"}
    item = ROADS.item(original, "", [], 0)
    restored = json.loads(item.head + "}}")
    restored["properties"] |= item.tail
    assert restored == original


def test_a_cems_grading_on_real_imagery(data, tmp_path):
    place = data / "earthquakes" / "antakya"
    run("review", place / "cems.shp", "--image", place / "after-1.tif", "-o", tmp_path / "a.html")
    content = Content((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert {item["model_value"] for item in content.queue} == {"Destroyed", "Damaged"}
    assert content.data["imagery"]["After"][-1]["pixel"] == 5
    assert any("Copernicus" in credit for credit in content.data["credits"])
