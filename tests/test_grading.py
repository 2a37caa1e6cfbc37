"""`vectorize`: where roads are cut, and which grade each stretch gets."""

import math

import numpy as np
import pytest
import shapely
from commands import fails, run
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph
from streams import collection, coverage, line, local, pile, road, town, values, vectorize

from roaddmg.assess.grading import graded_roads, survey
from roaddmg.assess.network import build_network, groups_of

CLEAR, UNSEEN, POSSIBLY = "No visible damage", "Not Analysed", "Possibly damaged"
STREET = road((0, 0), (150, 0))


def lengths(features):
    return [round(length) for length in values(features, "length_m")]


def grades_of(features, name):
    return [f["properties"]["damage_gra"] for f in features if f["properties"]["name"] == name]


def test_a_stretch_has_its_measures_and_its_roads_fields():
    blocked, clear = vectorize(*town())
    assert blocked["properties"] == {
        "kind": "road",
        "damage_gra": "Damaged",
        "confidence": pytest.approx(0.9, abs=0.1),
        "length_m": 150,
        "seen_m": 150,
        "damaged_m": pytest.approx(20, abs=1),
        "source_id": 7,
        "name": "Çınar Sokağı",
        "shift_m": [2, -1],
    }
    assert clear["properties"]["damage_gra"] == CLEAR
    assert local(blocked).hausdorff_distance(local(town()[0])) < 0.02


@pytest.mark.parametrize(
    ("patches", "grade"),
    [
        ([], CLEAR),
        ([pile(70, -3, 76, 3)], "Damaged"),
        ([pile(10, -6, 120, 6)], "Destroyed"),
        ([pile(50, 2, 80, 30)], "Damaged"),
        ([pile(5, 2, 145, 30)], "Damaged"),
        ([pile(50, 40, 70, 60)], CLEAR),
        ([pile(30, 6, 120, 50), pile(30, -50, 120, -6)], POSSIBLY),
        ([pile(70, 1, 75, 6, confidence=0.55)], POSSIBLY),
        (
            [pile(70, 1, 75, 6, confidence=0.55), pile(20, 6, 130, 60), pile(20, -60, 130, -6)],
            "Damaged",
        ),
        ([pile(-50, -50, 200, 50, kind="trace", confidence=0.49)], POSSIBLY),
        ([pile(60, -8, 76, 8, kind="trace", confidence=0.06)], CLEAR),
    ],
)
def test_grades(patches, grade):
    assert values(vectorize(STREET, *patches, coverage())) == [grade]


@pytest.mark.parametrize(
    ("tags", "reached"),
    [
        ({"highway": "residential"}, False),
        ({"highway": "motorway"}, True),
        ({"info": "2111-Highways"}, True),
        ({"highway": "residential", "width": "14 m"}, True),
        ({"highway": "motorway", "width": "20'"}, False),
        ({"highway": "residential", "other_tags": '"lit"=>"yes","lanes"=>"4"'}, True),
    ],
)
def test_the_carriageway_is_as_wide_as_its_tags_say(tags, reached):
    graded = vectorize(road((0, 0), (150, 0), **tags), pile(50, 5, 80, 25), coverage())
    assert (values(graded) == ["Damaged"]) == reached


def test_thresholds_in_the_coverage_override_the_rule():
    beside = STREET, pile(50, 6, 80, 25)
    assert values(vectorize(*beside, coverage(thresholds={"tolerance_m": 6}))) == ["Damaged"]
    assert values(vectorize(*beside, coverage(thresholds={"possibly": 0.999}))) == [CLEAR]
    stream = collection(*beside, coverage(thresholds={"possibly": "high"}))
    assert "possibly" in fails("vectorize", stdin=stream)


def test_confidence_ranks_the_unflagged_too():
    streets = [road((0, y), (100, y)) for y in (0, 22, 60, 400)]
    graded = vectorize(*streets, pile(40, -8, 60, 8), coverage())
    assert values(graded) == ["Damaged", CLEAR, CLEAR, CLEAR]
    confidence = values(graded, "confidence")
    assert 1 >= confidence[0] > confidence[1] > confidence[2] > confidence[3] >= 0


