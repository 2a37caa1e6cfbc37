"""Shards, a Dask cluster and a resumed job all give the single run's result."""

import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
import shapely
from commands import ROADDMG, fails, run
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from painted import CLOUD, DEBRIS, FAINT, Town, colour_model, streets
from shapely import box

from roaddmg.core import jobs
from roaddmg.core.jobs import Shard
from roaddmg.geo.grid import Grid
from roaddmg.inference import engines
from roaddmg.inference.blocks import STEP, Block, cover, share_of, work

SIZE = (1200, 620)
ON_SEAMS = [
    (shapely.Point(512, 108).buffer(30), DEBRIS),
    (box(1010, 300, 1025, 340), DEBRIS),
    (box(480, 400, 1060, 420), FAINT),
    (shapely.Point(1024, 110).buffer(50), CLOUD),
]


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    town = Town(tmp_path_factory.mktemp("city"), streets(*SIZE))
    args = town.command(town.image(*ON_SEAMS, size=SIZE, tiled=True), "--shift", "0,0")
    return args, run(*args).out


@pytest.fixture
def analysed(monkeypatch):
    """The numbers of the blocks that are really analysed."""
    numbers, analyse = [], engines.analyse_block

    def counting(plan, viewer, block):
        numbers.append(block.number)
        return analyse(plan, viewer, block)

    monkeypatch.setattr(engines, "analyse_block", counting)
    return numbers


@given(arrays(bool, st.tuples(st.integers(1, 32), st.integers(1, 32))))
def test_windows_cover_each_wanted_step_exactly_once(wanted):
    grid = Grid("EPSG:32637", 0.5, 320, 640, wanted.shape[1] * STEP, wanted.shape[0] * STEP)
    times = np.zeros(wanted.shape, int)
    for window in cover(grid, wanted):
        assert grid.box.covers(window.box)
        times[grid.coarsened(STEP).slices(window.coarsened(STEP))] += 1
    assert times.max() <= 1
    assert times[wanted].all()


@given(st.lists(st.integers(1, 32), max_size=60), st.integers(1, 9))
def test_shards_part_the_blocks_and_differ_from_an_equal_share_by_under_a_block(sides, total):
    blocks = [Block(n, Grid("", 0.5, 0, 0, side * STEP, 1024)) for n, side in enumerate(sides)]
    shares = [share_of(blocks, Shard(number, total)) for number in range(total)]
    assert [block for share in shares for block in share] == blocks
    costs = [work(block.grid) for block in blocks]
    for share in shares:
        own = sum(work(block.grid) for block in share)
        assert abs(own - sum(costs) / total) <= max(costs, default=0)


def test_shards_join_into_exactly_the_single_run(city, tmp_path):
    args, whole = city
    paths = [tmp_path / f"{number}.geojson" for number in range(7)]
    for number, path in enumerate(paths):
        run(*args, "--shard", f"{number}/7", "-o", path)
    assert any('"geometry":null' in path.read_text() for path in paths), "one shard is empty"
    assert run("clean", *reversed(paths)).out == run("clean", stdin=whole).out
    assert "missing shard 0/7" in fails("clean", *paths[1:])
    assert "repeated" in fails("vectorize", *paths, paths[2])


def test_threads_give_the_same_bytes(city, monkeypatch):
    args, whole = city
    monkeypatch.setattr(engines, "cores", lambda: 6)
    assert run(*args).out == whole


@pytest.mark.parametrize(("quota", "expected"), [("max", 8), ("250000", 3), ("5000", 1)])
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, quota, expected):
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    monkeypatch.setattr(jobs, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    assert jobs.cores() == expected


def test_a_rerun_does_only_missing_and_torn_blocks(city, tmp_path, analysed):
    args, whole = city
    run(*args, "--work-dir", tmp_path / "work", "--raster", tmp_path / "first.tif")
    (folder,) = (tmp_path / "work").iterdir()
    (folder / "1.npz").unlink()
    (folder / "3.npz").write_bytes((folder / "3.npz").read_bytes()[:900])
    analysed.clear()
    again = run(*args, "--work-dir", tmp_path / "work", "--raster", tmp_path / "second.tif")
    assert sorted(analysed) == [1, 3]
    assert again.out == whole
    assert (tmp_path / "first.tif").read_bytes() == (tmp_path / "second.tif").read_bytes()


def test_blocks_of_other_inputs_or_settings_are_never_reused(tmp_path, analysed):
    town = Town(tmp_path)
    image, work_dir = town.image(), ("--work-dir", tmp_path / "work")
    for _ in range(2):
        town.predict(image, *work_dir)
    assert len(analysed) == 1
    town.predict(image, *work_dir, "--shift", "1,1")
    town.predict(image, *work_dir, "--bands", "2,1,3")
    town.predict(town.image((box(60, 30, 61, 31), DEBRIS)), *work_dir)
    colour_model(town.model, threshold=0.4)
    town.predict(image, *work_dir)
    assert len(analysed) == 5


def test_dask_survives_a_worker_killed_mid_run(city, tmp_path):
    distributed = pytest.importorskip("distributed")
    args, whole = city
    # The first worker stalls in its second block, so that it surely dies with work in hand.
    stall = tmp_path / "stall.py"
    stall.write_text(
        "import pathlib, time\n"
        "from roaddmg.inference import engines\n"
        "analyse, calls = engines.analyse_block, []\n"
        "def stalling(*args):\n"
        "    calls.append(1)\n"
        "    if len(calls) == 2:\n"
        f"        pathlib.Path({str(tmp_path / 'stalled')!r}).touch()\n"
        "        time.sleep(600)\n"
        "    return analyse(*args)\n"
        "engines.analyse_block = stalling\n"
    )
    with ExitStack() as stack:

        def start(*command):
            process = subprocess.Popen(list(map(str, command)), cwd=tmp_path)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        cluster = distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        address = stack.enter_context(cluster).scheduler_address
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        worker += ["--nthreads", 1, "--host", "127.0.0.1", "--no-dashboard"]
        doomed = start(*worker, "--preload", stall)
        job = start(*ROADDMG, *args, "--scheduler", address, "-o", tmp_path / "out.geojson")
        while not (tmp_path / "stalled").exists():
            assert job.poll() is None and doomed.poll() is None
            time.sleep(0.05)
        start(*worker)
        doomed.kill()
        assert job.wait(300) == 0
    assert (tmp_path / "out.geojson").read_text() == whole


def test_a_scheduler_address_that_makes_no_sense(city):
    pytest.importorskip("distributed")
    assert "no Dask scheduler" in fails(*city[0], "--scheduler", "nonsense://127.0.0.1")
