"""What an image is: where it lies, its bands and its stretch."""

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from roaddmg.core.errors import InputError
from roaddmg.core.files import StrPath
from roaddmg.geo.bands import Bands, choose_bands, read_bands
from roaddmg.geo.cells import Cells, measure_cells, on_land
from roaddmg.geo.frames import LONLAT, MetricFrame
from roaddmg.geo.grid import Grid, mapped
from roaddmg.geo.rasters import open_raster, reading
from roaddmg.geo.stretch import Stretch, estimate_stretch

COARSEST_M = 2.05

_SAMPLE_SIDE = 192
_SAMPLE_WINDOWS = (48, 432, 3888)
"""How many windows to sample; more only while nearly all that was sampled is nodata or sea."""
_ENOUGH_WINDOWS = 4
_SAMPLE_M = 0.5


@dataclass(frozen=True)
class Placement:
    """Where a raster's pixels lie."""

    crs: str
    transform: tuple[float, ...]
    width: int
    height: int

    def locate(self, pixels: NDArray[np.float64], crs: str) -> NDArray[np.float64]:
        """N×2 columns and rows as coordinates in `crs`."""
        own = mapped(Affine(*self.transform), pixels)
        return _reprojected(own, self.crs, crs)

    def to_pixels(self, points: NDArray[np.float64], crs: str) -> NDArray[np.float64]:
        return mapped(~Affine(*self.transform), _reprojected(points, crs, self.crs))

    def outline(self, crs: str) -> shapely.Polygon:
        edge = shapely.box(0, 0, self.width, self.height)
        dense = shapely.segmentize(edge, max(self.width, self.height) / 16)
        return shapely.transform(dense, lambda pixels: self.locate(pixels, crs))

    def pixel_m(self) -> tuple[float, float]:
        """A pixel's true width and height on the ground, at the centre."""
        longitudes, latitudes = self.locate(self._centre_steps(), LONLAT).T
        across, down = Geod(ellps="WGS84").line_lengths(longitudes, latitudes)
        return float(across), float(down)

    def scale_error(self, crs: str) -> float:
        """By what share the units of `crs` differ from true metres here."""
        steps = np.hypot(*np.diff(self.locate(self._centre_steps(), crs), axis=0).T)
        return float(np.abs(steps / self.pixel_m() - 1).max())

    def metric_crs(self) -> str:
        """Its own CRS if that is in true metres, which may save resampling; otherwise UTM."""
        if self.scale_error(self.crs) < 0.003:
            return self.crs
        centre = shapely.points(self.locate(self._centre_steps()[:1], LONLAT))
        return str(MetricFrame.around(centre).crs)

    def _centre_steps(self) -> NDArray[np.float64]:
        x, y = self.width / 2, self.height / 2
        return np.array([(x + 1, y), (x, y), (x, y + 1)])


@dataclass(frozen=True)
class Image:
    """All that is needed to read an image the same way on any machine."""

    path: str
    placement: Placement
    bands: Bands
    stretch: Stretch
    sample_digest: str
    """Of the pixels that the stretch came from."""
    files: tuple[str, ...]
    """With sidecars, and the sources of a VRT."""

    @property
    def name(self) -> str:
        """Without its folder, or the query of an address, which may hold a key."""
        return os.path.basename(self.path.partition("?")[0] if "://" in self.path else self.path)

    @property
    def footprint(self) -> shapely.Polygon:
        """Its extent in lon/lat, nodata included."""
        return self.placement.outline(LONLAT)

    def grid(self, resolution_m: float) -> Grid:
        """A metric grid over the whole image."""
        crs = self.placement.metric_crs()
        return Grid.covering(crs, resolution_m, self.placement.outline(crs).bounds)


