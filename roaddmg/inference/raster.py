"""The probability of debris as a cloud-optimised GeoTIFF, written block by block."""

from pathlib import Path
from shutil import copyfileobj

import numpy as np
import rasterio.shutil
from rasterio.io import MemoryFile
from rasterio.windows import Window

from roaddmg.core.errors import OutputError
from roaddmg.core.files import atomic_path
from roaddmg.core.jobs import cores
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
    # Compressed, it is small. On a disk that fills up, GDAL would lose parts without an error.
    with gdal_settings(), MemoryFile() as tiles, MemoryFile() as cog:
        yield from _into_tiles(results, cells, tiles)
        options = {"resampling": "average", "num_threads": cores(), **_STORAGE}
        rasterio.shutil.copy(tiles.name, cog.name, driver="COG", **options)
        with atomic_path(path) as draft, draft.open("wb") as file:
            copyfileobj(cog, file)


def _into_tiles(results: Results, cells: Grid, tiles: MemoryFile) -> Results:
    place = {"crs": cells.crs, "transform": cells.transform}
    size = {"width": cells.width, "height": cells.height, "count": 1, "dtype": "float32"}
    storage = {"nodata": np.nan, "tiled": True, "zlevel": 1, **_STORAGE}
    with tiles.open(driver="GTiff", **place, **size, **storage) as raster:
        raster.set_band_description(1, "debris")
        for block, result in results:
            factor = block.grid.width // result.probabilities.shape[1]
            window = Window.from_slices(*cells.slices(block.grid.coarsened(factor)))
            raster.write(_PROBABILITY[result.probabilities], 1, window=window)
            yield block, result
