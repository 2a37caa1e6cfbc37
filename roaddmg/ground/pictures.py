"""Finding photos and videos, and reading the pictures of scored frames again."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from roaddmg.assess.photo_labels import PHOTO_ENDINGS, files_under
from roaddmg.core.errors import InputError
from roaddmg.core.files import StrPath
from roaddmg.core.stream import STDIN
from roaddmg.ground.photos import read_pixels
from roaddmg.ground.scale import Pixels, resize

VIDEO_ENDINGS = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".3gp", ".wmv"}
    | {".ts", ".mts", ".m2ts"}
)
_LONGEST_NAME = 1 << 16


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_ENDINGS


def named_paths(sources: Sequence[StrPath]) -> list[Path]:
    """The sources, with those listed on stdin in the place of `-`."""
    return [path for s in sources for path in (_listed() if s == STDIN else [Path(s)])]


def _listed() -> list[Path]:
    paths = []
    while line := sys.stdin.buffer.readline(_LONGEST_NAME):
        # A picture itself won't do: its frame must name a file that `review` can open again.
        if b"\0" in line:
            raise InputError("stdin: is not a list of files; pipe in their names, one to a line")
        if name := line.rstrip(b"\r\n"):
            paths.append(Path(os.fsdecode(name)))
    if not paths:
        raise InputError("stdin: is empty; name photos or videos, or check the command before")
    return paths


def find_pictures(sources: Sequence[Path], overlays: Path | None = None) -> list[Path]:
    """The files named and those in the folders named, each once, without earlier `overlays`."""
    found: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"{source}: no such file or folder; check the path")
        paths = files_under(source, PHOTO_ENDINGS | VIDEO_ENDINGS) if source.is_dir() else [source]
        if overlays and source.resolve() in overlays.resolve().parents:
            paths = [path for path in paths if overlays.resolve() not in path.resolve().parents]
        if not paths:
            raise InputError(f"{source}: has no photos or videos; check the path")
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def shown_size(short_side: int, width: int, height: int) -> tuple[int, int]:
    """No larger than `short_side` across, in the even numbers that video encoders need."""
    factor = min(1, short_side / min(width, height), 8 * short_side / max(width, height)) / 2
    return 2 * max(1, round(width * factor)), 2 * max(1, round(height * factor))


def shown(pixels: Pixels, short_side: int) -> Pixels:
    height, width = pixels.shape[:2]
    if min(width, height) <= short_side:
        return pixels
    return resize(pixels, *shown_size(short_side, width, height))


def pictures_of(
    source: Path, times_s: Sequence[float | None], short_side: int = 480
) -> Iterator[Pixels]:
    """The upright picture at each `time_s` of a source, earliest first."""
    if not is_video(source):
        yield from [shown(read_pixels(source, short_side), short_side)] * len(times_s)
        return
    from roaddmg.ground.video import read_frames

    waiting = sorted((time_s or 0 for time_s in times_s), reverse=True)
    repeats: Counter[float] = Counter()

    def choose(time_s: float, _is_key: bool) -> bool:
        while waiting and waiting[-1] <= time_s + 1e-3:
            repeats[time_s] += 1
            waiting.pop()
        return time_s in repeats

    for frame in read_frames(source, choose):
        yield from [frame.pixels(partial(shown_size, short_side))] * repeats.pop(frame.time_s)
    if waiting or repeats:
        raise InputError(f"{source}: lacks some of the frames that were scored; score it again")
