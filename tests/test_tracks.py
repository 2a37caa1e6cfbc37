from datetime import UTC, datetime, timedelta

import pynmea2
import pytest
from cameras import LAT, LON, START, fixes, gpx_text
from hypothesis import given
from hypothesis import strategies as st

from roaddmg.core.errors import InputError
from roaddmg.ground.tracks import Track, read_track

POINTS = fixes([0, 10, 20])


def rmc(time, lon, lat, status="A"):
    place = (
        f"{lat // 1:02.0f}{lat % 1 * 60:07.4f}",
        "N",
        f"{lon // 1:03.0f}{lon % 1 * 60:07.4f}",
        "E",
    )
    fields = f"{time:%H%M%S}.00", status, *place, "20.0", "90.0", f"{time:%d%m%y}", "", ""
    return str(pynmea2.RMC("GN", "RMC", fields))


GPX = gpx_text(POINTS)
NMEA = "".join(f"{rmc(*point)}\r\n" for point in POINTS)
CSV = "time,lat,lon\n" + "".join(f"{t.isoformat()},{lat},{lon}\n" for t, lon, lat in POINTS)


def read(folder, content):
    (folder / "track").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_track([folder / "track"])


SAVED = {
    "gpx": GPX,
    "gpx 1.0": GPX.replace('"1.1"', '"1.0"').replace("1/1", "1/0"),
    "gpx with a mark and a blank line": "\ufeff\r\n" + GPX,
    "gpx in utf-16": GPX.replace("UTF-8", "UTF-16").encode("utf-16"),
    "gpx in a code page": GPX.replace("UTF-8", "windows-1254").encode("cp1254"),
    "gpx in local time": GPX.replace("T09", "T12").replace("Z<", "+03:00<"),
    "gpx backwards": gpx_text(POINTS[::-1]),
    "nmea": NMEA,
    "nmea behind a prefix": NMEA.replace("$", "[1675771200123]$"),
    "nmea without a fix": NMEA + rmc(START + timedelta(seconds=5), 10, 10, "V"),
    "nmea garbled": NMEA + rmc(START + timedelta(seconds=5), 10, 10).replace("N,", "S,"),
    "csv": CSV,
    "csv from a european spreadsheet": "Drive 1\n\n" + CSV.replace(",", ";").replace(".", ","),
    "csv with other names": CSV.replace("time,lat,lon", "Timestamp (UTC), Latitude, Longitude"),
    "csv with two time columns": "date," + CSV.replace("T", ","),
    "csv in epoch milliseconds": "time,lon,lat\n"
    + "".join(f"{t.timestamp() * 1000:.0f},{lon},{lat}\n" for t, lon, lat in POINTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_tracks_as_people_save_them(tmp_path, name):
    position = read(tmp_path, SAVED[name]).position(START + timedelta(seconds=5))
    assert position == pytest.approx((LON + 0.0005, LAT), abs=1e-6)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gpx_text([(None, LON, LAT)] * 3), "no points with both a time and a position"),
        (GPX[:-40], "cut short"),
        (CSV.replace("2023-02-07T", "07/02/2023 "), "line 2"),
        (CSV.replace("36.2", "4010000"), "not on Earth"),
        ("", "not a track"),
    ],
)
def test_an_unusable_track_is_refused_with_its_cause(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


def test_gga_takes_its_date_across_midnight(tmp_path):
    late = datetime(2023, 2, 7, 23, 59, 59, tzinfo=UTC)
    gga = "$GPGGA,000001.00,3612.0000,N,03630.0000,E,1,08,0.9,80.0,M,,M,,"
    track = read(tmp_path, f"{rmc(late, LON, LAT)}\n{gga}\n")
    assert track.position(late + timedelta(seconds=2)) == (36.5, 36.2)


def test_a_track_crosses_the_antimeridian_the_short_way():
    track = Track([(0, 179.9999, -17), (10, -179.9997, -17)])
    assert track.position(datetime.fromtimestamp(5, UTC)) == pytest.approx((-179.9999, -17))


@given(st.sets(st.integers(0, 300), min_size=1), st.integers(-10, 310))
def test_a_position_needs_fixes_around_it_within_30_s(seconds, moment):
    track = Track((time.timestamp(), lon, lat) for time, lon, lat in fixes(seconds))
    before = max((s for s in seconds if s <= moment), default=-1000)
    after = min((s for s in seconds if s >= moment), default=1000)
    ((time, *true),) = fixes([moment])
    assert track.position(time) == (pytest.approx(true) if after - before <= 30 else None)


NOISE = st.binary(max_size=6) | st.sampled_from(
    [b"nan", b"1e999", b"-", b",", b'"', b"\n", b"<", b"&", b"0000", b"99", b"+99:99", b"\0"]
)


@pytest.mark.parametrize("text", [GPX, NMEA.replace("*", " "), CSV], ids=["gpx", "nmea", "csv"])
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), NOISE), max_size=4))
def test_a_mangled_track_gives_a_track_or_one_clear_error(tmp_path_factory, text, edits):
    data = text.encode()
    for place, length, noise in edits:
        data = data[: place % len(data)] + noise + data[place % len(data) + length :]
    try:
        track = read(tmp_path_factory.getbasetemp(), data)
    except InputError as error:
        assert "track" in str(error)
    else:
        lon, lat = track.position(track.start) or (0, 0)
        assert abs(lon) <= 180 and abs(lat) <= 90


def test_real_tracks(data):
    track = read_track([data / "camera/drive.gpx"])
    assert track.position(track.start) and track.end > track.start
    partly_timed = read_track([data / "camera/untimed.gpx"])
    assert str(partly_timed) == "2010-08-05T16:22:52Z to 2010-08-05T16:23:49Z"
