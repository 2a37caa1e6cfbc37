import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from commands import fails, run
from hypothesis import given
from hypothesis import strategies as st
from networks import at, collection, in_metres, road

from roaddmg.assess.access.closures import close_roads
from roaddmg.core.features import BLOCKING, DAMAGED, DESTROYED, NO_VISIBLE_DAMAGE, POSSIBLY_DAMAGED
from roaddmg.geo.shapes import shapes_of
from roaddmg.geo.vectors import read_layer

STOPS = ("--stop", "36.6,37", "--stop", "36.7,37.1")


def closures(roads, *args):
    return run("closures", *args, stdin=collection(roads))


def rows(count, length=50):
    return [road(str(n), (0, 30 * n), (length, 30 * n), grade=DAMAGED) for n in range(count)]


def check_closures(roads, found):
    """Plain polygons that touch every blocked road and no other."""
    polygons, lines = in_metres(found), in_metres(roads)
    assert shapely.is_valid(polygons).all()
    assert all(len(closure["geometry"]["coordinates"]) == 1 for closure in found)
    touched = set(shapely.STRtree(lines).query(polygons, predicate="intersects")[1].tolist())
    assert touched == {n for n, r in enumerate(roads) if r["properties"]["damage_gra"] in BLOCKING}


@pytest.mark.parametrize(
    "others",
    [
        [[(0, -50), (0, 0), (0, 50)], [(100, -50), (100, 0), (100, 50)]],
        [[(50, 1), (50, 50)]],
        [[(0, 0), (100, 7)]],
        [[(-20, 3.5), (120, 3.5)]],
        [[(50, -50), (50, 50)]],
    ],
    ids=["cross streets", "side street", "slip road", "other carriageway", "overpass"],
)
def test_the_polygons_leave_other_roads_open(others):
    roads = [road("closed", (0, 0), (100, 0), grade=DESTROYED), *(road("", *o) for o in others)]
    found = closures(roads).features()
    check_closures(roads, found)
    assert shapely.union_all(in_metres(found)).intersection(in_metres(roads)[0]).length > 15
    assert {(f["properties"]["kind"], f["properties"]["name"]) for f in found} == {
        ("closure", "closed")
    }


def test_each_piece_between_junctions_is_closed():
    roads = [
        road("", (0, 0), (100, 0), grade=DAMAGED),
        *(road("", (x, 0), (x, 50)) for x in (4, 60)),
    ]
    middles = shapely.get_coordinates(shapely.centroid(in_metres(closures(roads).features())))
    assert middles[:, 0] == pytest.approx([2, 32, 80], abs=0.1)


POINTS = st.tuples(st.integers(0, 8), st.integers(0, 8))
LINES = st.lists(POINTS, min_size=2, max_size=5).filter(lambda line: len(set(line)) > 1)


@given(st.lists(st.tuples(LINES, st.booleans()), min_size=1, max_size=6))
def test_any_tangle_is_closed_and_only_a_road_lying_on_it_with_it(lines):
    roads = [
        road(str(n), *np.multiply(line, 17), grade=DAMAGED if blocked else NO_VISIBLE_DAMAGE)
        for n, (line, blocked) in enumerate(lines)
    ]
    found = close_roads(roads)
    blocked = np.array([blocked for _, blocked in lines])
    drawn = np.array([shapely.LineString(line) for line, _ in lines])
    assert {int(f["properties"]["name"]) for f in found} == set(np.flatnonzero(blocked))
    if not shapely.length(shapely.intersection(drawn[blocked, None], drawn[~blocked])).any():
        check_closures(roads, found)


def test_a_blocked_road_under_an_open_twin_is_closed_and_named():
    roads = [road("Twin St", (0, 0), (90, 0), grade=DAMAGED), road("", (0, 0), (90, 0))]
    result = closures(roads)
    assert in_metres(result.features())[0].contains(shapely.Point(45, 0))
    assert "Twin St" in result.err


def test_block_width_and_output(tmp_path):
    roads = [road("", (0, 0), (100, 0), grade=POSSIBLY_DAMAGED)]
    assert closures(roads).features() == []
    closures(roads, "--block", "possibly", "--width", 20, "-o", tmp_path / "c.gpkg")
    (polygon,) = in_metres(read_layer(tmp_path / "c.gpkg"))
    assert polygon.bounds[1::2] == pytest.approx((-10, 10), abs=0.05)


def test_openrouteservice_gets_one_multipolygon():
    request = closures(rows(3), "--for", "openrouteservice", *STOPS).json
    avoid = shapely.geometry.shape(request["options"]["avoid_polygons"])
    assert (avoid.geom_type, len(avoid.geoms), avoid.is_valid) == ("MultiPolygon", 3, True)
    assert request["coordinates"] == [[36.6, 37], [36.7, 37.1]]
    assert closures([road("", (0, 0), (9, 9))], "--for", "openrouteservice").json == {"options": {}}


def test_graphhopper_gets_a_rule_for_each_area():
    request = closures(rows(3), "--for", "graphhopper", *STOPS).json
    model = request["custom_model"]
    areas = model["areas"]["features"]
    assert [rule["if"] for rule in model["priority"]] == [f"in_{area['id']}" for area in areas]
    assert {area["geometry"]["type"] for area in areas} == {"Polygon"}
    assert len({area["id"] for area in areas if area["id"].isidentifier()}) == 3
    assert request["ch.disable"]
    assert "may refuse" in closures(rows(400), "--for", "graphhopper").err


@pytest.mark.parametrize(
    ("count", "length", "advice"),
    [
        (20, 50, []),
        (21, 50, [("vertices", 105)]),
        (5, 1010, [("length", pytest.approx(10_100, abs=30))]),
    ],
)
def test_valhalla_gets_every_closure_and_the_user_the_setting(tmp_path, count, length, advice):
    result = closures(rows(count, length), "--for", "valhalla", *STOPS, "-o", tmp_path / "r.json")
    request = json.loads((tmp_path / "r.json").read_text())
    polygons = [shapely.Polygon(ring) for ring in request["exclude_polygons"]]
    assert shapely.intersects(polygons, shapes_of(rows(count, length))).all()
    assert request["locations"][1] == {"lon": 36.7, "lat": 37.1}
    given = re.findall(r"service_limits.max_exclude_polygons_(\w+) to (\d+)", result.err)
    assert [(name, int(n)) for name, n in given] == advice


def test_bad_usage_and_a_cut_stream():
    for args in (
        STOPS,
        ["--for", "valhalla", "--stop", at(0, 0)],
        ["--for", "valhalla", "-o", "r.shp"],
    ):
        run("closures", *args, stdin="", code=2)
    assert "cut short" in fails("closures", stdin=collection(rows(2))[:-9])


def test_islahiye(data):
    product = next(data.glob("cems/*AOI10*MONIT02*.zip"))
    found = run("closures", product).features()
    check_closures(run("access", product).features(), found)
    result = run("closures", product, "--for", "valhalla")
    assert len(result.json["exclude_polygons"]) == len(found)
    assert len(re.findall("service_limits", result.err)) == 2


@pytest.mark.skipif("VALHALLA_PYTHON" not in os.environ, reason="VALHALLA_PYTHON is not set")
def test_the_real_valhalla_goes_round(data):
    script = Path(__file__).parents[1] / "examples/route_with_valhalla.py"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [os.environ["VALHALLA_PYTHON"], script, data / "road-files/helsinki.osm.pbf"],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "goes round the closed street" in done.stdout
