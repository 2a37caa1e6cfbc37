import numpy as np
import pytest
from cameras import street, write_photo
from commands import fails, run

from roaddmg.ground.scale import Scale
from roaddmg.models.file import load_model
from roaddmg.nets.mobilenet import MobileNetV4
from roaddmg.nets.patch_nets import PatchMLP
from roaddmg.training.photos import distil, mlp, train
from roaddmg.training.photos.examples import read_examples
from roaddmg.training.photos.patch_labels import locate_damage

FIGURES = (
    "class-counts confusion-matrix heat-maps histogram pca precision-recall "
    "probability-over-time roc t-sne"
)


def write_patches(folder, photos=10):
    """Three patches of each photo; a third of the photos are damaged."""
    for photo in range(3 * photos // 2):
        label = "intact" if photo % 3 else "damage"
        for n in range(3):
            pixels = street(label == "damage", seed=photo)[:32, 32 * n :][:, :32]
            write_photo(folder / label / f"street{photo}_{n}.png", pixels)
    return folder


def write_photos(folder, count):
    for n in range(count):
        write_photo(folder / f"damage/{n}.png", street(True, (144, 144), n))
        write_photo(folder / f"intact/{n}.png", street(False, (144, 144), n))
    return folder


def test_the_perceptron_is_the_papers():
    assert sum(parameter.numel() for parameter in PatchMLP().parameters()) == 197_233


def test_patches_train_a_model_with_its_figures(tmp_path):
    model = tmp_path / "my.safetensors"
    record = run("train-patches", write_patches(tmp_path / "in"), "--epochs", 15, "-o", model).json
    scores = record["cross_validation"]
    assert scores["roc_auc"] > 0.9 and scores["tp"] + scores["fn"] == 15
    assert sorted(path.stem for path in (tmp_path / "my-plots").iterdir()) == FIGURES.split()
    photo = write_photo(tmp_path / "new.png", street(True, (576, 288), seed=99))
    (frame,) = run("patches", photo, "--model", model).features()
    patches = np.array(frame["properties"]["patches"])
    assert patches[:4, :9].mean() > patches[5:].mean() + 0.1


def test_masks_teach_where_the_damage_is_and_a_seed_repeats(tmp_path):
    for n in range(5):
        write_photo(tmp_path / f"in/{n}.png", street(True, seed=n))
        write_photo(tmp_path / f"in/{n}_mask.png", np.uint8([[255, 0], [0, 0]]))
    for name in "ab":
        record = train.train_patches(
            [tmp_path / "in"], tmp_path / name, train.PatchRecipe(epochs=2)
        )
    assert record["cross_validation"]["roc_auc"] > 0.9
    assert record["cross_validation"]["damaged_share"] == pytest.approx(0.25, abs=0.1)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_whole_photos_set_the_threshold_for_a_picture(tmp_path):
    folder = write_photos(tmp_path / "in", 5)
    train.train_patches([folder], tmp_path / "m", train.PatchRecipe(epochs=2))
    frames = run("patches", folder, "--model", tmp_path / "m").features()
    assert [frame["properties"]["damaged"] for frame in frames] == [True] * 5 + [False] * 5


def test_no_photo_is_on_both_sides_of_a_fold_and_smote_stays_inside(tmp_path, monkeypatch):
    examples = read_examples([write_patches(tmp_path)], Scale(), "auto")
    groups = np.unique([example.group for example in examples], return_inverse=True)[1]
    features = np.random.default_rng(0).random((45, 38), np.float32)
    patches = mlp.Patches(features, np.array([e.label.damaged for e in examples]), groups)
    fits, fit = [], mlp.fit
    monkeypatch.setattr(mlp, "fit", lambda *args: fits.append(args[:2]) or fit(*args))
    mlp.cross_validate(patches, 1, 0)
    assert len(set(groups)) == 15 and len(fits[-1][0].groups) == 45
    for (fitting, stopping), (_, held_out) in zip(fits, mlp.split_folds(patches, 0), strict=False):
        sides = [set(fitting.groups), set(stopping.groups), set(groups[held_out])]
        assert sum(map(len, sides)) == len(set.union(*sides)) == 15


def test_too_little_to_train_on_is_refused(tmp_path):
    output = "-o", tmp_path / "m.safetensors"
    assert "no labelled photos" in fails("train-patches", tmp_path, *output)
    folder = write_photos(tmp_path / "in", 2)
    assert "at least 5" in fails("train-patches", folder, *output)
    assert "no intact examples" in fails("train-patches", folder / "damage", *output)


def test_the_sky_of_a_damage_photo_is_not_labelled_as_damage():
    rng = np.random.default_rng(0)
    photo = np.vstack([np.full((96, 192, 3), 200, np.uint8), street()])
    damaged = [True, False] * 20
    tokens = [rng.normal(0, 1, (12, 12, 8)) for _ in damaged]
    for grid in tokens[::2]:
        grid[..., 0] += 8
        grid[6:, :, 1] += 8
    planes = locate_damage([photo] * 40, tokens, damaged, 0)
    assert planes[0][:5].max() < 0.2 and planes[0][7:].mean() > 0.6 and not planes[1].any()


def test_a_photo_model_is_quantised_on_photos(tmp_path):
    folder, small = write_photos(tmp_path / "in", 1), tmp_path / "small.safetensors"
    run("export", "photos", "--int8", folder, "-o", small)
    assert len(load_model(small).graph) < len(load_model("photos").graph) / 2
    exact, rounded = (
        [f["properties"]["patches"] for f in run("patches", folder, "--model", model).features()]
        for model in ("photos", small)
    )
    assert np.abs(np.subtract(exact, rounded)).mean() < 0.05
    assert "no convolutions" in fails("export", "mlp38", "--int8", folder, "-o", small)


def test_only_a_like_model_is_a_start(tmp_path):
    options = "--arch", "mobilenet", "--init", "mlp38", "-o", tmp_path / "m"
    assert "mlp38: is not a mobilenet" in fails("train-patches", tmp_path, *options)


def test_an_interrupted_distillation_resumes_to_the_same_model(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "teacher")
    monkeypatch.setattr(MobileNetV4, "pretrained", MobileNetV4)
    monkeypatch.setattr(distil, "BATCH", 2)
    monkeypatch.setattr(distil, "SAVE_EVERY", 2)
    command = "train-patches", write_photos(tmp_path / "in", 2), "--arch", "mobilenet"
    command += "--teacher", tmp_path / "teacher", "--steps", 3
    run(*command, "-o", tmp_path / "whole")

    resumable = *command, "--work-dir", tmp_path / "work", "-o", tmp_path / "resumed"
    with monkeypatch.context() as interrupted:
        interrupted.setattr(distil, "progress", lambda steps, _: steps[:2])
        run(*resumable)
    assert "resuming after step 2" in run(*resumable).err
    assert load_model(tmp_path / "resumed").digest() == load_model(tmp_path / "whole").digest()
    (frame,) = run(
        "patches", tmp_path / "in/damage/0.png", "--model", tmp_path / "whole"
    ).features()
    assert np.shape(frame["properties"]["patches"]) == (9, 9)
