"""Opening rasters, here or on a server, with GDAL's failures as one line."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from roaddmg.core.errors import InputError

_CACHE_BYTES, _MOST_CACHE_BYTES = 192 * 1024**2, 512 * 1024**2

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


class _Cache:
    """GDAL's default is a share of the machine's memory, which a large scene would fill.

    The size is the whole process's, so a `rasterio.Env`, which is one thread's, can't hold it.
    """

    def __init__(self) -> None:
        self._bytes = 0
        self._lock = threading.Lock()

    def reserve(self, wanted: int) -> None:
        with self._lock:
            self._bytes = max(self._bytes, wanted)
            set_gdal_config("GDAL_CACHEMAX", self._bytes)


_cache = _Cache()


def keep_strips(dataset: DatasetReader, rows: int) -> None:
    """Without tiles, a window takes whole rows. Keep those for the next windows, if they fit."""
    pixel_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
    wanted = rows * dataset.width * pixel_bytes * 3 // 2
    if dataset.block_shapes[0][1] == dataset.width and wanted <= _MOST_CACHE_BYTES:
        _cache.reserve(wanted)


def is_remote(path: str) -> bool:
    return "://" in path or path.startswith("/vsi")


def open_raster(path: str) -> DatasetReader:
    _cache.reserve(_CACHE_BYTES)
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
    options: dict[str, object] = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True}
    if is_remote(path):
        options |= {
            "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
            "GDAL_HTTP_MAX_RETRY": 3,
            "GDAL_HTTP_RETRY_DELAY": 1,
            "GDAL_HTTP_LOW_SPEED_TIME": 60,
            "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
        }
    return rasterio.Env(**options)
