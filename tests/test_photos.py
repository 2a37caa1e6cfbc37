import csv
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from cameras import LAT, LON, red_model, red_quarter, street, write_gpx, write_photo
from commands import fails, run
from PIL import Image

from roaddmg.ground.features import FEATURE_NAMES
from roaddmg.ground.photos import read_pixels
from roaddmg.models.file import model_path

GPS = {"Latitude": (33, 27, 0), "LatitudeRef": "S", "Longitude": (70, 39, 36), "LongitudeRef": "W"}


@pytest.fixture
def red(tmp_path):
    return "--model", red_model(tmp_path / "red.safetensors")


def test_a_photo_becomes_a_frame_and_a_heat_map(tmp_path, red):
    photo = write_photo(tmp_path / "ruin.png", street(damaged=True))
    (frame,) = run("patches", photo, "--overlay", tmp_path / "out", *red).features("frame")
    wanted = {"source": str(photo), "time_s": None, "time": None, "damaged": True}
    assert wanted.items() <= frame["properties"].items()
    assert frame["geometry"] is None and red_quarter(frame)
    change = np.abs(np.array(Image.open(tmp_path / "out/ruin.jpg"), int) - street(damaged=True))
    assert change[:40, :80, 1].mean() > 15 and change[60:].mean() < 4


def test_photos_of_every_kind_come_upright_at_one_scale(tmp_path, red):
    ruin, folder = street(damaged=True), tmp_path / "fotoğraflar"
    write_photo(folder / "rotated.jpg", np.rot90(ruin), orientation=6)
    write_photo(folder / "rotated.heic", np.rot90(ruin), orientation=6)
    write_photo(folder / "Kahramanmaraş 地震.JPG", ruin)
    write_photo(folder / "alpha.png", np.dstack([ruin, np.full(ruin.shape[:2], 255, np.uint8)]))
    write_photo(folder / "deeper/48-megapixels.jpg", street(damaged=True, size=(9792, 4896)))
    cv2.imwrite(str(tmp_path / "16-bit.png"), ruin[..., ::-1].astype(np.uint16) * 257)
    Image.fromarray(ruin).convert("CMYK").save(folder / "print.tif")
    (folder / "._rotated.jpg").write_bytes(b"left by macOS")
    (folder / "notes.txt").write_text("not a photo")
    frames = run("patches", folder, tmp_path / "16-bit.png", *red).features()
    assert [red_quarter(frame) for frame in frames] == [True] * 7


@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(16), np.uint16(257)])
def test_grey_of_any_depth_keeps_its_tones(tmp_path, gain):
    Image.fromarray(street()[..., 0] * gain).save(tmp_path / "grey.png")
    assert np.abs(read_pixels(tmp_path / "grey.png", 96) - street().astype(int)).max() <= 1


def test_a_corrupt_photo_is_named_and_the_others_are_scored(tmp_path, red):
    paths = [write_photo(tmp_path / f"photos/{name}.jpg") for name in "abc"]
    paths[1].write_bytes(paths[1].read_bytes()[:-200])
    result = run("patches", tmp_path / "photos", *red, code=1)
    assert [f["properties"]["source"] for f in result.features()] == list(map(str, paths[::2]))
    assert "b.jpg" in result.err.splitlines()[-1] and result.err.count("b.jpg") == 1
    assert "b.jpg" in fails("patches", paths[1], "-o", tmp_path / "out.geojson", *red)
    assert not (tmp_path / "out.geojson").exists()


