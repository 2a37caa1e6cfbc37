import json

import numpy as np
import pytest
import shapely
from cameras import START, red_model, street, write_gpx, write_video
from commands import fails, run
from hypothesis import given, settings
from hypothesis import strategies as st

from roaddmg.assess.driven import grade_driven
from roaddmg.core.features import make_feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import geometries_of

PLANE = MetricFrame("+proj=aeqd +lon_0=36.16 +lat_0=36.2")
CLEAR, UNSEEN, POSSIBLY = "No visible damage", "Not Analysed", "Possibly damaged"


def placed(shape):
    return geometries_of([PLANE.unproject(shape)])[0]


def road(name, *points, **fields):
    return make_feature("road", placed(shapely.LineString(points)), name=name, **fields)


ROADS = [
    road("west", (0, 0), (150, 0)),
    road("east", (150, 0), (300, 0)),
    road("north", (150, 0), (150, 150)),
    road("parallel", (0, -15), (300, -15)),
]
EASTWARD = [(x, 0) for x in range(0, 301, 10)]


def frame(point, damaged=False, time_s=None, source="a.mp4", **more):
    geometry = point and placed(shapely.Point(point))
    verdict = {"damaged": damaged, "confidence": 0.9 if damaged else 0.1}
    return make_feature("frame", geometry, source=source, time_s=time_s, **verdict, **more)


def drive(points, verdicts=None):
    return [frame(p, (verdicts or {}).get(n, False), n) for n, p in enumerate(points)]


def graded(frames, roads=ROADS):
    """Each road's stretches, as grade, metres and whether it was driven."""
    result = {}
    for feature in grade_driven(roads, frames):
        p = feature["properties"]
        result.setdefault(p["name"], []).append(
            (p["damage_gra"], round(p["length_m"]), p["driven"])
        )
    return result


def grades(frames, roads=ROADS):
    return {name: {row[0] for row in rows} for name, rows in graded(frames, roads).items()}


@settings(max_examples=15)
@given(st.integers(0, 1000), st.booleans())
def test_a_noisy_drive_clears_only_the_road_it_followed(seed, backwards):
    points = EASTWARD + np.random.default_rng(seed).normal((0, -3), (1, 1.5), (31, 2))
    found = grades(drive(list(map(tuple, points[::-1] if backwards else points))))
    assert found == {"west": {CLEAR}, "east": {CLEAR}, "north": {UNSEEN}, "parallel": {UNSEEN}}


def test_a_turn_is_followed():
    found = grades(drive(EASTWARD[:15] + [(150, y) for y in range(8, 151, 10)]))
    assert (found["west"], found["north"], found["east"]) == ({CLEAR}, {CLEAR}, {UNSEEN})


def test_a_ruin_that_the_car_got_past_closes_nothing():
    found = graded([*drive(EASTWARD, {5: True}), frame((220, 5), True)])
    assert found["west"] == found["east"] == [(POSSIBLY, 150, True)]


def test_the_road_is_cut_where_the_drive_ends():
    (near, near_m, _), (far, _, driven) = graded(drive(EASTWARD[:9]))["west"]
    assert (near, far, driven) == (CLEAR, UNSEEN, False) and 80 <= near_m <= 85


def test_a_still_photo_flags_a_stretch_but_never_clears_it():
    found = grades([*map(frame, EASTWARD), frame((155, 80), True)])
    assert found.pop("north") == {"Damaged"}
    assert set.union(*found.values()) == {UNSEEN}


def test_a_parked_car_clears_nothing():
    jitter = np.random.default_rng(0).normal((70, 0), 1, (60, 2))
    assert set.union(*grades(drive(list(map(tuple, jitter)))).values()) == {UNSEEN}


def test_dark_frames_clear_nothing_though_the_car_got_through():
    found = graded(drive(EASTWARD, dict.fromkeys(range(15, 31))))
    assert (found["west"], found["east"]) == ([(CLEAR, 150, True)], [(UNSEEN, 150, True)])


@pytest.mark.parametrize("between", [[], [None] * 5])
def test_road_between_distant_frames_is_not_analysed(between):
    stretches = graded(drive(EASTWARD[:3] + between + EASTWARD[13:]))["west"]
    assert [row[0] for row in stretches] == [CLEAR, UNSEEN, CLEAR]


def test_a_drive_goes_on_from_one_clip_to_the_next():
    frames = [
        frame(
            (50 * n, 0),
            False,
            4 * (n % 2),
            f"{9 - n // 2}.mp4",
            time=f"2023-02-07T09:00:{4 * n:02}Z",
        )
        for n in range(4)
    ]
    assert graded(frames)["west"] == [(CLEAR, 150, True)]


def test_a_tunnel_under_the_street_is_not_taken_for_it():
    roads = [road("tunnel", (0, 0), (300, 0), tunnel="yes"), road("street", (0, 6), (300, 6))]
    assert grades(drive(EASTWARD), roads) == {"tunnel": {UNSEEN}, "street": {CLEAR}}


def collection(features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def test_patches_pipes_into_vectorize(tmp_path):
    (tmp_path / "r.geojson").write_text(collection(ROADS))
    pictures = [street(22 <= n <= 26) for n in range(35)]
    video = write_video(tmp_path / "a.mp4", pictures, rate=1, start=START)
    options = "--track", write_gpx(tmp_path / "t.gpx"), "--model", red_model(tmp_path / "m")
    stream = run("patches", video, *options).out
    roads = run("vectorize", "--roads", tmp_path / "r.geojson", stdin=stream).features()
    found = {f["properties"]["name"]: f["properties"]["damage_gra"] for f in roads}
    assert found == {"west": CLEAR, "east": POSSIBLY, "north": UNSEEN, "parallel": UNSEEN}


@pytest.mark.parametrize(("point", "words"), [(None, "position"), ((150, 900), "lon 36.1")])
def test_frames_on_no_road_are_refused(tmp_path, point, words):
    (tmp_path / "r.geojson").write_text(collection(ROADS))
    stream = collection([frame(point)])
    assert words in fails("vectorize", "--roads", tmp_path / "r.geojson", stdin=stream)
