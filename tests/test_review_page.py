"""The review page in headless Chromium, opened from a file. These skip without a browser."""

import io
import json
import re
import shutil

import numpy as np
import pytest
import shapely
from cameras import START, red_model, street, write_gpx, write_video
from commands import run
from painted import DEBRIS, ROAD, colour_model, paint, save_image
from pairs import properties, write_pairs
from PIL import Image
from streams import collection, road, values

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = '</script><img src=x onerror="document.title=1"> $title & Çınar'
PILE = shapely.box(85, 25, 115, 55)
ROADS = [
    road((20, 40), (180, 40), name=MARKUP, damage_gra="Destroyed", osm_id=2**62 + 1, width=6.0),
    road((20, 130), (120, 130), name="Second", damage_gra="Damaged", confidence=0.8),
    road((20, 40), (20, 130), name="Third", damage_gra="Possibly damaged"),
    road((50, 80), (150, 80), name="İnönü Caddesi", damage_gra="No visible damage"),
    road((180, 40), (400, 40), name="Beyond", damage_gra="Not Analysed"),
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A tab with storage of its own, which must neither fail nor ask the network for anything."""
    with browser.new_context(viewport={"width": 1280, "height": 720}, offline=True) as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        yield tab
    assert not faults


@pytest.fixture(scope="module")
def town_map(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    after = save_image(folder / "<b>after.tif", paint((PILE, DEBRIS)))
    before = save_image(folder / "before.tif", paint((PILE, ROAD)))
    options = ["--image", after, "--before", before, "--title", MARKUP, "--credit", MARKUP]
    run("review", *options, "-o", folder / "map.html", stdin=collection(*ROADS))
    return folder / "map.html"


def visit(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body:not(.loading)")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, path):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path)
    return json.loads(path.read_bytes())["features"]


def totals(page):
    return [
        float(text.removesuffix(" km")) for text in page.locator("#legend b").all_text_contents()
    ]


def pixels_of(canvas):
    """What a canvas shows, once something has been drawn."""
    drawn = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[3]"
    canvas.page.wait_for_function(drawn, arg=canvas.element_handle())
    return np.array(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB"), int)


def main_channel_at_centre(canvas):
    pixels = pixels_of(canvas)
    return pixels[len(pixels) // 2, pixels.shape[1] // 2].argmax()


def test_decisions_survive_a_reload_and_feed_the_other_commands(page, town_map, tmp_path):
    visit(page, town_map)
    assert totals(page) == [0.16, 0.1, 0.09, 0.1, 0.22, 0.67]
    press(page, "Enter", "r", "1")
    assert totals(page)[:4] == [0.25, 0, 0, 0.2]
    visit(page, town_map)
    expect(page.locator("#status")).to_have_text("Reviewed 3 of 3 flagged")
    press(page, "u")
    expect(page.locator("#name")).to_have_text("Third")
    expect(page.locator("#verdict")).to_have_text("Possibly damaged")
    # The middle of the map is the middle of the image, where an unflagged street lies.
    page.locator("#map").click()
    expect(page.locator("#name")).to_have_text("İnönü Caddesi")
    press(page, "2")
    expect(page.locator("#unsaved")).to_have_text("3")

    corrected = tmp_path / "corrected.geojson"
    saved = save(page, corrected)
    expect(page.locator("#unsaved")).to_be_hidden()
    expected = json.loads(collection(*ROADS))["features"]
    for index, grade in ((0, "Destroyed"), (1, "No visible damage"), (3, "Damaged")):
        own = expected[index]["properties"]
        own |= {"model_gra": own["damage_gra"], "damage_gra": grade, "reviewed": True}
    assert saved == expected
    assert isinstance(saved[0]["properties"]["width"], float)
    assert len(corrected.read_text(encoding="utf-8").splitlines()) == len(ROADS) + 2

    assert run("score", corrected, "--gt", corrected, "--json").json["by_length"]["f1"] == 1
    reach = values(run("access", corrected).features("road"), "reach")
    assert reach.count("blocked") == 2
    assert run("closures", corrected).features()
    scene = town_map.with_name("<b>after.tif")
    options = ["--model", colour_model(tmp_path / "m.safetensors"), "--size", 128]
    assert run("tile", scene, "--damage", corrected, *options, "-o", tmp_path / "t").features()

    # A second round inherits only what the file says, and keeps the model's first grade.
    run("review", corrected, "-o", tmp_path / "again.html")
    visit(page, tmp_path / "again.html")
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.locator("#name")).to_have_text("Third")
    page.fill("#search", "inonu")
    press(page, "Enter", "1")
    again = save(page, corrected)[3]["properties"]
    assert (again["damage_gra"], again["model_gra"]) == ("Destroyed", "No visible damage")


def test_pictures_text_phone_and_paper(page, town_map):
    visit(page, town_map)
    assert page.title() == page.text_content("#name") == page.text_content("h1") == MARKUP
    assert f"{MARKUP} · After: <b>after.tif" in page.text_content("#credits")
    assert page.locator("img").count() == 0
    middle = shapely.geometry.shape(ROADS[0]["geometry"]).centroid
    assert page.text_content("#place") == f"{middle.y:.5f}, {middle.x:.5f}"
    before, after = page.locator("#pictures canvas:not(.marks)").all()
    assert (main_channel_at_centre(before), main_channel_at_centre(after)) == (2, 0)

    # The image is 200 m wide and fills the map's width or its height.
    area, bar = (page.locator(name).bounding_box() for name in ("#map", "#map .scale-bar"))
    metres = float(page.text_content("#map .scale-bar").removesuffix(" m"))
    scale = min(area["width"] / 200, area["height"] / 160)
    assert bar["width"] / metres == pytest.approx(scale, rel=0.02)
    drawn = pixels_of(page.locator("#map canvas").first)
    for colour in ((230, 152, 0), (255, 255, 0), (156, 156, 156)):
        assert (drawn == colour).all(axis=2).sum() > 100

    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4", landscape=True))) == 1
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("#reject")
    expect(page.locator("#name")).to_have_text("Second")


def test_a_held_key_decides_once_and_a_browser_without_storage_warns(page, town_map):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    visit(page, town_map)
    page.keyboard.down("r")
    page.keyboard.down("r")
    expect(page.locator("#status")).to_have_text("Reviewed 1 of 3 flagged")
    expect(page.locator("#warning")).to_contain_text("Save before you reload")


def test_screening_decides_which_samples_are_tiled(page, tmp_path):
    masks = run(
        "mask", write_pairs(tmp_path / "pairs", 3), "--variants", 1, "-o", tmp_path / "masks"
    )
    painted = run("inpaint", "-o", tmp_path / "painted", stdin=masks.out).features()
    for sample, reason in zip(painted, (None, "texture", None), strict=True):
        sample["properties"]["rejected"] = reason
    run("review", "-o", tmp_path / "page.html", stdin=collection(*painted))
    visit(page, tmp_path / "page.html")
    expect(page.locator("figcaption")).to_have_text(["Original", "Painted"])
    press(page, "r", "ArrowRight", "Enter")
    verdicts = tmp_path / "verdicts.geojson"
    saved = save(page, verdicts)
    assert values(saved, "rejected") == ["by a person", None, None]
    assert values(saved, "reviewed") == [True, True, None]
    tiles = run("tile", verdicts, "-o", tmp_path / "tiles")
    assert {tile["source"] for tile in properties(tiles)} == set(values(saved[1:], "source"))


def test_frames_of_a_drive_are_shown_and_corrected(page, tmp_path):
    clip = write_video(tmp_path / "drive.mp4", [street()] * 10 + [street(True)] * 10, start=START)
    options = ["--model", red_model(tmp_path / "m.safetensors"), "--fps", 1, "--smooth", 0]
    frames = run("patches", clip, *options, "--track", write_gpx(tmp_path / "drive.gpx"))
    run("review", "-o", tmp_path / "page.html", stdin=frames.out)
    visit(page, tmp_path / "page.html")
    expect(page.locator("#name")).to_have_text("drive.mp4 at 0:01.0")
    expect(page.locator("#map")).to_be_visible()
    press(page, "h")
    shown = pixels_of(page.locator("#pictures canvas").first)
    height, width, _ = shown.shape
    assert np.ptp(shown[height * 2 // 5, width * 2 // 5]) > 100
    assert np.ptp(shown[height * 3 // 5, width * 3 // 5]) < 20
    press(page, "r")
    saved = save(page, tmp_path / "frames.geojson")
    assert values(saved, "damaged") == [False, False]
    assert values(saved, "model_damaged") == [None, True]
