"""When and where each picture was taken."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from roaddmg.core.errors import InputError
from roaddmg.ground.clock import format_time
from roaddmg.ground.photos import read_stamp
from roaddmg.ground.pictures import is_video
from roaddmg.ground.tracks import Track

_UNKNOWN_LENGTH_S = 86400


class Origin(NamedTuple):
    """A source's first moment in UTC, its length, and its own position if it has one."""

    time: datetime | None
    duration_s: float | None = 0
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class Placer:
    track: Track | None = None
    start: datetime | None = None
    """Of the only clip, in the place of the time that it records."""
    offset: timedelta = timedelta()
    """Added to the camera's clock to give UTC."""

    def origin(self, path: Path) -> Origin:
        if is_video(path):
            from roaddmg.ground.video import describe_clip

            clip = describe_clip(path)
            start = self.start or clip.start
            return Origin(start and start + self.offset, clip.duration_s)
        stamp = read_stamp(path)
        by_camera = stamp.camera_time and stamp.camera_time + self.offset
        return Origin(stamp.satellite_time or by_camera, 0, stamp.position)

    def place(
        self, origin: Origin, time_s: float
    ) -> tuple[datetime | None, tuple[float, float] | None]:
        time = origin.time and origin.time + timedelta(seconds=time_s)
        on_track = self.track.position(time) if time and self.track else None
        return time, origin.position or on_track

    def check(self, paths: Sequence[Path]) -> None:
        """Refuse, before any scoring, what would leave every picture without a position."""
        if self.start and (clips := sum(map(is_video, paths))) != 1:
            raise InputError(
                f"--start is for a single clip, and there are {clips}; each clip and photo has "
                "its own recorded time, which --time-offset corrects"
            )
        if self.track is None:
            return
        spans, readable = [], []
        for path in paths:
            with suppress(InputError):
                time, duration_s, position = self.origin(path)
                readable.append(path)
                length = timedelta(seconds=_UNKNOWN_LENGTH_S if duration_s is None else duration_s)
                if position or (time and self.track.meets(time, time + length)):
                    return
                spans += [time, time + length] if time else []
        if spans:
            raise self.outside(readable[0], min(spans), max(spans))
        if readable:
            raise InputError(
                f"{readable[0]}: has no recorded time to look up in the track, which runs from "
                f"{self.track}; for a clip, give the time of its first frame with --start"
            )

    def outside(self, path: Path, first: datetime, last: datetime) -> InputError:
        return InputError(
            f"{path}: no picture lies inside the track: the pictures run from {format_time(first)} "
            f"to {format_time(last)}, the track from {self.track}; if the camera's clock is in "
            "local time, correct it with --time-offset, such as -03:00 for UTC+3; if its date is "
            "wrong, give a clip's true time with --start"
        )
