"""Reading the layers of vector files through GDAL, a column at a time."""

import logging
import math
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely
from pyproj import Transformer

from roaddmg.core.errors import InputError
from roaddmg.core.stream import MAX_FEATURES, check_count
from roaddmg.geo.frames import LONLAT
from roaddmg.geo.shapes import Shapes, parts_of

log = logging.getLogger(__name__)

Box = tuple[float, float, float, float]

GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)

# In order of preference, for a layer that is shipped in several formats.
_MEMBER_ENDINGS = (".shp", ".gpkg", ".fgb", ".geojson", ".json", ".kml")
_TEXT_TABLES = (".csv", ".tsv")
_DIMENSION_NAMES = ("Point", "LineString", "Polygon")
_TEXT_OPTIONS = {
    "AUTODETECT_TYPE": "YES",
    "AUTODETECT_SIZE_LIMIT": "0",
    "EMPTY_STRING_AS_NULL": "YES",
    "KEEP_GEOM_COLUMNS": "NO",
    "GEOM_POSSIBLE_NAMES": "geometry,geom,the_geom,wkt",
    "X_POSSIBLE_NAMES": "lon,lng,long,longitude,x",
    "Y_POSSIBLE_NAMES": "lat,latitude,y",
}
# JOSM and Overpass write nodes out of order, which GDAL's faster index refuses.
_OPEN_OPTIONS = {".osm": {"USE_CUSTOM_INDEXING": "NO"}} | dict.fromkeys(_TEXT_TABLES, _TEXT_OPTIONS)


class Rows(NamedTuple):
    """A layer's content, in the layer's own coordinates."""

    ids: list[int]
    properties: list[dict[str, Any]]
    shapes: Shapes
    crs: str | None


class Table(NamedTuple):
    """One layer of a file, folder or zip."""

    origin: Path
    dataset: str
    name: str
    geometry_type: str | None

    def holds(self, dimension: int) -> bool:
        if self.geometry_type == "Unknown":
            return bool(len(parts_of(self.read().shapes, dimension)[0]))
        return _DIMENSION_NAMES[dimension] in (self.geometry_type or "")

    def read(self, within: Box | None = None) -> Rows:
        """The rows; `within` is a lon/lat box outside which they may be left out."""
        with _reading(self.origin):
            box = self._native_box(within) if within else None
            meta, ids, wkb, columns = self._raw(box)
            check_count(len(ids), str(self.origin))
            shapes = np.full(len(ids), None)
            if wkb is not None:
                shapes = shapely.from_wkb(wkb, on_invalid="fix")
        names = meta["fields"].tolist()
        values = [_values(*pair) for pair in zip(columns, meta["dtypes"], strict=True)]
        rows = zip(*values, strict=True) if values else [()] * len(ids)
        properties = [dict(zip(names, row, strict=True)) for row in rows]
        return Rows(ids.tolist(), properties, shapes, _defined(meta["crs"]))

    def extent(self) -> tuple[Shapes, str | None]:
        """The layer's box, if it has one, and its coordinate system."""
        with _reading(self.origin):
            info = self._info(force_total_bounds=True)
        boxes = [shapely.box(*info["total_bounds"])] if info["total_bounds"] else []
        return np.array(boxes, dtype=object), _defined(info["crs"])

    def _raw(self, box: Box | None) -> Any:
        return pyogrio.raw.read(
            self.dataset,
            layer=self.name,
            encoding=self._encoding(),
            bbox=box,
            max_features=MAX_FEATURES + 1,
            force_2d=True,
            return_fids=True,
            datetime_as_string=True,
            **self._options(),
        )

    def _encoding(self) -> str | None:
        """UTF-8, as CEMS ships it; but GDAL itself converts a Shapefile that declares another."""
        is_shapefile = self.dataset.lower().endswith((".shp", ".shz", ".dbf"))
        return None if is_shapefile and self._info()["encoding"] == "UTF-8" else "UTF-8"

    def _info(self, **options: Any) -> Any:
        return pyogrio.read_info(self.dataset, layer=self.name, **options, **self._options())

    def _options(self) -> dict[str, str]:
        return _OPEN_OPTIONS.get(Path(self.dataset).suffix.lower(), {})

    def _native_box(self, within: Box) -> Box | None:
        crs = _defined(self._info()["crs"])
        if crs is None:
            return None
        box = Transformer.from_crs(LONLAT, crs, always_xy=True).transform_bounds(*within)
        return box if np.isfinite(box).all() and box[0] < box[2] else None


