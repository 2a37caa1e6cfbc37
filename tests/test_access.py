import pytest
import shapely
from commands import fails, run
from networks import at, collection, feature, in_metres, place, road, saved

from roaddmg.core.features import DAMAGED, DESTROYED, NOT_ANALYSED, POSSIBLY_DAMAGED
from roaddmg.geo.vectors import read_layer

DEPOT = ("--from", at(0, 0))
# A ring far round the town, so that no dead end lies at the edge of the map.
RING = road("ring", (-900, -900), (1500, -900), (1500, 900), (-900, 900), (-900, -900))


def access(roads, *args):
    return run("access", *args, stdin=collection(roads))


def values(result, field="reach", kind="road"):
    return {f["properties"]["name"]: f["properties"].get(field) for f in result.features(kind)}


def street(*grades, y=0, name=""):
    """Stretches of 100 m going east, named by number."""
    return [
        road(f"{name}{n}", (100 * n, y), (100 * n + 100, y), **({"grade": grade} if grade else {}))
        for n, grade in enumerate(grades)
    ]


def test_every_kind_of_reach():
    roads = [
        *street(None, POSSIBLY_DAMAGED, None, DAMAGED, None),
        road("cloud", (0, 0), (0, 100), grade=NOT_ANALYSED),
        road("past cloud", (0, 100), (0, 200)),
        road("island", (300, 300), (400, 300)),
        RING,
    ]
    result = access(roads, *DEPOT)
    assert values(result) == {
        "0": "open",
        "1": "unknown",
        "2": "unknown",
        "3": "blocked",
        "4": "cut off",
        "cloud": "unknown",
        "past cloud": "unknown",
        "island": "unconnected",
        "ring": "unconnected",
    }
    assert [values(result, "detour_m")[name] for name in "0234"] == [0, 0, None, None]
    assert "0.10 km open, 0.40 km unknown, 0.10 km cut off" in result.err


@pytest.mark.parametrize("grade", [DESTROYED, NOT_ANALYSED])
def test_an_open_roads_detour_keeps_to_open_road(grade):
    roads = [*street(grade, None), road("round", (0, 0), (0, 70), (100, 70), (100, 0))]
    result = access(roads, *DEPOT)
    assert (values(result)["1"], values(result, "detour_m")["1"]) == ("open", 140)


@pytest.mark.parametrize(
    ("block", "last"),
    [
        (["destroyed"], "unknown"),
        (["Destroyed,possibly-damaged"], "cut off"),
        (["dam", "de"], "cut off"),
    ],
)
def test_block_chooses_the_grades(block, last):
    options = [word for grades in block for word in ("--block", grades)]
    assert (
        values(access(street(None, DAMAGED, POSSIBLY_DAMAGED, None), *DEPOT, *options))["3"] == last
    )


def test_junctions_are_shared_vertices_and_near_ends_but_not_crossings():
    roads = [
        road("main", (0, 0), (100, 0), (500, 0)),
        road("shared", (100, -50), (100, 0), (100, 50)),
        road("near", (200, 2.5), (200, 50)),
        road("far", (250, 4), (250, 50)),
        road("crossing", (300, -50), (300, 50)),
        road("bridge", (400, 2), (400, 50), bridge="yes"),
    ]
    opened = {name for name, reach in values(access(roads, *DEPOT)).items() if reach == "open"}
    assert opened == {"main", "shared", "near"}


def test_a_cross_street_passes_through_a_blocked_roads_junction():
    roads = [
        road("blocked", (100, -50), (100, 0), (100, 50), grade=DESTROYED),
        *street(None, None),
    ]
    assert values(access(roads, *DEPOT))["1"] == "open"