def test_a_photo_past_the_pixel_limit_is_refused_from_its_header(tmp_path, red):
    data = write_photo(tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + data[24:29]
    patched = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    (tmp_path / "huge.png").write_bytes(patched)
    assert "limit of 250 megapixels" in fails("patches", tmp_path / "huge.png", *red)


@pytest.mark.parametrize(
    ("reason", "pixels"),
    [
        ("dark", street(damaged=True) // 8),
        ("covered", np.full((96, 192, 3), (200, 70, 60), np.uint8)),
        ("blurred", cv2.GaussianBlur(street(damaged=True), (0, 0), 6)),
    ],
)
def test_a_picture_that_shows_nothing_gets_no_verdict(tmp_path, red, reason, pixels):
    (frame,) = run("patches", write_photo(tmp_path / "a.png", pixels), *red).features()
    assert (frame["properties"]["damaged"], frame["properties"]["unusable"]) == (None, reason)


def test_exif_gives_the_position_unless_there_was_no_fix(tmp_path, red):
    stamp = {"DateStamp": "2023:02:07", "TimeStamp": (9, 0, 5)}
    write_photo(tmp_path / "a.jpg", gps=GPS | stamp, taken="2023:02:07 06:00:05")
    write_photo(tmp_path / "b.jpg", gps=GPS | {"Status": "V"}, taken="0000:00:00 00:00:00")
    write_photo(tmp_path / "c.jpg", gps=GPS | {"Latitude": (0, 0, 0), "Longitude": (0, 0, 0)})
    fixed, *others = run("patches", tmp_path, *red).features()
    assert fixed["geometry"]["coordinates"] == [-70.66, -33.45]
    assert fixed["properties"]["time"] == "2023-02-07T09:00:05Z"
    assert [(f["geometry"], f["properties"]["time"]) for f in others] == [(None, None)] * 2


@pytest.mark.parametrize(("zone", "offset"), [("+03:00", "0"), (None, "-03:00"), (None, "-10800")])
def test_a_photo_without_gps_is_placed_on_the_track(tmp_path, red, zone, offset):
    photo = write_photo(tmp_path / "a.jpg", taken="2023:02:07 12:00:10", zone=zone)
    options = "--track", write_gpx(tmp_path / "t.gpx"), "--time-offset", offset
    (frame,) = run("patches", photo, *options, *red).features()
    assert frame["geometry"]["coordinates"] == pytest.approx([LON + 0.001, LAT])


def test_heat_maps_replace_neither_photos_nor_one_another(tmp_path, red):
    for name in ("in/x/a.jpg", "in/x/a.png", "in/y/a.jpg"):
        write_photo(tmp_path / name)
    for _ in range(2):
        run("patches", tmp_path / "in", "--overlay", tmp_path / "in/out", *red)
    assert len(list((tmp_path / "in/out").rglob("*.jpg"))) == 3
    assert "also an input" in fails("patches", tmp_path / "in", "--overlay", tmp_path / "in", *red)


def test_features_are_written_for_every_patch(tmp_path, red):
    photo = write_photo(tmp_path / "a.png", street(damaged=True))
    run("patches", photo, "--features", tmp_path / "f.csv", *red)
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    assert len(rows) == 6 * 12 and tuple(rows[0])[-38:] == FEATURE_NAMES
    assert float(rows[0]["r_mean"]) == 1


def test_names_may_come_on_stdin(tmp_path, red):
    a, b, c = (str(write_photo(tmp_path / f"{name}.jpg")) for name in ("a ş", "b", "c"))
    for arguments, listed in (([], f"{a}\r\n\n{b}\n{c}"), ([a, "-", c], f"{b}\n")):
        frames = run("patches", *arguments, *red, stdin=listed).features()
        assert [frame["properties"]["source"] for frame in frames] == [a, b, c]
    assert "stdin: is empty" in fails("patches", *red, stdin="")
    assert "their names" in fails("patches", *red, stdin=(tmp_path / "b.jpg").read_bytes())
    assert "also an input" in fails("patches", "--features", b, *red, stdin=b)


def test_missing_and_empty_inputs_are_named(tmp_path):
    assert "gone.jpg: no such file" in fails("patches", tmp_path / "gone.jpg")
    assert "has no photos or videos" in fails("patches", tmp_path)


@pytest.mark.parametrize("model", ["photos", "mlp38"])
def test_the_shipped_models_are_small_and_need_no_torch(tmp_path, model):
    script = "import sys; sys.modules['torch'] = None; from roaddmg.cli.main import main; main()"
    arguments = ["patches", write_photo(tmp_path / "a.jpg"), "--model", model]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert b'"kind":"frame"' in done.stdout, done.stderr
    assert model_path(model).stat().st_size < 15e6


def test_the_shipped_model_tells_real_ruins_from_real_streets(data):
    photos = sorted((data / "photos").glob("*/*/*0.jpg"))
    verdicts = [f["properties"]["damaged"] for f in run("patches", *photos).features()]
    assert np.mean(np.equal(verdicts, [p.parent.name == "damage" for p in photos])) >= 0.95


def test_real_camera_files(data):
    frames = run("patches", data / "camera").features()
    named = {frame["properties"]["source"].rpartition("/")[2]: frame for frame in frames}
    assert named["gps-1.jpg"]["geometry"]["coordinates"] == pytest.approx([11.88, 43.47], abs=0.01)
    upright, rotated = (read_pixels(data / f"camera/orientation-{n}.jpg", 288) for n in (1, 6))
    assert np.corrcoef(upright.ravel(), rotated.ravel())[0, 1] > 0.9
    assert {frame["properties"]["damaged"] for frame in frames} == {False}
