from datetime import timedelta

import av
import numpy as np
import pytest
from cameras import (
    DEGREES_PER_SECOND,
    LON,
    START,
    red_model,
    red_quarter,
    street,
    write_gpx,
    write_video,
)
from commands import fails, run

from roaddmg.ground.pictures import pictures_of
from roaddmg.ground.video import every, read_frames


@pytest.fixture
def red(tmp_path):
    return "--model", red_model(tmp_path / "red.safetensors")


def clip(path, seconds=2, ruins=(), **options):
    """Ten frames a second, with damage in the frames numbered in `ruins`."""
    return write_video(path, [street(n in ruins) for n in range(10 * seconds)], **options)


def column(frames, name):
    return [frame["properties"][name] for frame in frames]


def seconds_along(frames):
    return [
        f["geometry"] and round((f["geometry"]["coordinates"][0] - LON) / DEGREES_PER_SECOND, 2)
        for f in frames
    ]


def test_video_is_sampled_by_time_smoothed_and_summed_up(tmp_path, red):
    video = clip(tmp_path / "a.mp4", 6, ruins=[10, *range(30, 46)])
    result = run("patches", video, *red)
    frames = result.features()
    assert column(frames, "time_s") == [n / 2 for n in range(12)]
    assert column(frames, "damaged") == [6 <= n <= 9 for n in range(12)]
    assert "damage at 0:03.0–0:04.5" in result.err
    raw = run("patches", video, "--smooth", 0, "--fps", 1, *red).features()
    assert column(raw, "damaged") == [False, True, False, True, True, False]


def test_smoothing_lends_no_verdict_to_a_dark_frame(tmp_path, red):
    video = write_video(tmp_path / "a.mp4", [street(), street() // 9, street()], rate=2)
    assert column(run("patches", video, *red).features(), "damaged") == [False, None, False]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"x264": "keyint=7:bframes=0"}),
        ("a.mp4", {"x264": "keyint=9:bframes=3:b-adapt=0:open-gop=1:scenecut=0"}),
        ("a.mkv", {"x264": "keyint=250:bframes=5:b-adapt=0:scenecut=0"}),
        ("a.ts", {"x264": "keyint=6:bframes=2:b-adapt=0"}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
@pytest.mark.parametrize("fps", [0.7, 2, 50])
def test_skipping_work_gives_the_frames_that_decoding_all_does(tmp_path, name, options, fps):
    pictures = [np.roll(street(), 3 * n, axis=1) for n in range(40)]
    video = write_video(tmp_path / name, pictures, **options)
    with av.open(video) as container:
        whole = [frame.to_ndarray() for frame in container.decode(video=0)]
    frames = list(read_frames(video, every(fps)))
    numbers = [round(frame.time_s * 10) for frame in frames]
    assert numbers == {0.7: [0, 15, 29], 2: list(range(0, 40, 5)), 50: list(range(40))}[fps]
    for number, frame in zip(numbers, frames, strict=True):
        assert np.array_equal(frame.decoded.to_ndarray(), whole[number])


@pytest.mark.parametrize(
    ("fps", "numbers"), [(2, [0, 15, 32, 45, 60]), (30, list(range(64))), (15, [*range(0, 64, 2)])]
)
def test_a_sample_waits_up_to_two_frames_for_a_keyframe(tmp_path, fps, numbers):
    video = write_video(tmp_path / "a.mkv", [street()] * 64, rate=30, x264="keyint=16:scenecut=0")
    assert [round(frame.time_s * 30) for frame in read_frames(video, every(fps))] == numbers


def test_keyframes_alone_can_be_scored(tmp_path, red):
    video = clip(tmp_path / "a.mp4", 3, x264="keyint=12:scenecut=0")
    assert column(run("patches", video, "--keyframes", *red).features(), "time_s") == [0, 1.2, 2.4]


def test_a_phone_video_comes_upright(tmp_path, red):
    video = write_video(tmp_path / "a.MOV", [np.rot90(street(True))] * 3, rotation=-90)
    assert red_quarter(run("patches", video, *red).features()[0])


def test_the_overlay_video_keeps_time_and_shows_the_damage(tmp_path, red):
    run("patches", clip(tmp_path / "a.mkv", ruins=range(10, 20)), "--overlay", tmp_path / "o", *red)
    before, after = pictures_of(tmp_path / "o/a.mp4", [1.5, 0.5])
    assert np.abs(before - street().astype(int)).mean() < 8
    assert after[:40, :80, 1].mean() < street(True)[:40, :80, 1].mean() - 15


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_a_video_cut_short_leaves_no_output(tmp_path, red, name):
    video = write_video(tmp_path / name, [street(seed=n) for n in range(60)], codec="mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    outputs = "-o", tmp_path / "out.geojson", "--overlay", tmp_path / "o"
    assert f"{name}: is cut short" in fails("patches", video, *outputs, *red)
    assert not (tmp_path / "out.geojson").exists() and not any((tmp_path / "o").iterdir())


def test_clips_joined_byte_to_byte_are_not_half_scored(tmp_path, red):
    video = clip(tmp_path / "a.ts", 12)
    video.write_bytes(video.read_bytes() * 2)
    assert "runs backwards" in fails("patches", video, *red)


def test_each_clip_starts_at_its_own_time(tmp_path, red):
    clip(tmp_path / "b.mp4", 1, start=START + timedelta(seconds=20))
    clip(tmp_path / "2023_0207_090040_001F.mp4", 1)
    track = "--track", write_gpx(tmp_path / "t.gpx")
    frames = run("patches", tmp_path, *track, *red).features()
    assert seconds_along(frames) == [40, 40.5, 20, 20.5]
    assert frames[-1]["properties"]["time"] == "2023-02-07T09:00:20.500Z"
    assert "single clip" in fails("patches", tmp_path, *track, "--start", START.isoformat(), *red)


def test_a_clip_without_a_time_needs_a_start(tmp_path, red):
    arguments = clip(tmp_path / "a.mp4", 1), "--track", write_gpx(tmp_path / "t.gpx"), *red
    assert "--start" in fails("patches", *arguments)
    frames = run("patches", *arguments, "--start", "2023-02-07T12:00:07+03:00").features()
    assert seconds_along(frames) == [7, 7.5]


def test_a_clock_in_local_time_is_refused_with_both_spans(tmp_path, red):
    video = clip(tmp_path / "a.mp4", 1, start=START + timedelta(hours=3))
    arguments = video, "--track", write_gpx(tmp_path / "t.gpx"), *red
    line = fails("patches", *arguments)
    assert (
        "12:00:00Z to 2023-02-07T12:00:01Z" in line and "09:00:00Z to 2023-02-07T09:00:59Z" in line
    )
    assert seconds_along(run("patches", *arguments, "--time-offset", "-3h").features()) == [0, 0.5]


def test_no_position_is_invented_in_a_gap_or_past_the_end(tmp_path, red):
    video = write_video(tmp_path / "a.mp4", [street()] * 80, rate=1, start=START)
    track = write_gpx(tmp_path / "t.gpx", [0, 30, 61, 70])
    frames = run("patches", video, "--fps", 0.1, "--track", track, *red).features()
    assert seconds_along(frames) == [0, 10, 20, 30, None, None, None, 70]
