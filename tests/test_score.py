"""`score` on roads, with references as CEMS and users make them."""

import shutil

import numpy as np
import pyogrio
import pytest
import shapely
from commands import fails, run
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from streams import (
    CRS,
    collection,
    coverage,
    feature,
    line,
    pile,
    road,
    save,
    save_layer,
    town,
    values,
)

from roaddmg.assess.matching import UNMATCHED, match_lines
from roaddmg.assess.metrics import Counts, average_precision, roc_auc
from roaddmg.geo.ruler import Ruler
from roaddmg.geo.vectors import read_layer

CLEAR, UNSEEN, POSSIBLY = "No visible damage", "Not Analysed", "Possibly damaged"
ISLAHIYE = "cems/EMSR648_AOI10_GRA_MONIT0{}_r1_RTP01_v1_vector.zip"
ARQUATA = "cems/EMSR190_12ARQUATADELTRONTO_GRADING_OVERVIEW_v1_vector.zip"


def streets(*words, field="damage_gra", **more):
    """Parallel streets of 100 m, one for each word."""
    return [line((0, 50 * i), (100, 50 * i), **{field: w}, **more) for i, w in enumerate(words)]


def score(predicted, gt, *options):
    return run("score", "--gt", gt, "--json", *options, stdin=collection(*predicted)).json


def metres(scores):
    return [round(scores["by_length"][cell] * 1000) for cell in Counts._fields]


def test_networks_need_not_be_cut_alike_nor_lie_exactly_together(tmp_path):
    gt = save(
        tmp_path / "gt.geojson",
        line((0, 0), (100, 0), damage_gra="Destroyed"),
        line((100, 0), (250, 0), (400, 0), damage_gra=CLEAR),
        line((200, -50), (200, 50), damage_gra=CLEAR),
    )
    predicted = [
        line((0, 3), (40, 3), damage_gra=CLEAR, confidence=0.2),
        line((220, 3), (40, 3), damage_gra="Damaged", confidence=0.9),
        line((220, 3), (400, 3), damage_gra=CLEAR, confidence=0.1),
        line((203, -50), (203, 50), damage_gra=CLEAR, confidence=0.1),
    ]
    scores = score(predicted, gt)
    assert metres(scores) == pytest.approx([60, 120, 40, 280], abs=1)
    by_length = {"precision": 1 / 3, "recall": 0.6, "f1": 3 / 7, "mcc": 0.25, "damaged_share": 0.2}
    by_length |= {"f1_flagging_all": 1 / 3, "ap": 0.6 / 3 + 0.4 * 100 / 220}
    assert {key: scores["by_length"][key] for key in by_length} == pytest.approx(
        by_length, abs=0.01
    )
    assert [scores["by_feature"][cell] for cell in Counts._fields] == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("possibly", "counts"),
    [
        ("ignore", [100, 0, 100, 100]),
        ("damaged", [300, 100, 0, 0]),
        ("intact", [100, 100, 100, 100]),
    ],
)
def test_possibly_damaged(tmp_path, possibly, counts):
    gt = save(tmp_path / "gt.geojson", *streets("Damaged", "Damaged", POSSIBLY, CLEAR))
    predicted = streets("Destroyed", POSSIBLY, "Damaged", POSSIBLY)
    assert metres(score(predicted, gt, "--possibly", possibly)) == counts


def test_what_is_left_out_is_said(tmp_path):
    reference = streets("Damaged", "Damaged", "Damaged", UNSEEN, POSSIBLY, CLEAR, "Damaged")
    reference[1]["properties"] |= {"obj_type": "212-Railways"}
    reference[5]["properties"] |= {"obj_type": "213-Airfield"}
    reference[0]["properties"] |= {"obj_type": "211-Highways, Streets and Roads", "info": "997"}
    gt = save(tmp_path / "gt.geojson", *reference)
    predicted = streets("Damaged", "Damaged", UNSEEN, CLEAR, CLEAR, "Damaged")
    scores = score(predicted, gt)
    assert metres(scores) == [100, 0, 0, 0]
    assert list(scores["left_out_km"].values()) == pytest.approx([0.2] + [0.1] * 4)
    assert scores["damaged_share_analysed"] == pytest.approx(1 / 3)
    assert scores["by_length"]["mcc"] is None
    table = run("score", "--gt", gt, stdin=collection(*predicted)).out
    for text in "Left out: 0.60 km", "0.20 km  railways", "33.3%", "flagging every road", "null":
        assert text in table


def test_by_feature_follows_the_papers_rule(tmp_path):
    gt = save(tmp_path / "gt.geojson", *streets("Damaged", "Damaged", CLEAR, "Damaged"))
    roads = [road((0, y), (100, y)) for y in (0, 50, 100, 150)]
    seen = coverage(shapely.box(-9, -9, 200, 120) | shapely.box(-9, 0, 40, 200))
    patches = pile(40, -1, 43, 2), pile(40, 51, 80, 70)
    found = score([*roads, *patches, seen], gt)["by_feature"]
    assert [found[cell] for cell in Counts._fields] == [1, 0, 1, 1]

    def flagged_for(length):
        cut = [
            line((0, 0), (length, 0), damage_gra="Damaged"),
            line((length, 0), (100, 0), damage_gra=CLEAR),
        ]
        return score(cut, gt)["by_feature"]["tp"]

    assert (flagged_for(8), flagged_for(12)) == (0, 1)


