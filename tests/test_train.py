import csv
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from commands import ROADDMG, fails, run
from tiles import draw_tile, write_tiles

from roaddmg.core.jobs import Shard
from roaddmg.core.samples import UNKNOWN, read_samples, write_png
from roaddmg.models.file import ModelInfo, load_model
from roaddmg.models.network import RoleNetwork, load_network
from roaddmg.models.onnx_runtime import OnnxRuntime
from roaddmg.training.clutter import add_clutter
from roaddmg.training.crops import Batches
from roaddmg.training.equalising import equalise
from roaddmg.training.losses import loss_of
from roaddmg.training.recipe import Recipe

SMALL = ["--no-pretrained", "--crop", 64, "--batch-size", 4, "--device", "cpu"]
INFO = ModelInfo("roads", "compact", outputs=["debris", "road", "hidden"], stride=4)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return write_tiles(tmp_path_factory.mktemp("train") / "tiles")


@pytest.fixture(scope="module")
def trained(tiles):
    model = tiles.parent / "model.safetensors"
    run("train", tiles, "-o", model, "--steps", 120, "--rate", 0.005, *SMALL)
    return model


def probabilities(model, pixels):
    with torch.no_grad():
        return load_network(load_model(model))(torch.tensor(pixels)).numpy()


def same_weights(one, other):
    one, other = load_model(one).weights, load_model(other).weights
    return all(np.array_equal(one[name], other[name]) for name in one)


def test_learns_debris_and_keeps_a_log(trained):
    tile = draw_tile(np.random.default_rng(99))
    found = probabilities(trained, tile["image"][None])[0, 0]
    buried = tile["debris"][2::4, 2::4] == 1
    assert found[buried].mean() > 0.5 > 0.1 > found[~buried].mean()
    with open(trained.with_suffix(".metrics.csv")) as log:
        first, *_, last = csv.DictReader(log)
    assert last["step"] == "120"
    assert float(last["val_loss"]) < float(first["val_loss"])
    assert trained.with_suffix(".curves.png").stat().st_size > 5000
    assert not list(trained.parent.glob("*.checkpoint"))


def test_export_runs_like_torch_at_another_size(trained, tiles, tmp_path):
    pixels = np.tile(draw_tile(np.random.default_rng(7))["image"], (1, 2, 1))[None]
    expected = probabilities(trained, pixels)
    run("export", trained, "-o", tmp_path / "plain.onnx")
    plain = (tmp_path / "plain.onnx").read_bytes()
    np.testing.assert_allclose(OnnxRuntime(plain, 1)(pixels), expected, atol=1e-4)

    fast = tmp_path / "fast.safetensors"
    run("export", trained, "--int8", tiles, "--threshold", "debris=0.4", "-o", fast)
    model = load_model(fast)
    assert len(model.graph) < len(plain) / 2
    assert model.info.thresholds == {"debris": 0.4, "hidden": 0.5}
    assert np.abs(OnnxRuntime(model.graph, 1)(pixels) - expected).mean() < 0.02
    assert same_weights(fast, trained)


def test_equalising_narrows_the_channels_and_changes_no_result():
    network = load_network(load_model("roads"))
    pixels = draw_tile(np.random.default_rng(3))["image"][None]
    spreads = []

    def measure(_layer, _inputs, output):
        peaks = output.abs().amax((0, 2, 3))
        spreads.append(peaks.max() / peaks.median())

    network.net.encoder.blocks[2].register_forward_hook(measure)
    with torch.no_grad():
        expected = network(torch.tensor(pixels))
        equalise(network, network.net, [pixels])
        np.testing.assert_allclose(network(torch.tensor(pixels)), expected, atol=1e-4)
    assert spreads[-1] < 0.8 * spreads[0]


def test_export_never_replaces_its_input(trained):
    assert "also an input" in fails("export", trained, "-o", trained)


