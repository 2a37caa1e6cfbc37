"""A clip's frames over time: smoothing, and the spans that show damage."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from statistics import median

from roaddmg.core.features import Feature

MAX_LISTED = 20

log = logging.getLogger(__name__)


def smoothed(frames: Iterable[Feature], window_s: float) -> Iterator[Feature]:
    """Judge each usable frame by the median confidence of those in a window centred on it."""
    reach_s = window_s / 2 + 1e-3
    waiting: deque[Feature] = deque()
    usable: deque[tuple[float, float]] = deque()

    def release() -> Feature:
        frame = waiting.popleft()
        properties = frame["properties"]
        now = properties["time_s"]
        while usable and usable[0][0] < now - reach_s:
            usable.popleft()
        if properties["damaged"] is not None:
            confidence = round(median(c for time_s, c in usable if time_s <= now + reach_s), 4)
            properties.update(confidence=confidence, damaged=confidence >= properties["threshold"])
        return frame

    for frame in frames:
        properties = frame["properties"]
        while waiting and waiting[0]["properties"]["time_s"] + reach_s < properties["time_s"]:
            yield release()
        waiting.append(frame)
        if properties["damaged"] is not None:
            usable.append((properties["time_s"], properties["confidence"]))
    while waiting:
        yield release()


def summarised(frames: Iterable[Feature], name: str) -> Iterator[Feature]:
    """Pass frames on, and then note the spans with damage."""
    spans, usable = [], False
    for damaged, run in groupby(frames, lambda frame: frame["properties"]["damaged"]):
        first = None
        for frame in run:
            last = frame["properties"]["time_s"]
            first = last if first is None else first
            yield frame
        usable |= damaged is not None
        if damaged and first is not None:
            spans.append(f"{_clock(first)}–{_clock(last)}")
    listed = ", ".join(spans[:MAX_LISTED]) + (" and more" if len(spans) > MAX_LISTED else "")
    if spans:
        log.info("%s: damage at %s", name, listed)
    else:
        log.info("%s: %s", name, "no damage seen" if usable else "no usable frame")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"
