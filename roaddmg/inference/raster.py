"""The probability of debris as a cloud-optimised GeoTIFF, written block by block."""

import tempfile
from collections.abc import Generator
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
from roaddmg.inference.analysis import CERTAIN, UNSEEN, BlockResult
from roaddmg.inference.blocks import Block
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
                seen_cells = yield from _into_tiles(results, cells, tiles)
                rasterio.shutil.copy(tiles, draft, driver="COG", resampling="average", **_STORAGE)
                _check_whole(draft, seen_cells)
        except (RasterioError, CPLE_BaseError) as error:
            raise OSError(str(error.__cause__ or error)) from error


def _into_tiles(
    results: Results, cells: Grid, path: Path
) -> Generator[tuple[Block, BlockResult], None, dict[Window, int]]:
    """Returns how many cells were seen in each window."""
    place = {"crs": cells.crs, "transform": cells.transform}
    size = {"width": cells.width, "height": cells.height, "count": 1, "dtype": "float32"}
    storage = {"nodata": np.nan, "tiled": True, "zlevel": 1, **_STORAGE}
    seen_cells = {}
    with rasterio.open(path, "w", **place, **size, **storage) as raster:
        raster.set_band_description(1, "debris")
        for block, result in results:
            factor = block.grid.width // result.probabilities.shape[1]
            window = Window.from_slices(*cells.slices(block.grid.coarsened(factor)))
            raster.write(_PROBABILITY[result.probabilities], 1, window=window)
            seen_cells[window] = int(np.count_nonzero(result.probabilities != UNSEEN))
            yield block, result
    return seen_cells


def _check_whole(path: Path, seen_cells: dict[Window, int]) -> None:
    """GDAL does not report a disk that fills up while it closes a file."""
    with rasterio.open(path) as raster:
        for window, count in seen_cells.items():
            if np.isfinite(raster.read(1, window=window)).sum() != count:
                raise OSError("part of it was lost")