def test_patches_are_graded_as_vectorize_grades_them(tmp_path):
    gt = save(tmp_path / "gt.geojson", *streets("Damaged", CLEAR, CLEAR))
    graded = run("vectorize", stdin=collection(*town())).features()
    assert score(town(), gt)["by_length"] == score(graded, gt)["by_length"]


def test_no_overlap_is_an_error(tmp_path):
    gt = save(tmp_path / "gt.geojson", *streets("Damaged", CLEAR))
    far = line((0, 0), (9, 9), damage_gra=CLEAR)
    far["geometry"]["coordinates"] = [[-57.0, 0.0], [-57.1, 0.1]]
    for predicted in [line((0, 7), (100, 7), damage_gra=CLEAR)], streets(UNSEEN), [far], []:
        assert "no overlap" in fails("score", "--gt", gt, stdin=collection(*predicted))


def product(folder, roads, layer="transportationL", **others):
    """A folder as CEMS lays it out; `others` are further layers."""
    vectors = folder / "EMSR1_vector" / "data"
    vectors.mkdir(parents=True)
    river = [line((0, 0), (0, 500), damage_gra="Destroyed")]
    for name, features in {layer: roads, "hydrographyL": river, **others}.items():
        save_layer(vectors / f"EMSR1_AOI01_{name}_v1.shp", *features, crs=CRS)
    return vectors.parent


@pytest.mark.parametrize(
    "layer", ["transportationL", "transportation_l", "transportation_line_grading"]
)
def test_the_road_layer_is_found_in_a_folder_or_a_zip(tmp_path, layer):
    folder = product(tmp_path, streets("Damaged", CLEAR), layer)
    for gt in folder, shutil.make_archive(folder, "zip", folder):
        assert metres(score(streets("Damaged", "Damaged"), gt)) == [100, 100, 0, 0]


def test_the_words_of_2016_are_mapped_in_any_case_and_an_unknown_one_is_named(tmp_path):
    words = ["Completely Destroyed", "HIGHLY DAMAGED", "moderately damaged", "Not Affected"]
    words += ["Negligible to slight damage", "Unknown", "Not Applicable", "Null", "not analysed"]
    gt = save_layer(tmp_path / "gt.shp", *streets(*words, field="grading"), crs=CRS)
    scores = score(streets(*["damaged"] * 9), gt)
    assert metres(scores) == [300, 100, 0, 0]
    assert scores["left_out_km"]["not_analysed_in_reference"] == pytest.approx(0.4)
    odd = save(tmp_path / "odd.geojson", *streets("Damaged", "Flooded"))
    assert "'Flooded'" in fails("score", "--gt", odd, stdin=collection(*town()))


def test_a_delineation_is_refused(tmp_path):
    gt = product(tmp_path, streets("a", "b", field="name"))
    assert "isn't a grading" in fails("score", "--gt", gt, stdin=collection(*town()))


def test_a_product_of_damaged_roads_only_clears_the_others_in_its_area(tmp_path):
    area, cloud = (
        feature(shapely.box(-9, -9, 200, 170), id=1),
        feature(shapely.box(50, 140, 120, 160), id=1),
    )
    folder = product(tmp_path, streets("Damaged"), areaOfInterestA=[area], notAnalysedA=[cloud])
    predicted = streets("Damaged", "Damaged", UNSEEN, CLEAR, "Damaged")
    for gt in folder, next(folder.rglob("*transportation*.shp")):
        assert metres(score(predicted, gt)) == [100, 100, 0, 50]
    table = run("score", "--gt", folder, stdin=collection(*predicted)).out
    assert "other analysed roads in its area count as undamaged" in table
    bare = save(tmp_path / "bare.geojson", *streets("Damaged"))
    assert score(predicted, bare)["unlisted_roads_undamaged"] == "everywhere"
    assert "no overlap" in fails("score", "--gt", bare, stdin=collection(*predicted[1:]))


def test_blocked_road_points_are_reported_apart(tmp_path):
    points = [
        feature(shapely.Point(50, y), obj_desc="Blocked road / interruption") for y in (2, 50, 300)
    ]
    points.append(feature(shapely.Point(20, 0), obj_desc="Temporary camp"))
    gt = product(tmp_path, streets(CLEAR, CLEAR), ancillaryCrisisInfoP=points)
    scores = score(streets("Damaged", CLEAR), gt)
    assert scores["blocked_points"] == {"total": 3, "on_analysed_road": 2, "on_flagged_road": 1}
    assert metres(scores) == [0, 100, 0, 100]


