"""Whatever stops predict, it leaves nothing that looks whole, and harms no earlier result."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from commands import fails, run
from painted import DEBRIS, Town, streets
from shapely import box

SIZE = (1200, 300)

# The real command, but each block after the first says so and waits for a line on stdin.
PAUSING = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
from roaddmg.cli.main import main
from roaddmg.inference import engines
analyse = engines.analyse_block
def pausing(plan, viewer, block):
    if block.number:
        print("paused", file=sys.stderr, flush=True)
        sys.stdin.readline()
    return analyse(plan, viewer, block)
engines.analyse_block, engines.cores = pausing, lambda: 1
engines._BLOCKS_PER_THREAD = 1
main()
"""


@pytest.fixture(scope="module")
def args(tmp_path_factory):
    town = Town(tmp_path_factory.mktemp("town"), streets(*SIZE))
    return town.command(town.image((box(60, 30, 84, 50), DEBRIS), size=SIZE), "--shift", "0,0")


@contextmanager
def room_for(size):
    """To a writer, a limit on the size of files is a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def paused(*args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", PAUSING, *map(str, args)], text=True, **pipes)
    assert process.stderr.readline() == "paused\n"
    return process


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_only_the_earlier_result(args, tmp_path, number, code):
    output = tmp_path / "out.geojson"
    output.write_text("earlier")
    process = paused(*args, "-o", output, "--raster", tmp_path / "debris.tif")
    process.send_signal(number)
    _, errors = process.communicate("")
    assert (process.returncode, errors) == (code, "")
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "earlier"


def test_after_kill_9_the_stream_is_refused_and_a_rerun_resumes(args, tmp_path):
    options = "--work-dir", tmp_path / "work", "--raster", tmp_path / "debris.tif", "--sequence"
    process = paused(*args, *options)
    process.kill()
    stream, _ = process.communicate()
    assert not (tmp_path / "debris.tif").exists()
    assert "cut short" in fails("clean", stdin=stream)
    resumed = run(*args, *options)
    assert "reused 1 of 3 blocks" in resumed.err
    assert resumed.out == run(*args, "--sequence").out


def test_a_closed_pipe_ends_it_silently_before_the_last_block(args):
    process = paused(*args)
    assert process.stdout.readline().startswith('{"type":"FeatureCollection"')
    process.stdout.close()
    process.stdin.close()
    assert process.wait() == 141
    assert process.stderr.read() == ""
    process.stderr.close()


@pytest.mark.parametrize("option", ["-o", "--raster", "--work-dir"])
def test_a_full_disk_is_one_line_and_no_output(args, tmp_path, option, capfd):
    target = tmp_path / {"-o": "out.geojson", "--raster": "out.tif", "--work-dir": "work"}[option]
    with room_for(1000):
        result = run(*args, option, target, code=1)
    assert "cannot be written" in result.err.splitlines()[-1]
    assert not capfd.readouterr().err, "no library speaks for itself"
    assert '"coverage"' not in result.out
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_disk_that_fills_at_the_rasters_last_bytes_keeps_the_earlier_one(args, tmp_path):
    raster = tmp_path / "debris.tif"
    run(*args, "--raster", raster)
    whole = raster.read_bytes()
    with room_for(len(whole) - 50):
        assert "cannot be written" in fails(*args, "--raster", raster)
    assert raster.read_bytes() == whole


@pytest.mark.parametrize("option", ["-o", "--raster", "--work-dir"])
def test_a_bad_output_path_fails_before_any_image_is_opened(tmp_path, option):
    (tmp_path / "file").touch()
    line = fails("predict", "none.tif", "--roads", "none.shp", option, tmp_path / "file/a.geojson")
    assert "a.geojson: cannot be" in line


def test_an_output_never_replaces_an_input_or_the_other_output(args, tmp_path):
    assert "also an input" in fails(*args, "--raster", args[5])
    assert "also an input" in fails(*args, "-o", args[2])
    run(*args, "-o", tmp_path / "a.geojson", "--raster", tmp_path / "a.geojson", code=2)
