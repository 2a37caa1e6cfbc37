"""Frames of a video, sampled by time, decoding no more than the samples need."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.jobs import cores
from roaddmg.ground.clock import parse_time
from roaddmg.ground.scale import Pixels

Packet = Any
Stream = Any
Chooser = Callable[[float, bool], bool]
"""Whether a frame is wanted, given its time and whether it is a keyframe. Asked in time order."""

KEYFRAME_WAIT_S = 0.085
"""Two frames, at 24 to 30 a second."""
MAX_HELD_PACKETS = 300
MAX_REORDER_S = 10
_NAME_STAMP = re.compile(r"(?<!\d)(20\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)")
_FIRST_REAL_YEAR = 2001
"""A clock that was never set starts in 1904, 1970 or 2000."""


class Clip(NamedTuple):
    start: datetime | None
    """By the camera's clock."""
    duration_s: float | None


class VideoFrame(NamedTuple):
    time_s: float
    decoded: av.VideoFrame

    def pixels(self, size_for: Callable[[int, int], tuple[int, int]]) -> Pixels:
        """Upright, at the width and height that `size_for` gives for the frame's own."""
        frame = self.decoded
        width, height = size_for(frame.width, frame.height)
        rgb = frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)), np.uint8)


def every(fps: float, *, keyframes: bool = False) -> Chooser:
    """Chooses the first frame at or after each multiple of 1/`fps` seconds.

    If a keyframe is about due, it waits for that: the frames just before one cost the most.
    """
    last, key_s, next_key_s = -1, 0.0, 0.0

    def tick(time_s: float) -> int:
        return math.floor((time_s + 1e-3) * fps)

    def choose(time_s: float, is_key: bool) -> bool:
        nonlocal last, key_s, next_key_s
        if is_key:
            key_s, next_key_s = time_s, 2 * time_s - key_s
        due = 2e-3 < next_key_s - time_s < KEYFRAME_WAIT_S and tick(next_key_s) == tick(time_s)
        if tick(time_s) <= last or (not is_key and (keyframes or due)):
            return False
        last = tick(time_s)
        return True

    return choose


def describe_clip(path: Path) -> Clip:
    with _opened(path) as stream:
        tags = stream.metadata | stream.container.metadata
        names = ("com.apple.quicktime.creationdate", "creation_time", "date")
        stamps = [tags[name] for name in names if name in tags]
        stamps += ["{}-{}-{}T{}:{}:{}".format(*parts) for parts in _NAME_STAMP.findall(path.stem)]
        for stamp in stamps:
            with suppress(ValueError):
                if (start := parse_time(stamp)).year >= _FIRST_REAL_YEAR:
                    return Clip(start, _duration_s(stream))
        return Clip(None, _duration_s(stream))


def read_frames(path: Path, choose: Chooser) -> Iterator[VideoFrame]:
    with _opened(path) as stream:
        decoder = stream.codec_context
        decoder.thread_type, decoder.thread_count = "AUTO", min(cores(), 8)
        wanted: dict[int, float] = {}
        decoded = False
        for packet in _needed(_in_groups(stream, path), choose, wanted, float(stream.time_base)):
            # A frame that nothing refers to, and that isn't wanted, costs nothing to skip.
            decoder.skip_frame = "DEFAULT" if packet is None or packet.pts in wanted else "NONREF"
            for frame in decoder.decode(packet):
                if frame.pts in wanted:
                    decoded = True
                    yield VideoFrame(wanted.pop(frame.pts), frame)
            if packet is None:
                decoder.flush_buffers()
        # A recording may begin without its keyframe; more than that means damage.
        if not decoded or max(wanted.values(), default=0) > MAX_REORDER_S:
            raise InputError(f"{path}: has frames that can't be decoded; copy it again")


def _needed(
    groups: Iterable[list[Packet]], choose: Chooser, wanted: dict[int, float], tick_s: float
) -> Iterator[Packet | None]:
    """The packets up to each wanted frame; None where the rest, up to a keyframe, is left out."""
    held: list[Packet] = []
    origin = None
    for group in groups:
        ordered = sorted(group, key=lambda packet: packet.pts)
        if origin is None:
            origin = next((packet.pts for packet in ordered if not packet.is_discard), None)
        chosen = {
            packet.pts: time_s
            for packet in ordered
            if not packet.is_discard
            and choose(time_s := (packet.pts - origin) * tick_s, packet.is_keyframe)
        }
        wanted |= chosen
        # Frames shown just before a keyframe may still refer to those before it.
        if held and group[0].is_keyframe and min(chosen, default=math.inf) >= group[0].pts:
            held.clear()
            yield None
        held += group
        if chosen or len(held) > MAX_HELD_PACKETS:
            yield from held
            held.clear()
    yield None


def _in_groups(stream: Stream, path: Path) -> Iterator[list[Packet]]:
    """Packets in decoding order: each frame, with the later packets that are shown before it."""
    group: list[Packet] = []
    step = max(1, round(1 / ((stream.guessed_rate or 25) * stream.time_base)))
    packets = (packet for packet in stream.container.demux(stream) if packet.size)
    for number, packet in enumerate(packets):
        if packet.pts is None:
            packet.pts = number * step
        if group and (group[0].pts - packet.pts) * stream.time_base > MAX_REORDER_S:
            raise InputError(
                f"{path}: its time runs backwards; give each clip as a file of its own"
            )
        if group and (packet.pts > group[0].pts or len(group) > MAX_HELD_PACKETS):
            yield group
            group = []
        group.append(packet)
    if not group:
        raise InputError(f"{path}: has no frames; copy it again or leave it out")
    yield group
    last = group[0].pts + max(step, group[0].duration or 0) - (stream.start_time or 0)
    end_s, declared_s = float(last * stream.time_base), _duration_s(stream) or 0
    if end_s < declared_s - 1:
        raise InputError(
            f"{path}: is cut short at {end_s:.0f} s of {declared_s:.0f}; copy it again"
        )


def _duration_s(stream: Stream) -> float | None:
    if stream.container.format.name == "avi" and stream.frames:
        # FFmpeg shortens an AVI's duration to fit what is left of the file.
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # The container's length may be that of its sound.
    alone = len(stream.container.streams) == 1
    return stream.container.duration / av.time_base if alone and stream.container.duration else None


@contextmanager
def _opened(path: Path) -> Iterator[Stream]:
    try:
        # Files only: a playlist under a video's name must not reach the network.
        options = {"protocol_whitelist": "file"}
        with av.open(f"file:{path}", options=options, metadata_errors="replace") as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path}: has no picture that can be decoded; leave it out")
            yield stream
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "is cut short or is not a video"
        raise InputError(f"{path}: {cause}; copy it again or leave it out") from error
