"""The probability of debris as a cloud-optimised GeoTIFF, written block by block."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from roaddmg.core.errors import OutputError
from roaddmg.core.files import atomic_path
from roaddmg.geo.grid import Grid
from roaddmg.geo.rasters import gdal_settings
from roaddmg.inference.analysis import CERTAIN, UNSEEN
from roaddmg.inference.engines import Results

MAX_CELLS = 10**11

_PROBABILITY = np.where(np.arange(256) == UNSEEN, np.nan, np.arange(256) / CERTAIN).astype(
    "float32"
)
_STORAGE = {"compress": "deflate", "sparse_ok": True, "bigtiff": "if_safer"}


def with_raster(results: Results, cells: Grid, path: Path) -> Results:
    """Pass results on, and write them to `path` once all have come. NaN is ground not seen."""
    if cells.width * cells.height > MAX_CELLS:
        raise OutputError(f"{path}: would have over {MAX_CELLS:,} cells; run the images apart")
    with atomic_path(path) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
        tiles = Path(scratch, "tiles.tif")
        try:
            with gdal_settings():
                yield from _into_tiles(results, cells, tiles)
                rasterio.shutil.copy(tiles, draft, driver="COG", resampling="average", **_STORAGE)
        except (RasterioError, CPLE_BaseError) as error:
            raise OSError(str(error.__cause__ or error)) from error


def _into_tiles(results: Results, cells: Grid, path: Path) -> Results:
    place = {"crs": cells.crs, "transform": cells.transform}
    size = {"width": cells.width, "height": cells.height, "count": 1, "dtype": "float32"}
    with rasterio.open(
        path, "w", **place, **size, nodata=np.nan, tiled=True, zlevel=1, **_STORAGE
    ) as out:
        out.set_band_description(1, "debris")
        for block, result in results:
            window = cells.slices(
                block.grid.coarsened(round(cells.resolution_m / block.grid.resolution_m))
            )
            out.write(_PROBABILITY[result.probabilities], 1, window=Window.from_slices(*window))
            yield block, result
