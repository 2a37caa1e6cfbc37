"""Resuming, sharding and faults, which mask and inpaint share."""

import json
import resource
import signal
import subprocess
import time

import pytest
from commands import ROADDMG, fails, run, spawn
from hypothesis import given
from hypothesis import strategies as st
from pairs import contents, draw_pair, properties, write_pairs
from PIL import Image

from roaddmg.core.errors import InputError
from roaddmg.core.samples import FILES, read_samples, samples_in


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    write_pairs(folder / "pairs", 6, shape=(96, 96))
    run("mask", folder / "pairs", "-o", folder / "masks")
    run("inpaint", folder / "masks", "-o", folder / "painted")
    return folder


def names(folder):
    return [sample["properties"]["name"] for sample in read_samples([folder])]


@pytest.mark.parametrize("repeat_shard", [True, False])
def test_shards_fill_one_folder_which_is_refused_until_whole(made, tmp_path, repeat_shard):
    for shard in (("--shard", "0/2"), ("--shard", "1/2")):
        stream = run("mask", made / "pairs", *shard, "-o", tmp_path / "masks").out
        run("inpaint", *shard * repeat_shard, "-o", tmp_path / "painted", stdin=stream)
        if "0/2" in shard:
            assert "shard 1/2" in fails("tile", tmp_path / "painted", "-o", tmp_path / "tiles")
    assert contents(tmp_path / "painted") == contents(made / "painted")
    assert names(tmp_path / "painted") == names(made / "painted")


def test_a_moved_folder_is_still_an_input(made, tmp_path):
    run("mask", made / "pairs", "-o", tmp_path / "masks")
    (tmp_path / "masks").rename(tmp_path / "moved")
    run("inpaint", tmp_path / "moved", "-o", tmp_path / "painted")
    assert contents(tmp_path / "painted") == contents(made / "painted")


def test_a_rerun_redoes_only_what_is_missing_or_changed(tmp_path):
    command = ("mask", write_pairs(tmp_path / "pairs", 3), "-o", tmp_path / "masks")
    first = run(*command)
    (tmp_path / "masks/mask/0-1.png").unlink()
    Image.fromarray(draw_pair(9)[0]).save(tmp_path / "pairs/1_sat.jpg")
    again = run(*command)
    assert "1 of 3 were done" in again.err and again.out == first.out
    assert (tmp_path / "masks/mask/0-1.png").exists()
    assert (tmp_path / "masks/image/1.jpg").read_bytes() == (
        tmp_path / "pairs/1_sat.jpg"
    ).read_bytes()


def test_other_settings_other_files_and_bad_paths_are_refused(made, tmp_path):
    before = contents(made / "masks")
    assert "spill_m 15.0, now 0" in fails(
        "mask", made / "pairs", "--spill", 0, "-o", made / "masks"
    )
    assert "other settings" in fails("inpaint", made / "masks", "-o", made / "masks")
    assert contents(made / "masks") == before
    (tmp_path / "image").mkdir()
    assert "holds other files" in fails("mask", made / "pairs", "-o", tmp_path)
    assert "cannot be made" in fails("mask", made / "pairs", "-o", made / "pairs/0_sat.jpg/masks")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_is_not_whole_and_resumes(made, tmp_path, stop):
    masks, painted = tmp_path / "masks", tmp_path / "painted"
    expected = len(run("mask", made / "pairs", "--variants", 5, "-o", masks).features())
    with subprocess.Popen(
        [*ROADDMG, "inpaint", masks, "-o", painted],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        while job.poll() is None and not any(painted.glob(".done/*.json")):
            time.sleep(0.002)
        job.send_signal(stop)
        assert job.wait() != 0 and not job.stdout.read()
    assert "has no samples.geojson" in fails("tile", painted, "-o", tmp_path / "tiles")
    resumed = run("inpaint", masks, "-o", painted)
    assert "were done" in resumed.err and len(resumed.features()) == expected
    assert contents(made / "painted").items() <= contents(painted).items()


def test_a_full_disk_is_one_line_and_leaves_no_cut_file(made, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = spawn("inpaint", made / "masks", "-o", tmp_path, code=1, preexec_fn=small_disk)
    assert "cannot be written" in result.err and result.err.count("\n") == 1 and not result.out
    assert contents(tmp_path).items() <= contents(made / "painted").items()
    assert not (tmp_path / "samples.geojson").exists()


@pytest.mark.parametrize("name", ["../../outside", "/tmp/outside", "a/b", "x" * 300])
def test_a_name_cannot_lead_out_of_the_folder(made, tmp_path, name):
    sample = read_samples([made / "masks"])[0]
    sample["properties"]["name"] = name
    line = fails("inpaint", "-o", tmp_path / "a/painted", stdin=json.dumps(sample))
    assert "use a plain name" in line and not list(tmp_path.rglob("*.png"))


def test_empty_cut_and_foreign_streams_are_refused(made, tmp_path):
    whole = run("mask", made / "pairs", "-o", made / "masks").out
    road = '{"type":"Feature","geometry":{"type":"LineString","coordinates":[[0,0],[1,1]]}}'
    for stream, message in (("", "is empty"), (whole[:-4], "cut short"), (road, "no samples")):
        assert message in fails("inpaint", "-o", tmp_path, stdin=stream)


def test_a_sequence_works_and_unknown_properties_pass_through(made, tmp_path):
    stream = run("mask", made / "pairs", "--sequence", "-o", made / "masks").out
    noted = stream.splitlines()[0].replace('"kind"', '"note":"mine","kind"')
    [sample] = properties(run("inpaint", "-o", tmp_path, stdin=noted))
    assert sample["note"] == "mine"


VALUES = (
    st.none() | st.integers() | st.floats() | st.text(max_size=5) | st.lists(st.none(), max_size=1)
)
KEYS = st.sampled_from([*FILES, "name", "source", "split", "seed", "resolution_m", "shard"])


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_sample_is_read_or_refused_in_one_line(given):
    feature = {"properties": {"kind": "sample", "image": "a.png", **given}, "geometry": None}
    try:
        [sample] = samples_in([feature], "-")
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert sample["properties"]["image"].startswith("/")
        assert sample["properties"]["split"] in ("train", "val", "test")
