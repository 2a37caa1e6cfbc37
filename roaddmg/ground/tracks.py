"""Where the camera was, from a GPX, NMEA or CSV log."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import gpxpy
import numpy as np
import pynmea2

from roaddmg.core.errors import InputError
from roaddmg.core.tables import read_table, read_text
from roaddmg.ground.clock import format_time, parse_time

Fix = tuple[float, float, float]
"""Seconds since 1970, longitude, latitude."""

MAX_GAP_S = 30

_SENTENCE = re.compile(r"\$[A-Z]{2}(?:RMC|GGA),[^$*\s]*(?:\*[0-9A-Fa-f]{2})?")
_COLUMNS = {
    "time": ("timestamp", "datetime", "date_time", "utc", "time_utc"),
    "lon": ("longitude", "lng", "long"),
    "lat": ("latitude",),
}

log = logging.getLogger(__name__)


class Track:
    def __init__(self, fixes: Iterable[Fix]) -> None:
        table = np.array(list(fixes))
        self._times, first = np.unique(table[:, 0], return_index=True)
        self._lons, self._lats = np.unwrap(table[first, 1], period=360), table[first, 2]
        self.start, self.end = (datetime.fromtimestamp(t, UTC) for t in self._times[[0, -1]])

    def __str__(self) -> str:
        return f"{format_time(self.start)} to {format_time(self.end)}"

    def position(self, time: datetime) -> tuple[float, float] | None:
        """Longitude and latitude; None outside the track, or in a gap of over 30 s."""
        seconds = time.timestamp()
        after = int(np.searchsorted(self._times, seconds))
        if after == len(self._times):
            return None
        pair = slice(max(after - 1, 0), after + 1)
        times = self._times[pair]
        if seconds != times[-1] and not 0 < times[-1] - times[0] <= MAX_GAP_S:
            return None
        lon, lat = (float(np.interp(seconds, times, v[pair])) for v in (self._lons, self._lats))
        return (lon + 180) % 360 - 180, lat

    def meets(self, start: datetime, end: datetime) -> bool:
        """Whether there is a position at any time from `start` to `end`."""
        first, last = np.searchsorted(self._times, [start.timestamp(), end.timestamp()])
        return bool(first < last or self.position(start) or self.position(end))


def read_track(paths: Sequence[Path]) -> Track:
    """One track from one or more logs."""
    return Track(fix for path in paths for fix in _read_fixes(path))


def _read_fixes(path: Path) -> list[Fix]:
    text = read_text(path).lstrip()
    if text.startswith("<"):
        logged = _gpx(text, path)
    else:
        logged = _nmea(text, path) if _SENTENCE.search(text) else _csv(path)
    # Receivers without a fix write zeros.
    fixes = [fix for fix in logged if fix[1] or fix[2]]
    for _, lon, lat in fixes:
        if not (abs(lon) <= 180 and abs(lat) <= 90):
            raise InputError(
                f"{path}: longitude {lon}, latitude {lat} is not on Earth; use degrees"
            )
    if not fixes:
        raise InputError(
            f"{path}: has no points with both a time and a position; "
            "use the log as it was recorded, not a planned route"
        )
    return fixes


def _gpx(text: str, path: Path) -> Iterator[Fix]:
    try:
        document = gpxpy.parse(text)
        points = [*document.walk(only_points=True)]
        points = points or [point for route in document.routes for point in route.points]
        for point in points or document.waypoints:
            if point.time and point.type_of_gpx_fix != "none":
                yield (
                    parse_time(point.time.isoformat()).timestamp(),
                    point.longitude,
                    point.latitude,
                )
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(f"{path}: is cut short or is not GPX ({error}); save it again") from error


def _nmea(text: str, path: Path) -> Iterator[Fix]:
    """Times are the satellites'. Only RMC has the date, which the GGA after it then shares."""
    latest, unreadable = None, 0
    for match in _SENTENCE.finditer(text):
        try:
            sentence = pynmea2.parse(match[0])
            if not (sentence.is_valid and sentence.lat_dir and sentence.lon_dir):
                continue
            if isinstance(sentence, pynmea2.RMC):
                latest = sentence.datetime
            elif latest:
                time = datetime.combine(latest, sentence.timestamp)
                latest = time + timedelta(days=round((latest - time) / timedelta(days=1)))
            if latest:
                yield latest.timestamp(), sentence.longitude, sentence.latitude
        except (ValueError, TypeError, AttributeError):
            unreadable += 1
    if unreadable:
        log.warning("%s: left out %d garbled sentences", path, unreadable)


def _csv(path: Path) -> Iterator[Fix]:
    try:
        rows = list(read_table(path, _COLUMNS))
    except InputError as error:
        raise InputError(
            f"{path}: is not a track; give GPX, NMEA, or CSV with the columns time, lat and lon"
        ) from error
    for line, row in rows:
        if row["time"] and row["lon"] and row["lat"]:
            day = row.get("date", "") if re.match(r"\d\d?:", row["time"]) else ""
            try:
                lon, lat = (float(row[name].replace(",", ".")) for name in ("lon", "lat"))
                yield parse_time(f"{day} {row['time']}").timestamp(), lon, lat
            except ValueError as error:
                raise InputError(
                    f"{path}, line {line}: {error}; write ISO times and decimal degrees"
                ) from error
