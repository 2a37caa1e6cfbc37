"""Road files as users bring them, through `vectorize --roads`."""

import shutil

import numpy as np
import pytest
import shapely
from commands import fails, run
from streams import (
    CRS,
    collection,
    coverage,
    feature,
    line,
    pile,
    save,
    save_layer,
    values,
)

from roaddmg.geo.roads import read_roads

CLEAR, UNSEEN = "No visible damage", "Not Analysed"
FOUND = collection(pile(60, -6, 80, 6), coverage(shapely.box(-50, -50, 200, 150)))
STREETS = [line((0, 0), (150, 0), name="Samandağ"), line((0, 100), (150, 100), name="Çınar")]


def graded(path, *options):
    return run("vectorize", "--roads", path, *options, stdin=FOUND)


def assert_the_two_streets(path, *options, name="name"):
    found = graded(path, *options).features()
    pairs = set(zip(values(found, name), values(found), strict=True))
    assert pairs == {("Samandağ", "Damaged"), ("Çınar", CLEAR)}
    assert values(found, "length_m") == pytest.approx([150, 150], abs=0.1)


@pytest.mark.parametrize("ending", [".shp", ".gpkg", ".fgb", ".geojson"])
@pytest.mark.parametrize("crs", ["EPSG:4326", "OGC:CRS84", "EPSG:3857", "EPSG:32636"])
def test_any_format_in_any_crs(tmp_path, ending, crs):
    assert_the_two_streets(save_layer(tmp_path / f"r{ending}", *STREETS, crs=crs))


def test_kml(tmp_path):
    assert_the_two_streets(save_layer(tmp_path / "r.kml", *STREETS, driver="KML"), name="Name")


def test_a_zipped_shapefile(tmp_path):
    (tmp_path / "in" / "folder").mkdir(parents=True)
    save_layer(tmp_path / "in" / "folder" / "r.shp", *STREETS, crs=CRS)
    (tmp_path / "in" / "folder" / "._r.shp").write_bytes(b"from macOS")
    assert_the_two_streets(shutil.make_archive(tmp_path / "r", "zip", tmp_path / "in"))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_csv_of_well_known_text(tmp_path, separator):
    rows = [("name", "geometry")] + [
        (s["properties"]["name"], f'"{shapely.geometry.shape(s["geometry"])}"') for s in STREETS
    ]
    path = tmp_path / "r.csv"
    path.write_text("\r\n".join(map(separator.join, rows)), encoding="utf-8-sig")
    assert_the_two_streets(path)
    path.write_text("Roads of Hatay\n" + path.read_text("utf-8-sig"), "utf-8")
    assert "first row" in fails("vectorize", "--roads", path, stdin=FOUND)
    assert "first row" in fails("vectorize", path)


