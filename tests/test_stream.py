"""The stream's encodings, its run checks and its limits, through the commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import shapely
from click.testing import CliRunner
from commands import ROADDMG, fails, run
from hypothesis import given, settings
from hypothesis import strategies as st
from streams import (
    CRS,
    FRAME,
    collection,
    coverage,
    feature,
    line,
    pile,
    road,
    save,
    sequence,
    town,
    values,
)

from roaddmg.cli.main import cli
from roaddmg.core import stream

FIO = shutil.which("fio", path=str(Path(sys.executable).parent))


@pytest.fixture(scope="module")
def expected():
    return run("vectorize", stdin=run("clean", stdin=collection(*town())).out).out


def graded(data):
    return run("vectorize", stdin=run("clean", stdin=data).out).out


ENCODINGS = {
    "pretty": lambda f: json.dumps(json.loads(collection(*f)), indent=2),
    "byte-order mark": lambda f: collection(*f).encode("utf-8-sig"),
    "UTF-16 from PowerShell": lambda f: collection(*f).encode("utf-16"),
    "CRLF and blank lines": lambda f: sequence(*f).replace("\n", "\r\n\r\n"),
    "RFC 8142": lambda f: "".join("\x1e" + sequence(each) for each in f),
    "pretty sequence": lambda f: "\n".join(json.dumps(each, indent=1) for each in f),
    "array": json.dumps,
    "after an empty collection": lambda f: collection() + collection(*f),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_every_encoding_gives_the_same_result(encode, expected):
    assert graded(encode(town())) == expected


def test_geojson_that_names_another_crs_is_reprojected(expected):
    features = town()
    for each in features:
        native = FRAME.project(shapely.geometry.shape(each["geometry"]))
        each["geometry"] = json.loads(shapely.to_geojson(native))
    assert "not lon/lat" in fails("clean", stdin=collection(*features))
    crs = {"type": "name", "properties": {"name": CRS}}
    found = json.loads(graded(json.dumps({"crs": crs, "features": features})))["features"]
    assert values(found) == ["Damaged", "No visible damage"]
    assert found[0]["geometry"] == json.loads(expected)["features"][0]["geometry"]


def test_a_collection_has_one_feature_a_line(expected):
    first, *middle, last = expected.splitlines()
    assert (first, last) == ('{"type":"FeatureCollection","features":[', "]}")
    assert [json.loads(text.rstrip(","))["type"] for text in middle] == ["Feature"] * 2


@pytest.mark.parametrize("ending", [".gpkg", ".fgb", ".geojsonl", ".json"])
def test_a_stream_survives_our_own_files(tmp_path, ending, expected):
    run("clean", "-o", tmp_path / f"found{ending}", stdin=collection(*town()))
    assert run("vectorize", tmp_path / f"found{ending}").out == expected


@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ("jq", "jq . in.geojson"),
        ("jq", "jq -c '.features[]' in.geojson"),
        (FIO, f"{FIO} cat in.geojson"),
        ("ogr2ogr", "ogr2ogr -f GeoJSONSeq /vsistdout/ in.geojson"),
        ("ogr2ogr", "ogr2ogr x.gpkg in.geojson && ogr2ogr -f GeoJSON /vsistdout/ x.gpkg"),
        ("ogr2ogr", "ogr2ogr -t_srs EPSG:3857 x.gpkg in.geojson && echo x.gpkg"),
        (
            "ogr2ogr",
            "ogr2ogr -fieldTypeToString StringList,RealList x.fgb in.geojson && echo x.fgb",
        ),
        ("ogr2ogr", "ogr2ogr -lco GEOMETRY=AS_WKT x.csv in.geojson && echo x.csv"),
    ],
)
@pytest.mark.parametrize("stage", ["clean", "vectorize"])
def test_other_tools_can_stand_between_commands(tmp_path, tool, script, stage, expected):
    if not (tool and shutil.which(tool)):
        pytest.skip(f"{tool or 'fio'} is not installed")
    run(stage, "-o", tmp_path / "in.geojson", stdin=collection(*town()))
    out = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, check=True).stdout
    named = tmp_path / out.decode().strip() if out.startswith(b"x.") else "-"
    found = run("vectorize", named, stdin=out).features()
    wanted = json.loads(expected)["features"]
    assert sorted(values(found, "source_id")) == [7, 8]
    for each in found:
        properties = wanted[each["properties"]["source_id"] - 7]["properties"]
        # Fiona skips fields that are lists of numbers.
        shift = properties.pop("shift_m")
        assert each["properties"].pop("shift_m", shift if tool == FIO else None) == shift
        assert each["properties"] == pytest.approx(properties, abs=0.02)


def test_no_damage_is_a_valid_stream_through_every_command(tmp_path):
    truth = save(tmp_path / "gt.geojson", line((0, 0), (150, 0), damage_gra="Damaged"))
    found = run("clean", "--sequence", stdin=collection(town()[0], coverage())).out
    roads = run("vectorize", "--sequence", stdin=found).out
    scores = run("score", "--gt", truth, "--json", stdin=roads).json
    for unit in "by_length", "by_feature":
        assert (scores[unit]["recall"], scores[unit]["precision"]) == (0, None)


def test_an_empty_result_as_a_sequence_is_a_valid_input():
    nothing = run("clean", "--sequence", stdin=collection(feature(shapely.box(0, 0, 2, 2)))).out
    assert run("vectorize", stdin=run("clean", "--sequence", stdin=nothing).out).features() == []


@pytest.mark.parametrize("command", ["clean", "vectorize"])
def test_a_stream_cut_short_anywhere_is_refused(command):
    whole = run("clean", stdin=collection(*town())).out
    for end in [*range(0, len(whole) - 2, 97), len(whole) - 2]:
        assert "stdin: " in fails(command, stdin=whole.encode()[:end])
    for count in range(len(town())):
        assert "stdin: " in fails(command, stdin=sequence(*town()[:count]))
    assert "no coverage" in fails(command, stdin=collection(*town()[:-1]))


@pytest.mark.parametrize("encode", [collection, sequence])
def test_a_whole_run_does_not_vouch_for_a_cut_one(encode):
    cut, whole = encode(*town()[:3]), encode(*town())
    assert "no coverage" in fails("clean", stdin=cut + whole)
    assert "no coverage" in fails("clean", stdin=whole + cut)


def test_a_sequence_of_graded_roads_may_be_filtered_but_not_cut():
    found = collection(*(road((0, y), (50, y)) for y in (0, 20, 40)), coverage())
    lines = run("vectorize", "--sequence", stdin=found).out.splitlines(keepends=True)
    whole, cut = "".join(lines), "".join(lines[:2])
    assert run("vectorize", stdin=whole).out == run("vectorize", stdin=found).out
    for text in cut, cut + whole, whole + cut:
        assert "after feature 2 of 3" in fails("vectorize", stdin=text)
    for kept in lines[1:], lines[::2], lines * 2:
        assert len(run("vectorize", stdin="".join(kept)).features()) == len(kept)
    accepted = run("vectorize", "--partial", stdin=cut)
    assert len(accepted.features()) == 2 and "2 of 3" in accepted.err


def shards(tmp_path):
    street = road((0, 0), (300, 0))
    return [
        save(
            tmp_path / f"{i}.geojson",
            street,
            coverage(shapely.box(100 * i, -50, 100 * i + 100, 50), shard=f"{i}/3"),
        )
        for i in range(3)
    ]


@pytest.mark.parametrize("command", ["clean", "vectorize"])
def test_missing_repeated_and_mismatched_shards_are_refused(tmp_path, command):
    first, second, third = shards(tmp_path)
    assert "missing shard 1/3" in fails(command, first, third)
    assert "0/3 of run r1 is repeated" in fails(command, "--partial", first, second, third, first)
    other = save(tmp_path / "other.geojson", coverage(shard="1/2"))
    assert "different ways" in fails(command, first, other, third)
    assert len(run(command, third, first, second).features()) == 2


def test_partial_takes_what_is_missing_as_not_analysed(tmp_path):
    first, second, third = shards(tmp_path)
    second.write_text(run("clean", "--partial", second).out[:-40])
    for sources in (first, third), (first, second, third):
        found = run("vectorize", stdin=run("clean", "--partial", *sources).out)
        assert values(found.features()) == [
            "No visible damage",
            "Not Analysed",
            "No visible damage",
        ]
        assert "partial" in found.err


def test_partial_makes_all_of_an_unfinished_run_not_analysed():
    whole = run("clean", stdin=collection(*town())).out
    for cut in whole[:-40], sequence(*town()[:3]):
        assert values(run("vectorize", "--partial", stdin=cut).features()) == ["Not Analysed"] * 2


def test_a_closed_pipe_ends_the_command_silently(tmp_path):
    roads = [road((0, y), (100, y)) for y in range(1000)]
    command = [*ROADDMG, "clean", save(tmp_path / "in.geojson", *roads, coverage())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_limits_are_refused_by_name(monkeypatch, tmp_path):
    def with_depth(depth):
        text = collection(road((0, 0), (9, 9), deep="@"), coverage())
        return text.replace('"@"', "[" * depth + "0" + "]" * depth)

    assert run("clean", stdin=with_depth(190)).features("road")
    for depth in 201, 100_000:
        assert "200 levels" in fails("clean", stdin=with_depth(depth))
    huge = tmp_path / "huge.geojson"
    with huge.open("wb") as file:
        file.truncate(stream.MAX_BYTES + 1)
    assert "2 GiB" in fails("clean", huge)
    monkeypatch.setattr(stream, "MAX_FEATURES", 4)
    assert "4 features" in fails("clean", stdin=collection(*town()))


def test_a_confidence_on_another_scale_is_refused():
    assert "0–1" in fails("clean", stdin=collection(pile(0, 0, 9, 9, confidence=87), coverage()))


words = st.sampled_from(["road", "damage", "coverage", "Polygon", "Point", "Damaged", "1/2", "[1]"])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | words
junk = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner), max_leaves=6
)


def members(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in [(value, key), *members(value[key])]]


def ends_cleanly(arguments, data):
    done = CliRunner().invoke(cli, list(map(str, arguments)), input=data, catch_exceptions=False)
    if done.exit_code:
        assert done.exit_code == 1
        assert done.stdout == ""
        assert "unexpected" not in done.stderr.splitlines()[-1]
    else:
        json.loads(done.stdout)


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    truth = tmp_path_factory.mktemp("fuzz") / "gt.geojson"
    save(truth, line((0, 0), (150, 0), damage_gra="Damaged"))
    return [
        ["clean"],
        ["vectorize"],
        ["vectorize", "--partial"],
        ["score", "--json", "--gt", truth],
    ]


@settings(max_examples=100)
@given(st.data())
def test_fuzzed_values_give_a_result_or_one_line(commands, data):
    document = json.loads(collection(*town(), road((0, 9), (9, 9), damage_gra="Damaged")))
    places = members(document)
    for _ in range(data.draw(st.integers(1, 3))):
        parent, key = places[data.draw(st.integers(0, len(places) - 1))]
        parent[key] = data.draw(junk)
    ends_cleanly(data.draw(st.sampled_from(commands)), json.dumps(document))


@given(st.data())
def test_fuzzed_bytes_give_a_result_or_one_line(commands, data):
    text = sequence(*town()).encode()
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, start + 9))
    broken = text[:start] + data.draw(st.binary(max_size=6)) + text[end:]
    ends_cleanly(data.draw(st.sampled_from(commands)), broken)