@pytest.mark.parametrize(
    ("words", "positive", "counts"),
    [
        (["Blocked", "buried", "open", None], "blocked,buried", [200, 100, 0, 0]),
        ([1.0, 0, 0, 1], "1", [200, 200, 0, 0]),
        ([True, None, None, None], "true", [100, 300, 0, 0]),
    ],
)
def test_the_users_own_field(tmp_path, words, positive, counts):
    gt = save(tmp_path / "gt.geojson", *streets(*words, field="Status"))
    predicted = streets(*["Damaged"] * 4)
    assert metres(score(predicted, gt, "--field", "status", "--positive", positive)) == counts
    assert "Status" in fails("score", "--gt", gt, "--field", "x", stdin=collection(*predicted))


def test_errors_and_plot(tmp_path):
    gt = save(tmp_path / "gt.geojson", *streets("Damaged", "Destroyed", CLEAR, CLEAR))
    errors, plot = tmp_path / "errors.gpkg", tmp_path / "score.png"
    score(streets("Damaged", CLEAR, "Damaged", CLEAR), gt, "--errors", errors, "--plot", plot)
    layer = read_layer(errors)
    assert values(layer, "outcome") == ["hit", "miss", "false alarm"]
    assert values(layer, "reference") == ["Damaged", "Destroyed", CLEAR]
    assert "layer_styles" in pyogrio.list_layers(errors)
    colours = {colour for _, colour in Image.open(plot).convert("RGB").getcolors(1 << 24)}
    assert {(0, 158, 115), (213, 94, 0), (0, 114, 178)} <= colours
    assert "also an input" in fails("score", "--gt", gt, "--errors", gt, stdin="")
    assert ".png" in fails("score", "--gt", gt, "--plot", tmp_path / "score.txt", stdin="")


@pytest.mark.parametrize(
    ("possibly", "known"),
    [("ignore", (1, 0.83, 0.906, 8.28)), ("damaged", (1, 0.81, 0.896, 15.40))],
)
def test_the_known_answer_for_islahiye(data, possibly, known):
    first, second = (data / ISLAHIYE.format(number) for number in (1, 2))
    found = run("score", first, "--gt", second, "--possibly", possibly, "--json").json["by_length"]
    digits = {"precision": 2, "recall": 2, "f1": 3, "damaged_km": 2}
    assert tuple(round(found[key], places) for key, places in digits.items()) == known


def test_real_products_of_other_kinds(data):
    old = run("score", data / ARQUATA, "--gt", data / ARQUATA, "--json").json
    assert (old["by_feature"]["tp"], old["by_feature"]["features"]) == (1, 42)
    points = data / "cems/EMSR648_AOI12_GRA_MONIT01_r1_RTP01_v1_vector.zip"
    assert run("score", points, "--gt", points, "--json").json["blocked_points"]["total"] == 12
    delineation = data / "cems/EMSR332_03ROVERETO_DEL_v1_vector.zip"
    assert "isn't a grading" in fails("score", data / ARQUATA, "--gt", delineation)


paths = st.lists(
    st.tuples(st.integers(0, 150), st.integers(0, 150)), min_size=2, max_size=4, unique=True
)
networks = st.lists(paths.map(shapely.LineString), min_size=1, max_size=4).map(np.array)


@given(networks, networks)
def test_matching_agrees_with_buffering(lines, others):
    ruler = Ruler(lines)
    starts, ends, _, other = match_lines(ruler, Ruler(others), np.zeros(len(others)))
    assert (ends - starts).sum() == pytest.approx(shapely.length(lines).sum())
    for piece, match in zip(ruler.cut(starts, ends), other, strict=True):
        if match == UNMATCHED:
            assert not shapely.dwithin(piece, others, 3.9).any()
        else:
            assert others[match].buffer(6.1).covers(piece)


cases = st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(1, 9)), min_size=2)


@settings(max_examples=25)
@given(cases.filter(lambda rows: len({row[0] for row in rows}) == 2))
def test_metrics_agree_with_scikit_learn(rows):
    reference = pytest.importorskip("sklearn.metrics")
    truth, ranks, weights = map(np.array, zip(*rows, strict=True))
    counts, same = Counts.of(truth, ranks > 2, weights), {"sample_weight": weights}
    ap, auc = average_precision(truth, ranks, weights), roc_auc(truth, ranks, weights)
    assert ap == pytest.approx(reference.average_precision_score(truth, ranks, **same))
    assert auc == pytest.approx(reference.roc_auc_score(truth, ranks, **same))
    assert counts.f1 == pytest.approx(reference.f1_score(truth, ranks > 2, **same))
    assert (counts.mcc or 0) == pytest.approx(reference.matthews_corrcoef(truth, ranks > 2, **same))


def test_undefined_metrics_are_none():
    assert average_precision([False], [0.3]) is None
    assert roc_auc([True], [0.3]) is None
    assert roc_auc([], []) is None
    assert Counts(0, 0, 0, 5).f1 is None
