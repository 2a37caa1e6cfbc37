"""What rasters, samples and models say of each pixel."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.core.samples import (
    UNKNOWN,
    Mask,
    accepted,
    check_painted,
    plane_of,
    read_image,
    read_plane,
    read_samples,
    streams_in,
)
from roaddmg.models.file import ModelInfo
from roaddmg.models.windows import Runtime
from roaddmg.nets.registry import ARCHITECTURES

RASTER_SUFFIXES = (".png", ".tif", ".tiff", ".vrt")
MAX_PIXELS = 2**29

Labelled = Path | Feature
"""A label raster or a sample."""

_MULTIPLE_PX = 32


class Labels(NamedTuple):
    debris: Mask
    road: Mask | None
    """None where the source says nothing of roads."""
    known: Mask


def find_labelled(sources: Sequence[StrPath]) -> dict[str, Labelled]:
    """Rasters and samples by name, from files, folders and streams."""
    rasters: list[Path] = []
    streams = []
    for source in sources:
        if found := rasters_at(Path(source)):
            rasters += found
        else:
            streams.append(source)
    named: dict[str, Labelled] = {
        sample["properties"]["name"]: sample for sample in accepted(read_samples(streams))
    }
    for raster in rasters:
        if named.setdefault(raster.stem, raster) != raster:
            raise InputError(f"{raster}: another input has the same name; score them separately")
    return named


def rasters_at(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() and not streams_in(path) else [path]
    return [file for file in files if file.suffix.lower() in RASTER_SUFFIXES]


def sample_labels(sample: Feature) -> Labels:
    properties = sample["properties"]
    check_painted(sample)
    if not properties.get("debris"):
        raise InputError(f"{properties['image']}: has no debris plane to score; leave it out")
    debris = read_plane(properties["debris"])
    if not properties.get("road"):
        return Labels(debris == 1, None, debris != UNKNOWN)
    road = plane_of(sample, "road", debris.shape)
    return Labels(debris == 1, road == 1, (road == 0) | ((road == 1) & (debris != UNKNOWN)))


def read_values(path: Path, onto: Labelled | None = None) -> "np.ma.MaskedArray[Any, Any]":
    """A raster's first band; on the grid of `onto`, if both are georeferenced."""
    from rasterio.vrt import WarpedVRT

    from roaddmg.geo.rasters import open_raster, reading

    with ExitStack() as stack, reading(str(path)):
        raster = stack.enter_context(open_raster(str(path)))
        other = stack.enter_context(open_raster(str(onto))) if isinstance(onto, Path) else raster
        if max(each.width * each.height for each in (raster, other)) > MAX_PIXELS:
            raise InputError(f"{path}: is over the limit of {MAX_PIXELS:,} pixels; cut it up")
        if other is not raster and raster.crs and other.crs:
            grid = {key: getattr(other, key) for key in ("crs", "transform", "width", "height")}
            raster = stack.enter_context(WarpedVRT(raster, **grid, dtype="float32", nodata=np.nan))
        return np.ma.masked_invalid(raster.read(1, masked=True))


def values_in(path: Path) -> set[int] | None:
    """The classes in a label raster, or None for probabilities."""
    values = read_values(path).compressed()
    if values.dtype.kind == "f" and ((values >= 0) & (values <= 1)).all():
        return None
    found = set(np.unique(values).tolist())
    if not found <= {0, 1, 2, UNKNOWN}:
        raise InputError(
            f"{path}: holds the value {min(found - {0, 1, 2, UNKNOWN})}; give classes "
            "(0 background, 1 intact road, 2 damaged road, 255 unknown), a mask or probabilities"
        )
    return found


def raster_labels(path: Path, classes: set[int] | None, onto: Labelled | None = None) -> Labels:
    """`classes` are the values in use, which say what kind of raster it is."""
    masked = read_values(path, onto)
    values, valid = masked.filled(0), ~np.ma.getmaskarray(masked)
    if classes is None or classes <= {0, UNKNOWN}:
        return Labels(values >= 0.5, None, valid)
    known = valid & (values != UNKNOWN)
    if 2 in classes:
        return Labels(values == 2, (values == 1) | (values == 2), known)
    return Labels(values == 1, None, known)


def model_labels(sample: Feature, info: ModelInfo, runtime: Runtime) -> Labels:
    """What a model finds in a sample's image."""
    properties = sample["properties"]
    if not np.isclose(properties["resolution_m"], info.resolution_m or 0, rtol=0.05):
        raise InputError(
            f"{properties['image']}: is at {properties['resolution_m']} m per pixel; "
            f"run tile --resolution {info.resolution_m} to suit the model"
        )
    pixels = read_image(properties["image"])
    height, width = pixels.shape[:2]
    if "prior" in info.inputs:
        if not properties.get("prior"):
            raise InputError(f"{properties['image']}: has no road prior; tile it with --roads")
        pixels = np.dstack([pixels, plane_of(sample, "prior", pixels.shape) > 0])
    padding = ((0, -height % _MULTIPLE_PX), (0, -width % _MULTIPLE_PX), (0, 0))
    planes = runtime(np.pad(pixels, padding, "symmetric")[None])[0]
    roles: dict[str, NDArray[Any]] = {
        role: cv2.resize(plane, None, fx=info.stride, fy=info.stride)[:height, :width]
        for role, plane in zip(info.outputs, planes, strict=True)
    }
    debris, road, everywhere = roles["debris"], roles.get("road"), np.ones((height, width), bool)
    if road is not None and info.arch in ARCHITECTURES and ARCHITECTURES[info.arch].three_classes:
        likeliest = np.argmax([1 - road, road - debris, debris], 0)
        return Labels(likeliest == 2, likeliest > 0, everywhere)
    found = debris >= info.thresholds.get("debris", 0.5)
    return Labels(found, None if road is None else road >= 0.5, everywhere)