def test_a_part_that_leads_out_is_unknown_but_an_unseen_dead_end_leads_nowhere():
    town = [*street(None, DESTROYED, None), RING]
    dead_end = road("unseen", (300, 0), (500, 0), grade=NOT_ANALYSED)
    way_out = road("unseen", (300, 0), (1800, 0), grade=NOT_ANALYSED)
    assert values(access([*town, dead_end], *DEPOT))["2"] == "cut off"
    result = access([*town, way_out], *DEPOT)
    assert (values(result)["2"], values(result, "detour_m")["2"]) == ("unknown", None)
    assert (values(result, "reconnects_m")["1"], values(result, "rejoins_m")["1"]) == (0, 100)
    assert values(access([*town, dead_end], *DEPOT, "--margin", 150))["2"] == "unknown"


def test_a_second_town_does_not_close_the_first_ones_ways_out():
    town = [*street(None, DESTROYED, None, NOT_ANALYSED), road("side", (0, -300), (0, 0), (0, 300))]
    other = road("other town", (3000, -900), (3000, 900))
    for roads in town, [*town, other]:
        assert values(access(roads, *DEPOT))["2"] == "unknown"


def test_a_seen_end_leads_out_only_where_the_roads_were_clipped(tmp_path):
    roads = street(None, DESTROYED, None)
    result = access(roads, *DEPOT)
    assert values(result)["2"] == "cut off"
    assert "--area" in result.err
    for east, reach in ((310, "unknown"), (400, "cut off")):
        outline = feature(shapely.box(-50, -50, east, 50))
        area = saved(tmp_path / "area.geojson", [outline])
        assert values(access(roads, *DEPOT, "--area", area))["2"] == reach
    assert "no polygon" in fails("access", "--area", saved(area, roads), stdin=collection(roads))


def test_a_cems_layer_finds_its_area_beside_it_and_loses_its_railway(tmp_path):
    railway = road("rail", (0, 0), (300, 0), obj_type="212-Railways")
    saved(tmp_path / "EMSR1_areaOfInterestA_v1.json", [feature(shapely.box(-50, -50, 300, 50))])
    layer = tmp_path / "EMSR1_transportationL_v1.json"
    result = run("access", saved(layer, [*street(None, DESTROYED, None), railway]), *DEPOT)
    assert values(result) == {"0": "open", "1": "blocked", "2": "unknown"}


def test_by_default_help_starts_where_main_roads_enter():
    roads = [
        road("outside", (-800, 0), (0, 0), grade=NOT_ANALYSED, highway="primary"),
        road("in", (0, 0), (100, 0), highway="primary"),
        road("cloud", (100, 0), (200, 0), grade=NOT_ANALYSED, highway="primary"),
        road("past cloud", (200, 0), (300, 0), highway="primary"),
        road("pile", (300, 0), (400, 0), grade=DAMAGED, highway="primary"),
        road("lane", (400, 0), (500, 0), highway="residential"),
        road("track", (500, 0), (1300, 0), grade=NOT_ANALYSED, highway="track"),
        road("north", (0, 0), (0, 800), grade=NOT_ANALYSED, highway="track"),
        road("south", (0, 0), (0, -800), grade=NOT_ANALYSED, highway="track"),
    ]
    reach = values(access(roads))
    assert [reach[name] for name in ("in", "past cloud", "lane")] == ["open", "unknown", "unknown"]


def test_without_main_roads_any_road_enters_and_without_any_a_depot_is_asked_for():
    result = access(street(NOT_ANALYSED, None))
    assert values(result)["1"] == "open"
    assert "any class" in result.err
    assert "--from" in fails("access", stdin=collection(street(None, None)))


def test_a_far_depot_is_named_and_not_snapped(tmp_path):
    roads = street(None, DESTROYED, None)
    depots = saved(tmp_path / "d.geojson", [place("Depot", 0, 9), place("Airport", 300, 2000)])
    result = access(roads, "--from", depots)
    assert values(result)["2"] == "cut off"
    assert "Airport" in result.err
    assert values(access(roads, "--from", depots, "--snap", 2500))["2"] == "open"
    line = fails("access", "--from", "37.02,36.63", stdin=collection(roads))
    assert "37.02000,36.63000" in line
    assert "longitude before latitude" in line