def test_rubble_is_blurred_by_8_and_40_metres_across_tile_edges():
    # Two of the tiles in which rubble is drawn meet at x = 1056.
    street = road((1045, 0), (1067, 0))
    seen = coverage(shapely.box(0, -500, 2000, 500))
    evidence = survey([street, pile(1046, -10, 1066, 10, confidence=1), seen]).evidence
    assert evidence.on_peak == pytest.approx([math.erf(10 / 8 / 2**0.5) ** 2], rel=0.07)
    assert evidence.around_mean == pytest.approx([math.erf(10 / 40 / 2**0.5) ** 2], rel=0.07)


@pytest.mark.parametrize("gap", [0, 2, 4.5])
@pytest.mark.parametrize("half", [5, 9])
def test_a_pile_does_not_condemn_a_street_that_ends_near_it(gap, half):
    streets = road((0, 0), (200, 0), name="main"), road((100, gap), (100, 120), name="side")
    graded = vectorize(*streets, pile(100 - half, -half, 100 + half, half), coverage())
    assert set(grades_of(graded, "main")) == {"Damaged"}
    assert grades_of(graded, "side") == [CLEAR]


def test_a_pile_next_to_a_crossing_blocks_one_arm_and_one_on_it_all_four():
    streets = [
        road((0, 0), (100, 0), (200, 0), name="main"),
        road((100, -100), (100, 0), (100, 100), name="cross"),
    ]
    beside = vectorize(*streets, pile(102, -6, 120, 6), coverage())
    assert values(beside) == [CLEAR, "Damaged", CLEAR, CLEAR]
    assert values(vectorize(*streets, pile(80, -6, 120, 6), coverage())) == ["Damaged"] * 4


def test_a_pile_in_a_side_streets_mouth_or_at_a_dead_end_is_its_own():
    streets = road((0, 0), (200, 0), name="main"), road((100, 0), (100, 120), name="side")
    for box in (96, 2, 104, 9), (94, 114, 106, 126):
        assert values(vectorize(*streets, pile(*box), coverage())) == [CLEAR, CLEAR, "Damaged"]


@given(st.floats(0, 400), st.floats(0, math.pi), st.floats(6, 40))
def test_a_plain_pile_across_a_street_is_always_damage(position, angle, size):
    direction = np.array([math.cos(angle), math.sin(angle)])
    x, y = direction * position
    street = road((0, 0), direction * 400, name="main")
    side = road(direction * 130, direction * 130 + (-80 * direction[1], 80 * direction[0]), name="")
    heap = pile(x - size / 2, y - size / 2, x + size / 2, y + size / 2)
    assert {"Damaged", "Destroyed"} & set(
        grades_of(graded_roads([street, side, heap, coverage()]), "main")
    )


@pytest.mark.parametrize(
    ("other", "pieces"),
    [
        (road((50, -50), (50, 0), (50, 50)), [50, 100, 50, 50]),
        (road((50, -50), (50, 0), (50, 50), bridge="yes"), [50, 100, 50, 50]),
        (road((70, -50), (70, 50)), [150, 100]),
        (road((70, 2.5), (70, 52.5)), [70, 80, 50]),
        (road((70, 3.5), (70, 53.5)), [150, 50]),
        (road((70, 2), (70, 52), other_tags='"bridge"=>"yes","layer"=>"1"'), [150, 50]),
        (road((51, 2), (51, 52)), [51, 99, 50]),
    ],
)
def test_junctions(other, pieces):
    assert lengths(vectorize(road((0, 0), (50, 0), (50, 0), (150, 0)), other, coverage())) == pieces


def test_ends_on_both_sides_of_a_street_make_one_junction():
    network = build_network([STREET, road((70, 2), (70, 50)), road((71, -2), (71, -50))])
    assert len(network.nodes) == 4
    assert np.bincount(network.nodes.ravel()).max() == 4


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29))))
def test_groups_are_the_connected_components(pairs):
    links = np.array(pairs, np.intp).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(30, 30))
    assert (groups_of(links, 30) == csgraph.connected_components(graph, directed=False)[1]).all()


