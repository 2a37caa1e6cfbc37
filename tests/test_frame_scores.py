import json

import numpy as np
import pytest
from cameras import red_model, street, write_photo
from commands import fails, run

from roaddmg.assess.frame_scores import binary_scores
from roaddmg.core.features import make_feature


def stream(*frames):
    """Frames of source, verdict and any other properties."""
    features = [
        make_feature(
            "frame",
            None,
            source=source,
            damaged=damaged,
            confidence=0.9 if damaged else 0.1,
            **dict(more),
        )
        for source, damaged, *more in frames
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def score(folder, table, frames):
    (folder / "gt.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    return run("score", "--gt", folder / "gt.csv", "--json", stdin=frames).json


def counts(scores):
    return [scores[name] for name in ("tp", "fp", "fn", "tn")]


def test_the_papers_confusion_matrix_gives_its_figures():
    truth, flagged = (np.repeat(v, [544, 63, 35, 102]) for v in ([0, 0, 1, 1], [0, 1, 0, 1]))
    scores = binary_scores(truth, flagged, flagged)
    found = [scores[name] for name in ("accuracy", "precision", "recall")]
    assert found == pytest.approx([0.868, 0.618, 0.745], abs=5e-4)


def test_folders_and_masks_label_photos_and_patches(tmp_path):
    for name, red in {"damage/1": True, "damage/2": False, "intact/1": False}.items():
        write_photo(tmp_path / f"gt/{name}.png", street(red))
    write_photo(tmp_path / "gt/intact/dark.png", street() // 9)
    write_photo(tmp_path / "gt/damage/1_mask.png", np.uint8([[1, 0], [1, 0]]))
    namesake = write_photo(tmp_path / "elsewhere/damage/1.png", street(seed=1))
    frames = run("patches", tmp_path / "gt", namesake, "--model", red_model(tmp_path / "m")).out
    result = run("score", "--gt", tmp_path / "gt", "--json", stdin=frames).json
    assert counts(result["by_photo"]) == [1, 0, 1, 1]
    assert counts(result["by_patch"]) == [18, 0, 18, 36]
    assert list(result["left_out"].values()) == [1, 1, 1]
    assert "ROC-AUC" in run("score", "--gt", tmp_path / "gt", stdin=frames).out


@pytest.mark.parametrize(
    "table",
    [
        "source,damaged\nş.jpg,1\nb.jpg,0\n",
        "\ufeffSurvey;;\r\n\r\nFile;Label;Note\r\nş.jpg;DAMAGE;\r\n;;\r\nb.jpg;No damage;\r\n",
        "photo\tdamaged\nday\\ş.jpg\tTRUE\nday\\b.jpg\tFALSE\n".encode("utf-16"),
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    result = score(tmp_path, table, stream(("day/ş.jpg", True), ("day/b.jpg", True)))
    assert counts(result["by_photo"]) == [1, 1, 0, 0]


def test_a_table_labels_spans_of_a_video(tmp_path):
    frames = stream(*(("a.mp4", s >= 3, ("time_s", s)) for s in range(6)))
    result = score(tmp_path, "source,damaged,start_s,end_s\na.mp4,0,0,2\na.mp4,1,2,\n", frames)
    assert counts(result["by_photo"]) == [3, 0, 1, 2]


def test_a_table_labels_patches_on_its_own_grid(tmp_path):
    frames = stream(("a.jpg", True, ("patches", [[1, 0.8, 0, 0], [0.9, 0.9, 1, 1]])))
    result = score(tmp_path, "source,damaged,patches\na.jpg,1,10/0?\n", frames)
    assert counts(result["by_patch"]) == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("x/a.jpg,maybe", "line 2: 'maybe'"),
        ("c.jpg,1", "labels none"),
        ("x/a.jpg,1\nx/a.jpg,0", "damaged and intact"),
        ("a.jpg,1", "fits several photos"),
    ],
)
def test_unclear_labels_are_refused(tmp_path, rows, words):
    (tmp_path / "gt.csv").write_text(f"source,damaged\n{rows}\n")
    frames = stream(("x/a.jpg", True), ("y/a.jpg", False))
    assert words in fails("score", "--gt", tmp_path / "gt.csv", stdin=frames)
