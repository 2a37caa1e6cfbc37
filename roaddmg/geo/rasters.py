"""Opening rasters, here or on a server, with GDAL's failures as one line."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from roaddmg.core.errors import InputError

_CACHE_BYTES = 160 * 1024**2

# We say so ourselves where it matters. A filter around each call would not be safe in threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class _Corruption(logging.Handler):
    """A broken JPEG tile in a TIFF is only a warning to GDAL, which then returns grey or noise."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.by_thread: dict[int | None, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        _, found, text = record.getMessage().partition("JPEGLib:")
        if found and text.startswith(("Corrupt", "Premature")):
            self.by_thread[record.thread] = text


_corruption = _Corruption()
logging.getLogger("rasterio").addHandler(_corruption)


def is_remote(path: str) -> bool:
    return "://" in path or path.startswith("/vsi")


def open_raster(path: str) -> DatasetReader:
    try:
        with gdal_settings(path):
            return rasterio.open(path)
    except RasterioError as error:
        remedy = "check the path, and that the file is whole"
        if path.startswith("s3://"):
            remedy += "; a public bucket needs AWS_NO_SIGN_REQUEST=YES"
        cause = str(error).removeprefix(f"{path}: ").rstrip(".")
        raise InputError(f"{path}: does not open as an image ({cause}); {remedy}") from error


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Put this around reads of the raster at `path`."""
    thread = threading.get_ident()
    _corruption.by_thread.pop(thread, None)
    try:
        with gdal_settings(path):
            yield
        if warning := _corruption.by_thread.pop(thread, None):
            raise RasterioError(warning)
    except RasterioError as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise InputError(f"{path}: is cut short or corrupt ({cause}); fetch it again") from error


def gdal_settings(path: str = "") -> rasterio.Env:
    options: dict[str, object] = {
        # GDAL's default is a share of the machine's memory, which a large scene would fill.
        "GDAL_CACHEMAX": _CACHE_BYTES,
        "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    }
    if is_remote(path):
        options |= {
            "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
            "GDAL_HTTP_MAX_RETRY": 3,
            "GDAL_HTTP_RETRY_DELAY": 1,
            "GDAL_HTTP_LOW_SPEED_TIME": 60,
            "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
        }
    return rasterio.Env(**options)