def describe_image(
    path: StrPath, *, bands: Sequence[int] | None = None, crs: str | None = None
) -> Image:
    """Look at an image, decoding only a sample. `crs` serves where the file names none."""
    name = os.fspath(path)
    with open_raster(name) as dataset, reading(name):
        placement = _placement(dataset, name, crs)
        factor = min(4, max(1, round(_SAMPLE_M / max(placement.pixel_m()))))
        side = _SAMPLE_SIDE * factor
        for count in _SAMPLE_WINDOWS:
            windows = list(_spread_windows(dataset, side, count))
            chosen = choose_bands(dataset, name, bands, windows)
            sample = [read_bands(dataset, chosen, each, _reduced(each, factor)) for each in windows]
            cells = measure_cells(sample)
            if count * side**2 >= dataset.width * dataset.height or _suffices(cells, count):
                break
            bands = chosen.colours
        files = tuple(dataset.files)
    seen = hashlib.sha256(b"".join(values.tobytes() for values, _ in sample)).hexdigest()[:16]
    # Absolute, for workers that start in another folder.
    name = os.path.abspath(name) if os.path.exists(name) else name
    return Image(name, placement, chosen, estimate_stretch(cells), seen, files)


def _suffices(cells: Cells, count: int) -> bool:
    """Land is looked for only once more, since an image may show none."""
    first = count == _SAMPLE_WINDOWS[0] and cells.valid.any()
    found = on_land(cells, cells.valid) if first else cells.valid
    return bool(found.sum() >= _ENOUGH_WINDOWS * found[0].size)


def _placement(dataset: DatasetReader, name: str, crs: str | None) -> Placement:
    if not dataset.count or "complex" in dataset.dtypes[0]:
        raise InputError(f"{name}: holds no optical image; convert it with gdal_translate")
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        if dataset.gcps[0] or dataset.rpcs:
            raise InputError(f"{name}: is not rectified; run gdalwarp on it first")
        raise InputError(
            f"{name}: has no georeference; use a GeoTIFF, or put its world file beside it"
        )
    if not (dataset.crs or crs):
        raise InputError(f"{name}: names no CRS; give it with --crs, such as --crs EPSG:32637")
    try:
        known = CRS(dataset.crs.to_wkt() if dataset.crs else crs)
        code = known.to_epsg(min_confidence=90)
        text = f"EPSG:{code}" if code else known.to_wkt()
        placement = Placement(text, tuple(dataset.transform)[:6], dataset.width, dataset.height)
        pixel_m = max(placement.pixel_m())
    except ProjError as error:
        raise InputError(f"{name}: its CRS is unusable ({error}); name an EPSG code") from error
    if not pixel_m > 0:
        raise InputError(f"{name}: its coordinates lie outside {known.name}; check its CRS")
    if pixel_m > COARSEST_M:
        raise InputError(
            f"{name}: at {pixel_m:.3g} m per pixel is too coarse to show debris; "
            "use imagery of about 1.5 m or finer"
        )
    return placement


def _spread_windows(dataset: DatasetReader, side: int, count: int) -> Iterator[Window]:
    """About `count` windows from corner to corner, so that a file cut short is found at once."""
    rows = min(count, max(1, round(math.sqrt(count * dataset.height / dataset.width))))
    tile_height, tile_width = dataset.block_shapes[0]
    for row in _starts(dataset.height, side, rows, tile_height):
        for column in _starts(dataset.width, side, count // rows, tile_width):
            yield Window(column, row, min(side, dataset.width), min(side, dataset.height))


def _starts(size: int, side: int, count: int, tile: int) -> list[int]:
    starts = np.linspace(0, max(0, size - side), min(count, math.ceil(size / side))).astype(int)
    if tile >= side and size > 4 * count * side:
        # A window inside one tile costs a quarter of one that straddles four.
        starts[:-1] -= np.maximum(0, starts[:-1] % tile + side - tile)
    return [int(start) for start in starts]


def _reduced(window: Window, factor: int) -> tuple[int, int]:
    return math.ceil(window.height / factor), math.ceil(window.width / factor)


def _reprojected(points: NDArray[np.float64], source: str, target: str) -> NDArray[np.float64]:
    if source == target:
        return points
    return np.column_stack(_transformer(source, target).transform(*points.T))


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Any:
    return Transformer.from_crs(source, target, always_xy=True)