def list_tables(path: Path) -> list[Table]:
    """The layers of a file, or of all the vector files in a folder or a zip."""
    with _reading(path):
        root, members = _members(path)
        vectors = [m for m in members if m.suffix.lower() in _MEMBER_ENDINGS]
        vectors.sort(key=lambda member: (-_MEMBER_ENDINGS.index(member.suffix.lower()), member))
        files = {member.with_suffix(""): member for member in vectors}.values()
        tables = [
            Table(path, dataset, name, geometry_type)
            for file in sorted(files)
            for dataset in [f"{root}/{file}"]
            for name, geometry_type in _layers(dataset, optional=file.suffix.lower() == ".json")
        ]
        if not tables:
            _refuse_nul(path)
            dataset = str(path.absolute())
            tables = [Table(path, dataset, name, kind) for name, kind in _layers(dataset)]
    return [table for table in tables if table.geometry_type] or tables


@contextmanager
def gdal_notes() -> Iterator[None]:
    """GDAL's warnings are details for -v, not Python warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        log.debug("GDAL: %s", message)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    # The OSM driver would otherwise spill into the current folder.
    pyogrio.set_gdal_config_options({"CPL_TMPDIR": tempfile.gettempdir()})
    try:
        with gdal_notes():
            yield
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: its text is not UTF-8; save it as UTF-8, or name a Shapefile's encoding "
            "in a .cpg file beside it, such as 1252 or 1254"
        ) from error
    except (*GDAL_ERRORS, zipfile.BadZipFile, shapely.errors.ShapelyError, ValueError) as error:
        cause = str(error).split(";")[0].rstrip(".")
        raise InputError(
            f"{path}: cannot be read as a vector file ({cause}); check that it is whole"
        ) from error


def _members(path: Path) -> tuple[str, list[PurePosixPath]]:
    if path.is_dir():
        root, names = (
            str(path.absolute()),
            [f.relative_to(path).as_posix() for f in path.rglob("*")],
        )
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            root, names = f"/vsizip/{path.absolute()}", archive.namelist()
    else:
        return "", []
    # macOS adds a hidden twin of every file that it zips.
    return root, [file for file in map(PurePosixPath, names) if not file.name.startswith(".")]


def _refuse_nul(path: Path) -> None:
    """GDAL ends a CSV's line at a NUL, and would lose the row without a word."""
    if path.suffix.lower() in _TEXT_TABLES:
        with path.open("rb") as file:
            line = next((number for number, text in enumerate(file, 1) if b"\0" in text), None)
        if line:
            raise InputError(f"{path}, line {line}: holds a NUL byte; save it as CSV in UTF-8")


def _layers(dataset: str, optional: bool = False) -> list[Any]:
    try:
        return list(pyogrio.list_layers(dataset).tolist())
    except GDAL_ERRORS:
        if optional:
            return []
        raise


def _defined(crs: str | None) -> str | None:
    """GeoPackage names the lack of a coordinate system as if it were one."""
    return None if crs is None or '["Undefined' in crs else crs


def _values(column: Any, declared: Any) -> list[Any]:
    values: list[Any] = column.tolist()
    if column.dtype.kind == "f":
        # Integers and booleans arrive as floats when any of them is null.
        restore = {"int": int, "boo": bool}.get(str(declared)[:3], float)
        return [None if math.isnan(value) else restore(value) for value in values]
    if column.dtype.kind == "O" and not set(map(type, values)) <= {str, type(None)}:
        return [_plain(value) for value in values]
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)