@pytest.mark.parametrize(("ending", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_a_nul_byte_in_a_table_is_refused_rather_than_losing_its_row(tmp_path, ending, separator):
    wkt = [f'"{shapely.geometry.shape(street["geometry"])}"' for street in STREETS]
    rows = ("name", "geom"), ("Samandağ", wkt[0]), ("Çınar", wkt[1])
    text = "\n".join(map(separator.join, rows))
    path = tmp_path / f"r{ending}"
    path.write_text(text, "utf-8")
    assert_the_two_streets(path)
    path.write_text(text.replace("Çınar", "Çınar\0"), "utf-8")
    assert "line 3: holds a NUL" in fails("vectorize", "--roads", path, stdin=FOUND)


def test_osm_xml_with_nodes_out_of_order(tmp_path):
    nodes = ways = ""
    for way, street in enumerate(STREETS):
        ids = 90 - 10 * way, 89 - 10 * way
        for node, (lon, lat) in zip(ids, street["geometry"]["coordinates"], strict=True):
            nodes += f'<node id="{node}" lon="{lon}" lat="{lat}"/>'
        tags = f'<tag k="highway" v="service"/><tag k="name" v="{street["properties"]["name"]}"/>'
        ways += f'<way id="{500 + way}"><nd ref="{ids[0]}"/><nd ref="{ids[1]}"/>{tags}</way>'
    path = tmp_path / "r.osm"
    path.write_text(f'<?xml version="1.0"?><osm version="0.6">{nodes}{ways}</osm>', "utf-8")
    assert_the_two_streets(path)
    assert values(graded(path).features(), "source_id") == [500, 501]


def test_the_line_layer_is_found_or_asked_for(tmp_path):
    path = save_layer(tmp_path / "town.gpkg", pile(0, 0, 9, 9), layer="buildings")
    save_layer(path, *STREETS, layer="network")
    assert_the_two_streets(path)
    save_layer(path, line((0, 0), (0, 99), name="Asi"), layer="railroads")
    assert "(network, railroads); choose with --layer" in fails(
        "vectorize", "--roads", path, stdin=FOUND
    )
    assert_the_two_streets(path, "--layer", "network")
    assert "choose one of" in fails("vectorize", "--roads", path, "--layer", "x", stdin=FOUND)


def test_without_a_prj_only_plain_lon_lat_is_accepted(tmp_path):
    for name, crs in ("degrees", "EPSG:4326"), ("metres", CRS):
        save_layer(tmp_path / f"{name}.shp", *STREETS, crs=crs).with_suffix(".prj").unlink()
    assert_the_two_streets(tmp_path / "degrees.shp")
    assert ".prj" in fails("vectorize", "--roads", tmp_path / "metres.shp", stdin=FOUND)


@pytest.mark.parametrize(
    ("encoding", "declared", "name"),
    [("UTF-8", None, "Samandağ"), ("cp1254", ".cpg", "Samandağ"), ("ISO-8859-1", ".dbf", "Çöl")],
)
def test_a_dbf_is_utf8_unless_it_declares_otherwise(tmp_path, encoding, declared, name):
    path = save_layer(tmp_path / "r.shp", line((0, 0), (99, 0), name=name), encoding=encoding)
    path.with_suffix(".cpg").unlink()
    if declared:
        assert ".cpg file" in fails("vectorize", "--roads", path, stdin=FOUND)
    if declared == ".cpg":
        path.with_suffix(".cpg").write_text("1254")
    if declared == ".dbf":
        with path.with_suffix(".dbf").open("r+b") as table:
            table.seek(29)
            table.write(bytes([87]))  # Latin-1, as ogr2ogr marks it
    assert values(graded(path).features(), "name") == [name]


@pytest.mark.parametrize("field", ["highway", "fclass"])
def test_only_drivable_roads_are_kept_and_the_rest_is_counted(tmp_path, field):
    path = save(
        tmp_path / "export.geojson",
        line((0, 0), (150, 0), **{field: "residential"}, tunnel="T"),
        line((0, 20), (150, 20), **{field: "track_grade2"}, tunnel="F"),
        line((0, 40), (150, 40), **{field: "footway"}),
        line((0, 60), (150, 60), waterway="river"),
        line((0, 80), (150, 80), barrier="wall"),
        line((0, 90), (150, 90), railway="rail"),
        line((0, 95), (150, 95), boundary="administrative"),
        feature(shapely.Point(5, 5), **{field: "residential"}),
        feature(shapely.box(0, 0, 9, 9), building="yes"),
    )
    result = graded(path)
    assert values(result.features()) == [UNSEEN, CLEAR]
    for count in (
        "1 footway",
        "1 waterway",
        "1 barrier",
        "1 railway",
        "1 other line",
        "2 not a line",
    ):
        assert count in result.err


def test_odd_geometries_are_flattened_or_skipped_and_fields_are_kept(tmp_path):
    multi = feature(
        shapely.MultiLineString([[(0, 0), (150, 0)], [(0, 50), (90, 50)]]), refs=["a", 1]
    )
    high, dot = line((0, 100), (150, 100), opened="2020-02-30"), line((5, 5), (6, 6))
    high["geometry"]["coordinates"] = [[*xy, 80.0] for xy in high["geometry"]["coordinates"]]
    dot["geometry"]["coordinates"].pop()
    others = dot, feature(None), line((7, 7), (7, 7)), line((150, 100), (0, 100))
    result = graded(save(tmp_path / "r.geojson", multi, high, *others))
    assert values(result.features(), "source_id") == [0, 0, 1]
    assert values(result.features(), "refs") == [["a", 1], ["a", 1], None]
    assert len(result.features()[2]["geometry"]["coordinates"][0]) == 2
    assert "3 not a line, 1 duplicate" in result.err


def test_date_fields_come_through_as_text(tmp_path):
    street = line((0, 0), (150, 0), opened=np.datetime64("2020-02-06"))
    found = graded(save_layer(tmp_path / "r.gpkg", street)).features()
    assert values(found, "opened") == ["2020-02-06"]


@pytest.mark.parametrize("write", [save, save_layer])
def test_only_roads_within_the_margin_are_kept(tmp_path, write):
    roads = [line((0, y), (150, y), y=y) for y in (0, 1900, 2300, 300_000)]
    path = write(tmp_path / ("r.geojson" if write is save else "r.gpkg"), *roads)
    assert values(graded(path).features()) == ["Damaged", UNSEEN]
    assert values(graded(path, "--margin", 0).features(), "y") == [0]


@pytest.mark.parametrize("ending", [".geojson", ".shp"])
def test_no_road_on_the_image_shows_both_extents(tmp_path, ending):
    swapped = line((0, 0), (150, 0), name="a")
    swapped["geometry"]["coordinates"] = [xy[::-1] for xy in swapped["geometry"]["coordinates"]]
    path = save_layer(tmp_path / f"r{ending}", swapped)
    message = fails("vectorize", "--roads", path, stdin=FOUND)
    assert "area (lon 36.75" in message
    assert "covers lon 37.02" in message


def test_empty_missing_and_broken_files_are_named(tmp_path):
    cut = save_layer(tmp_path / "cut.shp", *STREETS)
    cut.write_bytes(cut.read_bytes()[:-20])
    (tmp_path / "text.gpkg").write_text("not a database")
    (tmp_path / "text.zip").write_text("not a zip")
    (tmp_path / "zero.shp").touch()
    save(tmp_path / "none.geojson")
    for name in "cut.shp", "text.gpkg", "text.zip", "zero.shp", "none.geojson", "missing.shp":
        message = fails("vectorize", "--roads", tmp_path / name, stdin=FOUND)
        assert f"{name}: " in message
        assert ("(lon 36.75" in message) == (name in ("zero.shp", "none.geojson"))


def test_fields_named_like_ours_are_kept_apart_and_steer_nothing(tmp_path):
    theirs = {"kind": "coverage", "confidence": "high", "damage_gra": "Destroyed", "Seen_M": 1}
    path = save(tmp_path / "r.geojson", line((0, 100), (150, 100), **theirs, grading="gravel"))
    result = graded(path)
    (stretch,) = run("vectorize", stdin=result.out).features()
    assert (stretch["properties"]["kind"], stretch["properties"]["damage_gra"]) == ("road", CLEAR)
    assert {name: stretch["properties"][f"source_{name}"] for name in theirs} == theirs


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("road-files/helsinki.osm.pbf", 960),
        ("road-files/bavaria.osm", 14),
        ("road-files/overpass-mixed.geojson", 230),
        ("cems/EMSR648_AOI10_GRA_MONIT02_r1_RTP01_v1_vector.zip", 716),
        ("cems/EMSR332_03ROVERETO_DEL_v1_vector.zip", 1559),
    ],
)
def test_real_road_files(data, name, count):
    roads = read_roads(data / name)
    assert len(roads) == count
    assert not {"footway", "steps", "cycleway", "trail"} & set(values(roads, "highway"))
    assert set(values(roads)) == {None}


def test_real_names_from_cems_are_not_garbled(data):
    assert "İnönü Bulvarı" in values(read_roads(data / "earthquakes/antakya/cems.shp"), "name")
