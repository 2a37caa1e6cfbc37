import json
import shutil

import cv2
import numpy as np
import pytest
from commands import fails, run
from pairs import contents, draw_pair, load, properties, write_pairs
from PIL import Image

from roaddmg.synthesis.painter import Canvas
from roaddmg.synthesis.paste import PastePainter
from roaddmg.synthesis.screening import measure, read_verdicts
from roaddmg.synthesis.textures import read_textures


@pytest.fixture(scope="module")
def masks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masks")
    pairs = write_pairs(folder / "pairs")
    run(
        "mask", pairs, "--variants", 4, "--undamaged", 0.3, "--axes", 25, 60, "-o", folder / "masks"
    )
    return folder / "masks"


def speckle(colour, side=96):
    grain = np.random.default_rng(0).uniform(0.6, 1.3, (side, side, 1))
    return (grain * colour).clip(0, 255).astype(np.uint8)


def square(shape=(160, 200)):
    mask = np.zeros(shape, bool)
    mask[40:120, 50:150] = True
    return mask


def paint(image, mask, seed=0, resolution_m=0.5):
    return PastePainter().paint([Canvas(image, mask, resolution_m, np.random.default_rng(seed))])[0]


def test_the_label_is_what_was_painted_and_the_rest_is_untouched(masks, tmp_path):
    samples = properties(run("inpaint", masks, "-o", tmp_path / "painted"))
    assert {bool(load(sample, "mask").any()) for sample in samples} == {True, False}
    for sample in samples:
        debris = load(sample, "debris") == 1
        changed = (load(sample, "image") != load(sample, "original")).any(2)
        assert not changed[~debris].any() and changed.sum() >= 0.97 * debris.sum()
        assert sample["rejected"] is None


def test_a_seed_repeats_exactly_with_any_number_of_threads(masks, tmp_path, monkeypatch):
    for name, seed, threads in (("a", 0, "1"), ("b", 0, "2"), ("c", 1, "2")):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        run("inpaint", masks, "--seed", seed, "-o", tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


@pytest.mark.parametrize("sigma", [0.3, 0.8, 1.5])
def test_debris_is_as_sharp_as_the_scene(sigma):
    image = cv2.GaussianBlur(draw_pair()[0], (0, 0), sigma)
    textures = [measure(image, paint(image, square(), seed), square()).texture for seed in range(4)]
    assert textures == pytest.approx([1] * 4, abs=0.2)


def test_debris_takes_the_light_and_the_shadows_of_the_scene():
    grey = draw_pair()[0].mean(2, keepdims=True)
    warm, dim = (
        paint((grey * c).astype(np.uint8), square()) for c in ((1.6, 1.3, 1), (0.5, 0.6, 0.7))
    )
    (red, _, blue), (dim_red, _, dim_blue) = warm[square()].mean(0), dim[square()].mean(0)
    assert red > 1.2 * blue and dim_red < dim_blue < blue
    shaded = np.repeat(1.4 * grey, 3, 2)
    shaded[:, :100] *= 0.2
    painted = paint(shaded.astype(np.uint8), square())
    assert painted[50:110, 60:90].mean() < 0.7 * painted[50:110, 110:140].mean()


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize(("shape", "resolution_m"), [((1, 1), 0.5), ((3, 70), 2), ((50, 40), 0.05)])
def test_flat_tiny_and_wholly_masked_images_are_painted(level, shape, resolution_m):
    image, mask = np.full((*shape, 3), level, np.uint8), np.ones(shape, bool)
    with np.errstate(all="raise", under="ignore"):
        painted = paint(image, mask, resolution_m=resolution_m)
        assert np.isfinite(measure(image, painted, mask)).all()
    assert (painted != image).any()


def test_textures_come_from_masked_parts_sheets_and_never_from_intact(tmp_path):
    red, blue = speckle((190, 120, 90)), speckle((40, 60, 190))
    Image.fromarray(np.hstack([red, blue])).save(tmp_path / "slide.png")
    Image.fromarray(np.hstack([red * 0 + 255, blue * 0])).save(tmp_path / "slide_mask.png")
    Image.fromarray(red).save(tmp_path / "town-collapsed-32px.png")
    Image.fromarray(blue).save(tmp_path / "town-intact-32px.png")
    slide, sheet = read_textures(tmp_path)
    assert len(sheet) == 3 and len(sheet[0]) < 32
    assert all((chip[..., 0] > chip[..., 2]).all() for chip in slide + sheet)


def test_samples_lend_their_debris_unless_they_are_held_out(masks, tmp_path):
    debris = np.zeros((96, 192), np.uint8)
    debris[:, :96], debris[:, 96:120] = 1, 255
    Image.fromarray(debris).save(tmp_path / "debris.png")
    Image.fromarray(np.hstack([speckle((190, 120, 90)), speckle((0, 0, 190))])).save(
        tmp_path / "i.png"
    )
    for split in ("train", "test"):
        sample = {"kind": "sample", "image": "i.png", "debris": "debris.png", "split": split}
        (tmp_path / f"{split}.geojson").write_text(
            json.dumps({"type": "Feature", "properties": sample})
        )
    [chips] = read_textures(tmp_path / "train.geojson")
    assert all(chip[..., 0].all() for chip in chips)
    run("inpaint", masks, "--textures", tmp_path / "train.geojson", "-o", tmp_path / "real")
    run("inpaint", masks, "-o", tmp_path / "drawn")
    assert contents(tmp_path / "real") != contents(tmp_path / "drawn")
    held_out = ("--textures", tmp_path / "test.geojson")
    assert "holds no debris" in fails("inpaint", masks, *held_out, "-o", tmp_path / "none")


def test_options_of_the_other_engine_are_refused(masks, tmp_path):
    for options in (("--steps", 5), ("--model", "m", "--textures", masks)):
        assert "is for --engine" in run("inpaint", masks, *options, "-o", tmp_path, code=2).err


def inside(pixels):
    return np.where(square()[..., None], pixels, draw_pair()[0]).clip(0, 255)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda good: good, None),
        (lambda good: draw_pair()[0], "unchanged"),
        (lambda good: inside(cv2.GaussianBlur(good, (0, 0), 2.5)), "blurrier"),
        (
            lambda good: inside(good + np.random.default_rng(0).normal(0, 40, (160, 200, 1))),
            "noisier",
        ),
        (lambda good: inside(good + 70.0), "boundary"),
        (lambda good: (good + 25.0).clip(0, 255), "background"),
        (lambda good: good * 0, "background"),
    ],
)
def test_screening_names_the_fault(spoil, reason):
    image = draw_pair()[0]
    failure = measure(image, spoil(paint(image, square())).astype(np.uint8), square()).failure()
    assert reason in failure if reason else failure is None


