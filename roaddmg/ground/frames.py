"""From photos and videos to `frame` features."""

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, make_feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import cores
from roaddmg.core.progress import progress
from roaddmg.ground.clock import format_time, parse_time
from roaddmg.ground.feature_table import feature_table
from roaddmg.ground.overlay import SHORT_SIDE, heat_map, overlay_paths, video_writer, write_picture
from roaddmg.ground.photos import read_pixels
from roaddmg.ground.pictures import find_pictures, is_video, shown, shown_size
from roaddmg.ground.placing import Origin, Placer
from roaddmg.ground.scale import Pixels
from roaddmg.ground.scorer import Score, Scorer
from roaddmg.ground.timeline import smoothed, summarised
from roaddmg.ground.tracks import read_track
from roaddmg.models.file import load_model

if TYPE_CHECKING:
    from roaddmg.ground.video import VideoFrame

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PatchSettings:
    """The options of `roaddmg patches`."""

    model: StrPath = "photos"
    threshold: float | None = None
    fps: float = 2
    keyframes: bool = False
    smooth_s: float = 1.5
    tracks: Sequence[Path] = ()
    start: datetime | None = None
    time_offset: timedelta = timedelta()
    overlay: Path | None = None
    features: Path | None = None


def score_pictures(
    sources: Sequence[Path],
    settings: PatchSettings,
    on_error: Callable[[InputError], None] | None = None,
) -> Iterator[Feature]:
    """A frame for each photo and each sampled moment of a video, made as they are asked for.

    With `on_error`, a file that can't be read is passed to it and the others are still scored.
    """
    return _Run(find_pictures(sources, settings.overlay), settings, on_error).frames()


class _Run:
    def __init__(
        self,
        paths: list[Path],
        settings: PatchSettings,
        on_error: Callable[[InputError], None] | None,
    ) -> None:
        self.paths, self.settings, self.on_error = paths, settings, on_error
        track = read_track(settings.tracks) if settings.tracks else None
        self.placer = Placer(track, settings.start, settings.time_offset)
        self.placer.check(paths)
        self.scorer = Scorer(load_model(settings.model, "photos"), features=bool(settings.features))
        self.threshold = self.scorer.threshold if settings.threshold is None else settings.threshold
        self.overlays = overlay_paths(paths, settings.overlay) if settings.overlay else {}
        self.threads = min(cores(), MAX_THREADS)
        self.pool = ThreadPoolExecutor(self.threads)
        self.failures = 0

    def frames(self) -> Iterator[Feature]:
        verdicts: Counter[bool | None] = Counter()
        span: list[str] = []
        placed = 0
        with self.pool, feature_table(self.settings.features) as self.tabulate:
            for frame in progress(self._all(), "frame"):
                verdicts[frame["properties"]["damaged"]] += 1
                placed += frame["geometry"] is not None
                if time := frame["properties"]["time"]:
                    span = [min([time, *span]), max([time, *span])]
                yield frame
            if self.placer.track and span and not placed:
                raise self.placer.outside(self.paths[0], *map(parse_time, span))
        log.info(
            "scored %d: %d with damage, %d dark, blurred or covered, %d with a position",
            *(verdicts.total(), verdicts[True], verdicts[None], placed),
        )

    def _all(self) -> Iterator[Feature]:
        for videos, paths in groupby(self.paths, is_video):
            if videos:
                for path in paths:
                    frames = smoothed(self._clip(path), self.settings.smooth_s)
                    yield from self._surviving(summarised(frames, str(path)))
            else:
                for path, future in self._ahead(self._score_photo, paths):
                    yield from self._surviving(self._photo(path, future))

    def _surviving(self, frames: Iterator[Feature]) -> Iterator[Feature]:
        try:
            yield from frames
        except InputError as error:
            self.failures += 1
            if self.on_error is None or self.failures == len(self.paths):
                raise
            self.on_error(error)

    def _ahead(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, Future[R]]]:
        """Keep the threads busy a few items ahead, in order and in constant memory."""
        queue: deque[tuple[T, Future[R]]] = deque()
        for item in items:
            queue.append((item, self.pool.submit(work, item)))
            if len(queue) > 2 * self.threads:
                yield queue.popleft()
        yield from queue

    def _score_photo(self, path: Path) -> tuple[Origin, Score]:
        scale = self.scorer.scale
        score = self.scorer(scale.apply(read_pixels(path, scale.short_side)))
        if path in self.overlays:
            picture = shown(read_pixels(path, SHORT_SIDE), SHORT_SIDE)
            write_picture(heat_map(picture, score.patches), self.overlays[path])
        return self.placer.origin(path), score

    def _photo(self, path: Path, future: Future[tuple[Origin, Score]]) -> Iterator[Feature]:
        yield self._frame(path, None, *future.result())

    def _score_frame(self, frame: "VideoFrame") -> tuple[Score, Pixels | None]:
        score = self.scorer(frame.pixels(self.scorer.scale.size))
        if not self.overlays:
            return score, None
        return score, heat_map(frame.pixels(partial(shown_size, SHORT_SIDE)), score.patches)

    def _clip(self, path: Path) -> Iterator[Feature]:
        from roaddmg.ground.video import every, read_frames

        origin = self.placer.origin(path)
        if self.placer.track and origin.time is None:
            log.warning(
                "%s: has no recorded time, so no position; score it alone, with --start", path
            )
        frames = read_frames(path, every(self.settings.fps, keyframes=self.settings.keyframes))
        with ExitStack() as stack:
            show = stack.enter_context(video_writer(self.overlays[path])) if self.overlays else None
            for frame, future in self._ahead(self._score_frame, frames):
                score, picture = future.result()
                if show and picture is not None:
                    show(frame.time_s, picture)
                yield self._frame(path, round(frame.time_s, 3), origin, score)

    def _frame(self, path: Path, time_s: float | None, origin: Origin, score: Score) -> Feature:
        # A name that isn't valid Unicode can't be written as JSON.
        source = os.fsencode(path).decode(errors="replace")
        time, position = self.placer.place(origin, time_s or 0)
        point = (
            {"type": "Point", "coordinates": [round(v, 7) for v in position]} if position else None
        )
        confidence = round(score.confidence, 4)
        self.tabulate(source, time_s, score)
        return make_feature(
            "frame",
            point,
            source=source,
            time_s=time_s,
            time=time and format_time(time),
            confidence=confidence,
            damaged=None if score.unusable else confidence >= self.threshold,
            unusable=score.unusable,
            threshold=self.threshold,
            patches=score.patches.astype(float).round(2).tolist(),
        )
