"""Writing features as a GeoPackage, a Shapefile or FlatGeobuf."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyogrio
import shapely

from roaddmg.core.errors import OutputError
from roaddmg.core.features import Feature
from roaddmg.core.files import atomic_path
from roaddmg.geo.shapes import Shapes, shapes_of
from roaddmg.geo.styles import Style, qml
from roaddmg.geo.tables import GDAL_ERRORS, gdal_notes

# What other programs leave beside a file, and would apply to the one that replaces it.
_SIDECARS = {
    "ESRI Shapefile": (".qix", ".sbn", ".sbx", ".qpj", ".fbn", ".fbx", ".idm", ".ind"),
    "GPKG": (".gpkg-wal", ".gpkg-shm", ".gpkg-journal"),
}


def write_table(features: list[Feature], output: Path, driver: str, style: Style) -> None:
    shapes = shapes_of(features)
    geometry_type = _geometry_type(shapes)
    if driver == "ESRI Shapefile" and geometry_type == "Unknown":
        raise OutputError(
            f"{output}: a Shapefile cannot hold lines and polygons together; "
            "write a .gpkg, .fgb or .geojson"
        )
    rows = [feature["properties"] for feature in features]
    fields = list(dict.fromkeys(chain.from_iterable(rows))) or ["kind"]
    columns, masks = zip(*(_column([row.get(f) for row in rows]) for f in fields), strict=True)
    *names, key, geometry_name = _distinct([*fields, "fid", "geom"])
    options = {
        "GPKG": {"FID": key, "GEOMETRY_NAME": geometry_name},
        # The index would reorder the stream, and refuses null geometry.
        "FlatGeobuf": {"SPATIAL_INDEX": "NO"},
    }
    layer = output.stem if output.stem[:1].isalpha() and "gpkg" not in output.stem else "roads"
    with atomic_path(output) as final, gdal_notes():
        draft = final.with_suffix(final.suffix.lower())  # as GDAL would, whatever it is asked
        try:
            pyogrio.raw.write(
                str(draft),
                shapely.to_wkb(shapes),
                columns,
                names,
                field_mask=masks,
                layer=layer,
                driver=driver,
                geometry_type=geometry_type,
                promote_to_multi=geometry_type.startswith("Multi"),
                crs="EPSG:4326",
                encoding="UTF-8",
                # GDAL before 3.7 warns about the newer default.
                dataset_options={"VERSION": "1.2"} if driver == "GPKG" else None,
                layer_options=options.get(driver),
            )
            if driver != "GPKG":
                _check_whole(draft, shapes)
            elif style.field in fields and "Line" in geometry_type:
                _add_style(draft, layer, geometry_name, style)
        except GDAL_ERRORS as error:
            raise OSError(f"{str(error)[-120:].rstrip('.')}; is the disk full?") from error
        draft.replace(final)
        for ending in _SIDECARS.get(driver, ()):
            output.resolve().with_suffix(ending).unlink(missing_ok=True)


def _check_whole(path: Path, shapes: Shapes) -> None:
    """GDAL writes Shapefiles and FlatGeobuf without noticing that the disk is full."""
    if all(file.stat().st_size for file in path.parent.iterdir()):
        meta, ids, wkb, _ = pyogrio.raw.read(str(path), return_fids=True)
        drawn = np.count_nonzero(shapely.get_num_coordinates(shapes))
        if meta["crs"] and len(ids) == len(shapes) and sum(map(bool, wkb)) >= drawn:
            return
    raise OSError("it came out incomplete; is the disk full?")


def _geometry_type(shapes: Shapes) -> str:
    _, examples = np.unique(shapely.get_type_id(shapes), return_index=True)
    types = {shape.geom_type for shape in shapes[examples] if shape is not None} or {"LineString"}
    widest: str = max(types, key=len)
    return widest if types <= {widest, widest.removeprefix("Multi")} else "Unknown"


def _column(values: list[Any]) -> tuple[Any, Any]:
    """One field's values in the narrowest type that holds them all, and where they are null."""
    column = np.fromiter(values, object, len(values))
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return column, None
    null = np.equal(column, np.array(None))
    numbers = int, float, np.integer, np.floating
    for dtype, accepted in ((bool, (bool, np.bool_)), (np.int64, numbers[::2]), (float, numbers)):
        if all(issubclass(found, accepted) for found in types):
            return np.where(null, 0, column).astype(dtype), null
    column[~null] = [
        value
        if isinstance(value, str)
        else orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        for value in column[~null]
    ]
    return column, None


def _distinct(names: Iterable[str]) -> list[str]:
    """Tables ignore the letter case of column names."""
    taken: dict[str, str] = {}
    for name in names:
        while not name or name.lower() in taken:
            name += "_"
        taken[name.lower()] = name
    return list(taken.values())


def _add_style(path: Path, layer: str, geometry_name: str, style: Style) -> None:
    """QGIS takes a layer's default style from this table."""
    row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": geometry_name,
        "styleName": style.field,
        "styleQML": qml(style),
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "owner": "",
        "ui": None,
        "update_time": None,
    }
    columns = [_column([value])[0] for value in row.values()]
    pyogrio.raw.write(
        str(path),
        None,
        columns,
        list(row),
        layer="layer_styles",
        driver="GPKG",
        layer_options={"FID": "id"},
    )
