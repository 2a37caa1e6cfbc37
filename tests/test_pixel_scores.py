import numpy as np
import pytest
import rasterio
from affine import Affine
from commands import fails, run
from hypothesis import given, settings
from hypothesis import strategies as st
from painted import DEBRIS, ROAD, colour_model
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score, precision_score
from tiles import write_tiles

from roaddmg.assess.pixels import score_pixels

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def save(path, values):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.array(values, np.uint8)).save(path)
    return path


def score(*arguments):
    return run("score", *arguments, "--json").json


def test_counts_are_pooled_and_the_mean_leaves_the_background_out(tmp_path):
    save(tmp_path / "gt/a.png", [[0, 0, 1, 1, 1, 1, 255]])
    save(tmp_path / "ours/a.png", [[0, 1, 1, 1, 1, 1, 2]])
    save(tmp_path / "gt/b.png", [[2, 2, 2, 2, 1]])
    save(tmp_path / "ours/b.png", [[2, 0, 0, 1, 2]])
    scores = score(tmp_path / "ours", "--gt", tmp_path / "gt")
    assert scores["damaged"] == pytest.approx(
        {"iou": 1 / 5, "precision": 1 / 2, "recall": 1 / 4, "f1": 1 / 3}
    )
    assert scores["miou"] == pytest.approx((4 / 7 + 1 / 5) / 2)
    assert (scores["pixels"], scores["unknown_pixels"]) == (11, 1)
    assert "0.386" in run("score", tmp_path / "ours", "--gt", tmp_path / "gt").out


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_scores_agree_with_scikit_learn(tmp_path_factory, seed):
    folder = tmp_path_factory.mktemp("pair")
    truth, found = np.random.default_rng(seed).integers(3, size=(2, 9, 9))
    scores = score_pixels([save(folder / "a.png", found)], save(folder / "b.png", truth))
    for name, reference in (
        ("miou", jaccard_score),
        ("precision", precision_score),
        ("f1", f1_score),
    ):
        assert scores[name] == pytest.approx(
            reference(truth.ravel(), found.ravel(), labels=[1, 2], average="macro")
        )


def test_finding_no_damage_has_no_precision(tmp_path):
    scores = score(
        save(tmp_path / "a.png", [[0, 1, 1]]), "--gt", save(tmp_path / "b.png", [[0, 1, 2]])
    )
    assert scores["damaged"] == {"iou": 0, "precision": None, "recall": 0, "f1": 0}
    assert scores["precision"] is None and scores["miou"] == 0.25


@pytest.mark.parametrize("white", [1, 255])
def test_masks_score_damage_alone(tmp_path, white):
    ours, gt = (
        save(tmp_path / "a.png", [[white, white, 0]]),
        save(tmp_path / "b.png", [[white, 0, 0]]),
    )
    scores = score(ours, "--gt", gt)
    assert scores["damaged"]["iou"] == 0.5 and scores["intact"]["iou"] is None


def test_probabilities_are_put_on_the_grid_of_the_labels(tmp_path):
    def write(name, values, cell_m):
        place = {"crs": "EPSG:32637", "transform": Affine(cell_m, 0, 3e5, 0, -cell_m, 4e6)}
        size = {"height": values.shape[0], "width": values.shape[1], "count": 1}
        with rasterio.open(tmp_path / name, "w", dtype=values.dtype, **place, **size) as out:
            out.write(values, 1)
        return tmp_path / name

    ours = write("ours.tif", np.array([[0.9, 0.6, 0.1, np.nan]], "f"), 2)
    gt = write("gt.tif", np.array([[2, 2, 1, 0, 2, 2, 2, 2, 2]] * 2, "u1"), 1)
    scores = score(ours, "--gt", gt)
    assert (scores["damaged"]["precision"], scores["damaged"]["recall"]) == (4 / 6, 0.5)
    assert scores["unknown_pixels"] == 6


def test_samples_are_scored_against_samples(tmp_path):
    same, other = write_tiles(tmp_path / "a"), write_tiles(tmp_path / "b", seed=1)
    assert score(same, "--gt", same / "samples.geojson")["miou"] == 1
    assert score(other, "--gt", same)["miou"] < 0.5


def test_a_model_is_scored_on_the_test_split(tmp_path):
    tiles = write_tiles(tmp_path / "tiles", ("train", "test"))
    road, debris = np.zeros((2, 70, 90), bool)
    road[16:48], debris[:, :40] = True, True
    image = np.where(debris[..., None], DEBRIS, np.where(road[..., None], ROAD, 128))
    for key, values in (("image", image), ("road", road), ("debris", debris), ("prior", road * 0)):
        save(tiles / f"1-{key}.png", values)
    model = tmp_path / "colours.safetensors"
    colour_model(model)
    scores = score(tiles, "--model", model)
    assert (scores["samples"], scores["pixels"]) == (1, 70 * 90)
    # This model sees no road under debris, so it can name no damaged road.
    assert scores["intact"]["iou"] > 0.95 and scores["damaged"]["recall"] < 0.05
    assert "no sample is in it" in fails("score", tiles, "--model", model, "--split", "val")


def test_bad_pairs_are_refused(tmp_path):
    gt = save(tmp_path / "gt/a.png", [[0, 1, 2]])
    assert "same size" in fails("score", save(tmp_path / "small.png", [[2]]), "--gt", gt)
    assert "value 7" in fails("score", save(tmp_path / "odd.png", [[0, 7, 2]]), "--gt", gt)
    save(tmp_path / "gt/b.png", [[0, 1, 2]])
    assert "nothing named c" in fails("score", save(tmp_path / "c.png", [[2]]), "--gt", gt.parent)