def test_long_roads_are_cut_evenly_and_at_the_edge_of_what_was_seen():
    graded = vectorize(road((0, 0), (1000, 0)), coverage(shapely.box(-10, -10, 450, 10)))
    assert lengths(graded) == [150] * 3 + [183] * 3
    assert values(graded) == [CLEAR] * 3 + [UNSEEN] * 3
    assert values(graded, "confidence")[3:] == [None] * 3


@pytest.mark.parametrize(
    ("holes", "grades"),
    [
        ([(40, 44), (90, 96)], [CLEAR]),
        ([(x, x + 4) for x in range(20, 140, 16)], [UNSEEN]),
        ([(40, 80)], [CLEAR, UNSEEN, CLEAR]),
        ([(40, 70), (74, 110)], [CLEAR, UNSEEN, CLEAR]),
    ],
)
def test_small_holes_in_the_coverage_make_no_slivers_but_count_as_unseen(holes, grades):
    hidden = shapely.union_all([shapely.box(start, -5, end, 5) for start, end in holes])
    graded = vectorize(STREET, coverage(shapely.box(-50, -50, 200, 50) - hidden))
    assert values(graded) == grades
    assert sum(values(graded, "seen_m")) == pytest.approx(150 - hidden.area / 10, abs=0.1)


def test_a_tunnel_is_not_analysed_whatever_lies_on_top():
    graded = vectorize(road((0, 0), (150, 0), tunnel="yes"), pile(60, -9, 90, 9), coverage())
    assert values(graded) == [UNSEEN]
    assert values(graded, "seen_m") == values(graded, "damaged_m") == [0]


places = st.tuples(st.integers(0, 60), st.integers(0, 60)).map(lambda p: (p[0] * 7, p[1] * 7))


@given(
    st.lists(st.lists(places, min_size=2, max_size=4), min_size=1, max_size=5),
    st.lists(st.tuples(places, st.integers(2, 90)), max_size=5),
)
def test_stretches_add_up_and_none_unseen_is_clear(paths, discs):
    hidden = shapely.union_all([shapely.Point(at).buffer(radius, 2) for at, radius in discs])
    seen = shapely.box(20.5, 20.5, 400.5, 400.5) - hidden
    roads = [road(*path) for path in paths]
    graded = graded_roads([*roads, pile(100, 100, 130, 130), coverage(seen)])
    assert sum(values(graded, "length_m")) == pytest.approx(
        sum(local(r).length for r in roads), abs=0.5
    )
    for stretch in graded:
        found = stretch["properties"]
        points = shapely.line_interpolate_point(
            local(stretch), np.linspace(0, 1, 200), normalized=True
        )
        share = shapely.dwithin(seen, points, 0.02).mean()
        assert found["length_m"] <= 201
        assert found["seen_m"] <= (share + 0.03) * found["length_m"] + 0.01
        assert found["damage_gra"] != CLEAR or share > 0.87


def test_unit_feature_keeps_features_whole_and_flags_those_that_a_patch_touches():
    roads = [road((0, y), (600, y), source_id=y) for y in (0, 100, 200)]
    roads.append(road((700, 300), (1500, 300)))
    patches = pile(300, -1, 303, 9), pile(300, 101, 340, 130)
    graded = vectorize(*roads, *patches, coverage(), options=["--unit", "feature"])
    assert values(graded) == ["Damaged", POSSIBLY, CLEAR, UNSEEN]
    assert [f["geometry"] for f in graded] == [f["geometry"] for f in roads]
    assert values(graded, "damaged_m") == [3, 0, 0, 0]


def test_graded_roads_pass_through_unchanged():
    once = run("vectorize", stdin=collection(*town())).out
    assert run("vectorize", stdin=run("clean", stdin=once).out).out == once
    by_hand = line((0, 0), (900, 0), damage_gra="Destroyed", note="seen on foot")
    assert vectorize(by_hand, pile(0, 50, 20, 70), coverage()) == [by_hand]


def test_roads_without_grades_or_coverage_are_refused():
    assert "no grades" in fails("vectorize", stdin=collection(line((0, 0), (9, 9))))
    assert "--roads" in fails("vectorize", stdin=collection(pile(0, 0, 9, 9), coverage()))