def test_fine_tuning_the_shipped_model_keeps_its_thresholds(tiles, tmp_path):
    tuned = tmp_path / "tuned.safetensors"
    run("train", tiles, "--init", "roads", "--steps", 2, "-o", tuned, *SMALL)
    shipped, info = load_model("roads").info, load_model(tuned).info
    assert (info.thresholds, info.licence) == (shipped.thresholds, shipped.licence)
    assert info.training["started_from"] == shipped.training
    assert not same_weights(tuned, "roads")


def test_a_run_stopped_and_then_killed_ends_like_an_unbroken_one(tiles, tmp_path):
    arguments = ["train", tiles, "--steps", 30, *SMALL, "-o"]
    run(*arguments, tmp_path / "unbroken.safetensors")
    model = tmp_path / "broken.safetensors"
    log = model.with_suffix(".metrics.csv")
    for stop, code in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        job = subprocess.Popen([*ROADDMG, *map(str, arguments), model])
        while job.poll() is None and not log.exists():
            time.sleep(0.005)
        job.send_signal(stop)
        assert job.wait() == code
        assert not model.exists()
        log.unlink()
    assert "other tiles or settings" in fails(*arguments, model, "--seed", 1)
    assert "resuming at step" in run(*arguments, model).err
    assert model.read_bytes() == (tmp_path / "unbroken.safetensors").read_bytes()


