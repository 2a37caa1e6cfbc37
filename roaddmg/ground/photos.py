"""Reading a photo: upright RGB, with its time and place."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from roaddmg.core.errors import InputError
from roaddmg.ground.scale import Pixels

MAX_MEGAPIXELS = 250

register_heif_opener()
# Pillow refuses twice its limit; its own would turn away a 200-megapixel phone.
Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6 // 2

_GPS, _TAG = ExifTags.GPS, ExifTags.Base


class Stamp(NamedTuple):
    """What a photo's EXIF says of when and where it was taken."""

    satellite_time: datetime | None
    camera_time: datetime | None
    """Taken as UTC unless the camera noted its zone."""
    position: tuple[float, float] | None


def read_pixels(path: Path, short_side: int) -> Pixels:
    """A large photo comes reduced, but never to less than `short_side`."""
    with _opened(path) as image:
        image.draft(None, (2 * short_side,) * 2)
        upright = _as_rgb(ImageOps.exif_transpose(image))
        return np.asarray(upright.reduce(max(1, min(upright.size) // (2 * short_side))))


def read_stamp(path: Path) -> Stamp:
    with _opened(path) as image:
        exif = image.getexif()
        gps, details = exif.get_ifd(ExifTags.IFD.GPSInfo), exif.get_ifd(ExifTags.IFD.Exif)
    return Stamp(_satellite_time(gps), _camera_time(details), _position(gps))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path}: is over the limit of {MAX_MEGAPIXELS} megapixels; shrink it"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or "is cut short or is not a photo"
        raise InputError(f"{path}: {cause}; copy it again or leave it out") from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        # Pillow would clip deep grey to white. Sensors often fill only 10 to 14 of the 16 bits.
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        white = max(2 ** np.ceil(np.log2(max(values.max(), 1))) - 1, 1)
        image = Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


_BAD_TAG = (KeyError, TypeError, ValueError, OverflowError, ZeroDivisionError)


def _satellite_time(gps: dict[int, Any]) -> datetime | None:
    with suppress(*_BAD_TAG):
        day = datetime.strptime(gps[_GPS.GPSDateStamp], "%Y:%m:%d").replace(tzinfo=UTC)
        return day + timedelta(hours=_sexagesimal(gps[_GPS.GPSTimeStamp]))
    return None


def _camera_time(details: dict[int, Any]) -> datetime | None:
    with suppress(*_BAD_TAG):
        zone = str(details.get(_TAG.OffsetTimeOriginal, "")).strip(" :\0") or "Z"
        text = details[_TAG.DateTimeOriginal][:19] + zone
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S%z")
    return None


def _position(gps: dict[int, Any]) -> tuple[float, float] | None:
    with suppress(*_BAD_TAG):
        lon = (
            _sexagesimal(gps[_GPS.GPSLongitude]) * {"E": 1, "W": -1}[gps[_GPS.GPSLongitudeRef][:1]]
        )
        lat = _sexagesimal(gps[_GPS.GPSLatitude]) * {"N": 1, "S": -1}[gps[_GPS.GPSLatitudeRef][:1]]
        # Without a fix, cameras write zeros or the status V.
        if abs(lon) <= 180 and abs(lat) <= 90 and (lon or lat) and gps.get(_GPS.GPSStatus) != "V":
            return lon, lat
    return None


def _sexagesimal(parts: tuple[Any, ...]) -> float:
    return math.fsum(float(part) / 60**place for place, part in enumerate(parts))