def test_tile_honours_verdicts_both_ways(masks, tmp_path):
    stream = run("inpaint", masks, "-o", tmp_path / "painted").json
    for sample in stream["features"][:2]:
        sample["properties"]["rejected"] = "texture"
    (tmp_path / "list.csv").write_text("name,verdict\n0-0,accept\n0-2,reject\n")
    options = ("--verdicts", tmp_path / "list.csv", "-o", tmp_path / "tiles")
    tiles = properties(run("tile", *options, stdin=json.dumps(stream)))
    assert [tile["name"][:3] for tile in tiles if tile["source"] == "0"] == ["0-0", "0-3"]


@pytest.mark.parametrize(
    "saved",
    [
        b"a 1,accept\nb,reject",
        '\ufeffName;Verdict\r\n"a 1";"Accept"\r\n\r\nb;REJECTED;blurred\r\n'.encode(),
        "a 1\taccept\nb\treject\n".encode("utf-16"),
        b"\n".join(
            json.dumps({"type": "Feature", "properties": {"kind": "sample", **given}}).encode()
            for given in (
                {"name": "a 1", "reviewed": True},
                {"name": "b", "reviewed": True, "rejected": "blurred"},
                {"name": "c", "rejected": "texture"},
            )
        ),
    ],
)
def test_verdicts_as_people_save_them(tmp_path, saved):
    (tmp_path / "verdicts").write_bytes(saved)
    verdicts = read_verdicts(tmp_path / "verdicts")
    assert {name: bool(reason) for name, reason in verdicts.items()} == {"a 1": False, "b": True}


def test_an_unclear_verdict_is_refused(masks, tmp_path):
    (tmp_path / "list.csv").write_text("0-0,accept\n0-1,maybe\n")
    assert "line 2" in fails(
        "tile", masks, "--verdicts", tmp_path / "list.csv", "-o", tmp_path / "t"
    )


def test_real_pairs_and_textures_pass_the_screening(data, tmp_path):
    stream = run(
        "mask", data / "intact-roads/deepglobe-50cm", "--variants", 2, "-o", tmp_path / "m"
    )
    options = ("--textures", data / "textures", "-o", tmp_path / "painted")
    samples = properties(run("inpaint", *options, stdin=stream.out))
    assert len(samples) == 8 and sum(bool(sample["rejected"]) for sample in samples) <= 1


def test_only_finished_and_painted_samples_lend_debris(masks, tmp_path):
    command = "inpaint", masks, "-o", tmp_path / "painted", "--textures"
    assert "not painted" in fails(*command, masks)
    unfinished = shutil.copytree(masks, tmp_path / "unfinished")
    (unfinished / "samples.geojson").unlink()
    assert "has no samples.geojson" in fails(*command, unfinished)
