"""The same scene as users might bring it: other bit depths, grids and misplaced roads."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from places import moved
from rasterio.warp import Resampling, calculate_default_transform, reproject

from roaddmg.geo.shapes import geometries_of, shapes_of
from roaddmg.geo.vectors import read_layer, write_stream


def image_variants(source: Path, folder: Path) -> dict[str, Path]:
    with rasterio.open(source) as image:
        pixels, valid = image.read(), image.dataset_mask()
        crs, transform, bounds = image.crs, image.transform, image.bounds
    layers = np.concatenate([pixels, valid[None]])

    def warped(to: Any, **size: Any) -> tuple[Any, ...]:
        placed, width, height = calculate_default_transform(
            crs, to, *valid.T.shape, *bounds, **size
        )
        out = np.zeros((4, height, width), np.uint8)
        there = {"dst_transform": placed, "dst_crs": to, "resampling": Resampling.cubic}
        reproject(layers, out, src_transform=transform, src_crs=crs, **there)
        return out[:3], out[3] > 250, to, placed

    counts = pixels * np.uint16(7) + 120
    hazy = (pixels * 0.4 + np.reshape((120, 128, 140), (3, 1, 1))).astype(np.uint8)
    flip = Affine(1, 0, 0, 0, -1, len(valid))
    forms = {
        "11-bit, four bands": (counts[[0, 1, 2, 1]], valid, crs, transform),
        "float reflectance": (pixels / np.float32(700) + 0.02, valid, crs, transform),
        "lon/lat": warped("EPSG:4326"),
        "0.3 m": warped(crs, resolution=0.3),
        "1 m": warped(crs, resolution=1),
        "south-up": (pixels[:, ::-1], valid[::-1], crs, transform * flip),
        "even haze": (hazy, valid, crs, transform),
    }
    paths = {name: folder / f"variant-{number}.tif" for number, name in enumerate(forms)}
    for name, (bands, mask, own_crs, placed) in forms.items():
        count, height, width = bands.shape
        profile = {"crs": own_crs, "transform": placed, "dtype": bands.dtype, "tiled": True}
        with rasterio.open(paths[name], "w", "GTiff", width, height, count, **profile) as out:
            out.write(bands)
            out.write_mask(mask)
    return paths


def moved_layer(source: Path, east_north_m: Any, path: Path) -> Path:
    features = read_layer(source)
    lines = geometries_of(moved(shapes_of(features), east_north_m))
    write_stream((f | {"geometry": line} for f, line in zip(features, lines, strict=True)), path)
    return path