def test_a_depot_on_a_blocked_road_reaches_nothing_until_it_is_cleared():
    result = access(street(None, DESTROYED, None), "--from", at(150, 10))
    assert set(values(result).values()) == {"cut off", "blocked"}
    assert values(result, "reconnects_m")["1"] == 200
    assert "nothing is open" in result.err


def test_places_take_the_reach_of_their_spot_on_the_nearest_road(tmp_path):
    roads = [
        *street(DESTROYED, None, DAMAGED, None),
        road("round", (0, 0), (0, 70), (200, 70), (200, 0)),
        RING,
    ]
    places = [
        place("school", 150, -10, kind="shelter"),
        place("ruin", 50, -10),
        place("corner", 200, -10),
        feature(shapely.box(340, 5, 360, 25), name="building"),
        place("hut", 700, 500),
        place("next valley", 9000, 0),
    ]
    result = access(roads, *DEPOT, "--places", saved(tmp_path / "p.geojson", places))
    assert values(result, kind="place") == {
        "school": "open",
        "ruin": "blocked",
        "corner": "open",
        "building": "cut off",
        "hut": "unconnected",
        "next valley": "unknown",
    }
    assert values(result, "detour_m", "place")["school"] == 390 - 150
    assert values(result, "source_kind", "place")["school"] == "shelter"
    assert "hut" in result.err
    assert "next valley" in result.err
    assert values(run("access", *DEPOT, stdin=result.out)) == values(result)


def test_blockages_rank_by_gain_per_metre_also_two_in_a_row(tmp_path):
    roads = [
        *street(DAMAGED, DESTROYED),
        road("village", (200, 0), (1200, 0)),
        road("short", (0, 0), (0, 100), grade=DAMAGED, damaged_m=10),
        road("close", (0, 100), (0, 200)),
        road("long", (0, 0), (0, -300), grade=DAMAGED),
        road("farm", (0, -300), (0, -900)),
        road("yard", (0, 0), (-50, 0)),
        road("bypassed", (-50, 0), (-25, 30), (0, 0), grade=DAMAGED),
    ]
    result = access(roads, *DEPOT, "--ranking", tmp_path / "r.gpkg")
    ranks = {name: rank for name, rank in values(result, "clear_rank").items() if rank}
    assert ranks == {"short": 1, "0": 2, "1": 2, "long": 3}
    assert (values(result, "clear_m")["1"], values(result, "reconnects_m")["1"]) == (200, 1000)
    order = [piece["properties"]["name"] for piece in read_layer(tmp_path / "r.gpkg")]
    assert order == ["short", "0", "1", "long"]

    homes = saved(tmp_path / "p.geojson", [place("home", 5, -y) for y in (400, 500)])
    by_places = access(roads, *DEPOT, "--places", homes, "--rank-by", "places")
    assert values(by_places, "clear_rank")["long"] == 1
    assert values(by_places, "reconnects_places")["long"] == 2

    again = run("access", *DEPOT, "--block", "not analysed", stdin=result.out)
    assert not any(values(again, "clear_rank").values())


def test_a_long_blocked_road_is_cleared_only_as_far_as_needed(tmp_path):
    roads = [
        road("yard", (0, 0), (-50, 0)),
        road("long", (0, 0), (600, 0), grade=DESTROYED),
        road("side", (40, 0), (40, 300)),
    ]
    result = access(roads, *DEPOT, "--ranking", tmp_path / "r.geojson")
    assert values(result, "clear_m")["long"] == 40
    (piece,) = in_metres(read_layer(tmp_path / "r.geojson"))
    assert piece.bounds == pytest.approx((0, 0, 40, 0), abs=0.02)


