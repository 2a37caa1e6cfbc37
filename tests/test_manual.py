"""The docs, man pages and examples, run as a reader would run them."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from commands import run, spawn
from range_server import serving

import roaddmg
from roaddmg.cli.main import COMMANDS, cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def shell(script, folder, **variables):
    command = ["bash", "-eo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=ENV | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """The demo's town, under the file names that the docs use."""
    folder = tmp_path_factory.mktemp("town")
    runpy.run_path(ROOT / "examples/draw_town.py")["main"](folder, 0)
    for name in ("after.tif", "before.tif"):
        shutil.copy(folder / "town.tif", folder / name)
    run("vectorize", folder / "truth.geojson", "-o", folder / "cems.shp")
    shutil.copy(folder / "cems.shp", folder / "roads.shp")
    for ending in ("shx", "dbf", "prj"):
        shutil.copy(folder / f"cems.{ending}", folder / f"roads.{ending}")
    east_of_image = roaddmg.describe_image(folder / "town.tif").footprint.bounds[2]
    corrected = json.loads((folder / "truth.geojson").read_text())
    for road in corrected["features"][10:40]:
        road["properties"]["reviewed"] = True
    for road in corrected["features"]:
        if road["geometry"]["coordinates"][-1][0] > east_of_image:
            road["properties"]["damage_gra"] = "Not Analysed"
    (folder / "corrected.geojson").write_text(json.dumps(corrected))
    return folder


def test_the_shipped_model_finds_the_towns_rubble_and_its_cloud(town):
    found = run("predict", town / "town.tif", "--roads", town / "roads.geojson").out
    found = run("clean", stdin=found).out
    scores = run("score", "--gt", town / "truth.geojson", "--json", stdin=found).json
    assert scores["by_length"]["f1"] > 0.8
    # The streets run on past the image for under 1 km; the rest is under the cloud.
    assert 1.2 < scores["left_out_km"]["not_analysed_in_prediction"] < 2.5


def test_the_guide_runs(town):
    script = "\n".join(blocks(ROOT / "docs/mapping.md", "sh"))
    printed = shell(script.replace("--init roads", "--init roads --steps 2"), town)
    assert re.search(r"F1 +1\.000", printed)
    for made in ("map.html", "reach.gpkg", "avoid.geojson", "errors.gpkg", "again.geojson"):
        assert (town / made).stat().st_size > 1000


def test_the_python_example_runs(town, monkeypatch, capsys):
    monkeypatch.chdir(town)
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    blocked, f1 = capsys.readouterr().out.splitlines()
    assert float(blocked.split()[0]) > 500
    assert float(f1) > 0.8


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert all(getattr(roaddmg, name) and name in page for name in roaddmg.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_command_in_the_docs_and_help_has_real_options():
    commands = {name: cli.get_command(click.Context(cli), name) for name in COMMANDS}
    texts = [block for page in PAGES for block in blocks(page, "sh")]
    texts += [command.help.partition("Examples:")[2] for command in commands.values()]
    calls = re.findall(r"roaddmg ([a-z-]+) ([^|\n#)]*)", "\n".join(texts).replace("\\\n", " "))
    assert {name for name, _ in calls} == set(COMMANDS)
    for name, arguments in calls:
        known = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        used = {word for word in shlex.split(arguments) if re.fullmatch(r"--?[a-z][\w-]*", word)}
        assert used <= known, name


def test_man_pages_are_fresh():
    pages = runpy.run_path(ROOT / "man/generate.py")["pages"]()
    assert pages == {path.name: path.read_text() for path in ROOT.glob("man/*.1")}, "run make man"


def test_help_version_and_completion_load_no_heavy_library():
    traced = spawn("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(name in traced.out for name in COMMANDS)
    assert "..." not in traced.out.partition("Commands:")[2]
    assert not re.search(r"\| +(numpy|torch|rasterio|shapely|cv2)\b", traced.err)
    assert roaddmg.__version__ in run("--version").out
    words = {"_ROADDMG_COMPLETE": "bash_complete", "COMP_WORDS": "roaddmg vec", "COMP_CWORD": "1"}
    assert spawn(env=os.environ | words).out == "plain,vectorize\n"


def test_the_wheel_runs_outside_the_checkout(town, tmp_path):
    source = tmp_path / "source"
    for name in ("roaddmg", "man"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    shell("pip install -q --no-deps --no-build-isolation --target site ./source", tmp_path)
    assert (tmp_path / "site/share/man/man1/roaddmg-predict.1").exists()
    # Without the extras, as on a base install.
    for extra in ("torch", "matplotlib", "fiona", "onnx", "sklearn"):
        (tmp_path / f"site/{extra}.py").write_text("raise ImportError")
    script = f"""
        python -c 'import roaddmg; print(roaddmg.__file__)'
        roaddmg predict {town}/town.tif --roads {town}/roads.geojson | roaddmg review -o map.html
    """
    assert str(tmp_path / "site") in shell(script, tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert (tmp_path / "map.html").stat().st_size > 30_000


def test_the_antakya_example_runs_against_a_local_copy(data, tmp_path):
    example = ROOT / "examples/antakya"
    places = dict(re.findall(r"^(IMAGE|GRADES) = (.*)", (example / "Makefile").read_text(), re.M))
    copies = {places["IMAGE"]: data / "rasters/antakya-world-file.jpg"}
    for ending in ("shp", "shx", "dbf", "prj"):
        copies[f"{places['GRADES']}.{ending}"] = data / f"earthquakes/antakya/cems.{ending}"
    for address, file in copies.items():
        (tmp_path / address).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / address)
    with serving(tmp_path) as server:
        printed = shell(f"make SOURCE={server.address} OUT={tmp_path}/out", example)
    assert "average precision" in printed
    assert "trained on this scene" in printed
    assert (tmp_path / "out/map.html").stat().st_size > 500_000