def test_two_processes_under_torchrun_match_one(tiles, trained, tmp_path):
    # Fine-tuning freezes batch statistics, so splitting the batch changes little but rounding.
    arguments = ["train", tiles, "--init", trained, "--steps", 4, "--rate", 1e-3, *SMALL, "-o"]
    run(*arguments, tmp_path / "one.safetensors")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    launcher += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2", "-m", "roaddmg"]
    subprocess.run(
        [*launcher, *map(str, arguments), tmp_path / "two.safetensors"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        check=True,
    )
    start, one, two = (
        load_model(path).weights["head.weight"].ravel().astype(float)
        for path in (trained, tmp_path / "one.safetensors", tmp_path / "two.safetensors")
    )
    assert np.corrcoef(one - start, two - start)[0, 1] > 0.7


def test_the_paper_preset_trains_the_papers_network(tiles, tmp_path):
    model = tmp_path / "m.safetensors"
    stream = run("tile", tiles, "-o", tmp_path / "cut").out
    options = ["--arch", "vrd-u2net-lite", "--preset", "paper", "--epochs", 1, *SMALL]
    run("train", *options, "-o", model, stdin=stream)
    info = load_model(model).info
    assert (info.inputs[-1], info.outputs) == ("prior", ["debris", "road"])
    assert (info.training["rate"], info.training["steps"]) == (1e-3, 2)


def test_processes_share_a_batch_and_sets_mix_by_weight(tiles, tmp_path):
    unlabelled = write_tiles(tmp_path / "unlabelled", debris=None, road=None)
    sets = [read_samples([tiles]), read_samples([unlabelled])]
    recipe = Recipe(batch_size=200, crop=32, augment="paper", transplant=0, mosaic=False)
    whole = Batches(sets, [1, 3], INFO, recipe, 0)[5]
    half = Batches(sets, [1, 3], INFO, recipe, 0, Shard(1, 2))[5]
    assert np.array_equal(whole[0][1::2], half[0])
    assert 0.65 < (whole[1][..., 0] == UNKNOWN).mean() < 0.85


@pytest.mark.parametrize(("count", "shape"), [(6, (96, 64)), (4, (64, 64)), (3, (96, 32))])
def test_a_mosaic_holds_the_same_crops_side_by_side(tiles, count, shape):
    recipes = (Recipe(batch_size=count, crop=32, mosaic=mosaic) for mosaic in (True, False))
    joined, apart = (Batches([read_samples([tiles])], [1], INFO, r, 0)[1] for r in recipes)
    assert joined.pixels.shape == (1, *shape, 3)
    for whole, crops in zip(joined, apart, strict=True):
        side = crops.shape[1]
        assert np.array_equal(whole[0, :side, :side], crops[0])
        assert np.array_equal(whole[0, -side:, -side:], crops[-1])


def test_transplanted_rubble_brings_its_label(tiles, tmp_path):
    bare = write_tiles(tmp_path / "bare")
    for number in range(8):
        write_png(bare / f"{number}-image.png", np.full((96, 96, 3), 110, np.uint8))
        write_png(bare / f"{number}-debris.png", np.zeros((96, 96), np.uint8))
    sets = [read_samples([tiles]), read_samples([bare])]
    recipes = (
        Recipe(batch_size=100, crop=64, augment="paper", transplant=share, mosaic=False)
        for share in (0, 1)
    )
    plain, mixed = (Batches(sets, [1, 3], INFO, recipe, 0)[0] for recipe in recipes)
    plain_rubble, rubble = (batch.labels[..., 0] == 1 for batch in (plain, mixed))
    gained = rubble & ~plain_rubble.any((1, 2), keepdims=True)
    assert gained.any((1, 2)).sum() > 10
    speckle = np.abs(np.diff(mixed.pixels[..., 0].astype(int), prepend=110))
    assert speckle[gained].mean() > 5 * speckle[~rubble].mean()


def test_drawn_tents_and_vehicles_leave_rubble_in_view():
    rubble = np.pad(np.ones((40, 40), np.uint8), 28)
    image, changed = np.full((96, 96, 3), 0.4, np.float32), 0
    for seed in range(150):
        labels = {"debris": rubble.copy(), "hidden": np.zeros_like(rubble)}
        drawn = add_clutter(image, labels, np.random.default_rng(seed))
        changed += not np.allclose(drawn, image)
        assert np.array_equal(labels["debris"], rubble)
        np.testing.assert_allclose(drawn[34:62, 34:62], 0.4, atol=0.01)
    assert 10 < changed < 35


def test_unknown_pixels_teach_nothing():
    labels = torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    labels[:, :, 16:] = UNKNOWN
    logits = torch.zeros(1, 3, 8, 8, requires_grad=True)
    loss_of(RoleNetwork(INFO), [logits], labels).backward()
    assert (logits.grad[..., :4] > 0).all()
    assert (logits.grad[..., 4:] == 0).all()


def test_a_nan_loss_is_an_error_and_keeps_the_earlier_model(tiles, tmp_path):
    model = tmp_path / "m.safetensors"
    model.write_bytes(b"earlier")
    assert "lower --rate" in fails("train", tiles, "--rate", 1e30, "-o", model, *SMALL)
    assert model.read_bytes() == b"earlier"
    run("train", tiles, "--steps", 1, "-o", model, *SMALL)
    assert load_model(model).info.arch == "compact"


@pytest.mark.parametrize(
    ("properties", "options", "cause"),
    [
        ({"splits": ["test"]}, [], "no tile in the train split"),
        ({"road": None}, ["--arch", "vrd-u2net-lite"], "has no roads"),
        ({"mask": "0-debris.png"}, [], "not painted"),
        ({}, ["--weights", "1,2"], "--weights"),
        ({}, ["--set", "depth=3"], "no setting depth"),
        ({}, ["--init", "roads", "--arch", "vrd-u2net"], "its own architecture"),
        ({}, ["-o", "/no/such/folder/m.safetensors"], "cannot be written"),
    ],
)
def test_bad_input(tmp_path, properties, options, cause):
    tiles = write_tiles(tmp_path / "tiles", **properties)
    assert cause in fails("train", tiles, "-o", tmp_path / "m.safetensors", *SMALL, *options)


def test_training_needs_neither_rasterio_nor_fiona():
    blocked = "import sys; sys.modules.update(rasterio=None, fiona=None); "
    modules = "import roaddmg.training.train, roaddmg.training.export, roaddmg.models.torch_runtime"
    assert subprocess.run([sys.executable, "-c", blocked + modules]).returncode == 0
