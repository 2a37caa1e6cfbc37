"""The files that `-o` writes, and what is left when it can't."""

import resource
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest
from commands import fails, run, spawn
from streams import collection, coverage, line, road, save, town, values

from roaddmg.geo.vectors import read_layer

TOWN = collection(*town())


@pytest.mark.parametrize("ending", [".geojson", ".geojsonl", ".gpkg", ".shp", ".fgb"])
def test_every_format_holds_the_same_graded_roads(tmp_path, ending):
    run("vectorize", "-o", tmp_path / f"roads{ending}", stdin=TOWN)
    expected, found = run("vectorize", stdin=TOWN), run("vectorize", tmp_path / f"roads{ending}")
    for member in "properties", "geometry":
        assert [f[member] for f in found.features()] == [f[member] for f in expected.features()]
    run("vectorize", "-o", tmp_path / f"roads{ending}", stdin=collection())
    assert run("vectorize", tmp_path / f"roads{ending}").features() == []


def test_the_geopackage_has_a_default_style_in_cems_colours(tmp_path):
    run("vectorize", "-o", tmp_path / "antakya.gpkg", stdin=TOWN)
    with closing(sqlite3.connect(tmp_path / "antakya.gpkg")) as database:
        (qml,) = database.execute(
            "SELECT styleQML FROM layer_styles JOIN gpkg_geometry_columns "
            "ON f_table_name = table_name AND f_geometry_column = column_name WHERE useAsDefault"
        ).fetchone()
    renderer = ElementTree.fromstring(qml).find("renderer-v2")

    def setting(grade, option):
        symbol = renderer.find(f".//category[@value='{grade}']").get("symbol")
        return renderer.find(f".//symbol[@name='{symbol}']//Option[@name='{option}']").get("value")

    assert renderer.get("attr") == "damage_gra"
    assert setting("Destroyed", "line_color") == "255,0,0,255"
    assert setting("Damaged", "line_color") == "230,152,0,255"
    assert setting("Not Analysed", "line_style") == "dash"


def test_awkward_fields_reach_a_geopackage(tmp_path):
    first = {"fid": 5, "geom": "x", "Name": "A", "name": "a", "lit": True, "lanes": 2, "refs": [1]}
    roads = road((0, 0), (300, 0), **first), road((0, 9), (99, 9), fid=5, refs="b")
    run("vectorize", "-o", tmp_path / "r.gpkg", stdin=collection(*roads, coverage()))
    layer = read_layer(tmp_path / "r.gpkg")
    columns = {"fid": [5] * 3, "name_": ["a", "a", None], "refs": ["[1]", "[1]", "b"]}
    assert {name: values(layer, name) for name in columns} == columns
    assert repr(values(layer, "lit") + values(layer, "lanes")) == "[True, True, None, 2, 2, None]"


def test_in_a_shapefile_our_fields_keep_their_names(tmp_path):
    street = road((0, 0), (99, 0), confidence_note="x", damage_grade_2020="Destroyed")
    run("vectorize", "-o", tmp_path / "r.shp", stdin=collection(street, coverage()))
    assert values(read_layer(tmp_path / "r.shp")) == ["No visible damage"]
    assert "lines and polygons" in fails("clean", "-o", tmp_path / "mixed.shp", stdin=TOWN)


@pytest.mark.parametrize(("name", "stale"), [("r.shp", "r.qix"), ("r.gpkg", "r.gpkg-wal")])
def test_replacing_a_file_removes_the_old_ones_sidecars(tmp_path, name, stale):
    run("vectorize", "-o", tmp_path / name, stdin=TOWN)
    (tmp_path / stale).write_bytes(b"about the old rows")
    run("vectorize", "-o", tmp_path / name, stdin=collection(town()[1], coverage()))
    assert not (tmp_path / stale).exists()
    assert len(read_layer(tmp_path / name)) == 1


def test_a_bad_output_fails_before_the_input_is_read(tmp_path):
    source = save(tmp_path / "in.geojson", *town())
    assert "cannot be written" in fails("vectorize", "-o", tmp_path / "no" / "r.gpkg", stdin="")
    assert ".xlsx is not a format" in fails("vectorize", "-o", tmp_path / "r.xlsx", stdin="")
    assert "also an input" in fails("clean", source, "-o", source)
    assert "also an input" in fails("vectorize", "--roads", source, "-o", source, stdin="")


@pytest.mark.parametrize("ending", [".geojson", ".gpkg", ".shp", ".fgb"])
def test_a_full_disk_leaves_the_earlier_file_as_it_was(tmp_path, ending):
    output = tmp_path / f"r{ending}"
    run("vectorize", "-o", output, stdin=TOWN)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    roads = [line((0, y), (99, y), damage_gra="Damaged", note="x" * 200) for y in range(600)]

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000))

    result = spawn("vectorize", "-o", output, stdin=collection(*roads), code=1, preexec_fn=limit)
    (message,) = result.err.splitlines()
    assert f"{output}: cannot be written" in message
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("command", ["access", "closures", "clean", "vectorize"])
def test_a_layer_of_an_input_folder_is_not_replaced(tmp_path, command):
    run("vectorize", "-o", tmp_path / "roads.shp", stdin=TOWN)
    assert "also an input" in fails(command, tmp_path, "-o", tmp_path / "roads.shp")