def test_patches_are_graded_first():
    stream = [
        feature(shapely.LineString([(0, 0), (600, 0)]), kind="road"),
        feature(shapely.box(280, -15, 320, 15), kind="damage", confidence=0.9),
        feature(shapely.box(-100, -100, 700, 100), kind="coverage"),
    ]
    reach = [f["properties"]["reach"] for f in access(stream, *DEPOT).features()]
    assert (reach[0], reach[-1], reach.count("blocked")) == ("open", "cut off", 1)
    assert "coverage" in fails("access", *DEPOT, stdin=collection(stream[:2]))


def test_a_road_is_as_bad_as_its_worst_line_and_one_without_a_line_is_unknown():
    lines = shapely.MultiLineString([[(0, 0), (0, 100)], [(200, 0), (300, 0)]])
    grade = {"damage_gra": "No visible damage"}
    nothing = {"type": "Feature", "properties": {"kind": "road", "name": "-", **grade}}
    reach = values(
        access([*street(None, DAMAGED), feature(lines, name="two", **grade), nothing], *DEPOT)
    )
    assert (reach["two"], reach["-"]) == ("cut off", "unknown")


@pytest.mark.parametrize(
    "text",
    [
        "name,lon,lat\nKöy,-36.5,37.25\n",
        "\ufeffShelters\r\n\r\nName;Latitude (°);Longitude\r\nKöy;37,25;-36,5\r\n;;\r\n",
        "NAME\tX\tY\nKöy\t36°30'0\"W\tN 37° 15′\n",
        'WKT,name\n"POINT (-36.5 37.25)",Köy\n',
    ],
)
def test_places_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "p.csv").write_bytes(text.encode())
    (found,) = access(street(None), *DEPOT, "--places", tmp_path / "p.csv").features("place")
    assert found["properties"]["name"] == "Köy"
    assert found["geometry"]["coordinates"] == [-36.5, 37.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x,y\nA,290000,4100000\n", "line 2: '290000' is not a longitude"),
        ("name,lon,lat\nA,37 N,36 E\n", "'37 N' is not a longitude"),
        ("name,lon,lat\nA,36.6,\n", "is not a latitude"),
        ("name,lon,lat\nA,,\n", "no place with a position"),
        ("name,street\nA,B\n", "columns lon, lat"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    assert cause in fails("access", "--from", tmp_path / "p.csv", stdin=collection(street(None)))


def test_bad_usage_and_no_roads(tmp_path):
    for args in (
        ["--from", "36.6"],
        ["--from", "36,95"],
        ["--block", "d"],
        ["--rank-by", "places"],
    ):
        run("access", *args, stdin="", code=2)
    assert "no roads" in fails("access", *DEPOT, stdin=collection([]))
    depots = saved(tmp_path / "d.geojson", [place("Depot", 0, 0)])
    assert "also an input" in fails("access", "--from", depots, "-o", depots, stdin="")


def test_an_unseen_grid_without_loose_ends_is_still_outside():
    block = [[(0, 0), (-300, 0)], [(-300, 0), (-300, 300)], [(-300, 300), (0, 0)]]
    roads = [*street(None), *(road("", *line, grade=NOT_ANALYSED) for line in block)]
    assert values(access(roads))["0"] == "open"


def test_a_map_of_damaged_roads_only_gets_a_warning():
    assert "intact ones" in access(street(DAMAGED, POSSIBLY_DAMAGED), *DEPOT).err


def test_islahiye(data):
    result = run("access", next(data.glob("cems/*AOI10*MONIT02*.zip")))
    assert "0.46 km cut off, 0.00 km unconnected, 8.28 km blocked" in result.err
    assert len(result.features()) == 716


def test_a_table_that_is_not_utf8_is_read_with_a_warning(tmp_path):
    (tmp_path / "p.csv").write_bytes("name,lon,lat\nKöy,36.7,37\n".encode("cp1254"))
    result = access(street(None), *DEPOT, "--places", tmp_path / "p.csv")
    assert len(result.features("place")) == 1
    assert "p.csv: is not UTF-8" in result.err
