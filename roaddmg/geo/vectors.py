"""The reader and the writer that every command shares."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from roaddmg.core.errors import OutputError
from roaddmg.core.features import Feature, is_graded, kind_of, of_kind
from roaddmg.core.files import StrPath, atomic_path, check_output
from roaddmg.core.runs import (
    check_end_mark,
    check_numbers,
    check_shards,
    numbered,
    restore_types,
    unfinished_coverage,
)
from roaddmg.core.stream import CutShortError, Part, dump_features, read_parts, source_name
from roaddmg.geo import cems
from roaddmg.geo.layers import (
    JSON_ENDINGS,
    SEQUENCE_ENDINGS,
    files_of,
    is_geojson,
    load_layer,
    placed,
)
from roaddmg.geo.shapes import Shapes, first_of_each, shapes_of
from roaddmg.geo.styles import GRADE_STYLE, Style

log = logging.getLogger(__name__)

TABLE_DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".fgb": "FlatGeobuf"}


def read_stream(
    sources: Sequence[StrPath], *, partial: bool = False, covered: bool = False
) -> list[Feature]:
    """Read streams or vector files, check that their runs are whole, and keep each road once.

    `partial` accepts unfinished runs. `covered` accepts patches whose coverage comes separately.
    """
    features: list[Feature] = []
    shapes = [shapes_of([])]
    for source in sources:
        name = source_name(source)
        for part, part_shapes in _parts(source, partial):
            restore_types(part.features, name)
            cems.adopt_grades(of_kind(part.features, "road"), name)
            check_numbers(part, name, partial=partial)
            check_end_mark(part, name, partial=partial, covered=covered)
            features += part.features
            shapes += [part_shapes, shapes_of(part.features[len(part_shapes) :])]
    coverages = of_kind(features, "coverage")
    check_shards(coverages, names_of(sources), partial=partial)
    if len(coverages) < 2:
        return features
    ungraded = np.array([kind_of(f) == "road" and not is_graded(f) for f in features])
    keep = ~ungraded
    keep[ungraded] = first_of_each(np.concatenate(shapes)[ungraded])
    return list(compress(features, keep))


def read_layer(
    path: StrPath, *, layer: str | None = None, dimension: int | None = None
) -> list[Feature]:
    """One vector file in lon/lat. `layer` or a `dimension` chooses among its layers."""
    return load_layer(path, layer=layer, dimension=dimension).features


def names_of(sources: Sequence[StrPath]) -> str:
    """What to call several sources in a message."""
    names = ", ".join(map(source_name, sources[:3]))
    return f"{names} and {len(sources) - 3} more" if len(sources) > 3 else names


def check_stream_output(output: Path | None, inputs: Iterable[StrPath | None] = ()) -> None:
    """Fail now, before any work, if `write_stream` could not write to `output`."""
    if output is None:
        return
    endings = (*JSON_ENDINGS, *SEQUENCE_ENDINGS, *TABLE_DRIVERS)
    check_output(output, files_of(inputs))
    if output.suffix and output.suffix.lower() not in endings:
        raise OutputError(
            f"{output}: {output.suffix} is not a format that can be written; "
            "end it in .geojson, .geojsonl, .gpkg, .shp or .fgb"
        )


def write_stream(
    features: Iterable[Feature],
    output: Path | None,
    *,
    sequence: bool = False,
    style: Style = GRADE_STYLE,
) -> None:
    """Write to stdout, or atomically to a file in the format that its ending names.

    GeoJSON is written as the features come. A GeoPackage that has `style`'s field opens in it.
    """
    ending = output.suffix.lower() if output else ""
    if output and ending in TABLE_DRIVERS:
        from roaddmg.geo.table_writer import write_table

        write_table(list(features), output, TABLE_DRIVERS[ending], style)
        return
    if sequence := sequence or ending in SEQUENCE_ENDINGS:
        features = numbered(features)
    if output is None or output == Path("-"):
        dump_features(features, sys.stdout.buffer, sequence=sequence)
    else:
        with atomic_path(output) as draft, draft.open("wb") as file:
            dump_features(features, file, sequence=sequence)


def _parts(source: StrPath, partial: bool) -> Iterator[tuple[Part, Shapes]]:
    if not is_geojson(source):
        features, shapes = load_layer(source)
        yield Part(features, closed=True), shapes
        return
    try:
        parts = read_parts(source)
    except CutShortError as error:
        if not partial:
            raise
        log.warning("%s: is cut short; only its roads are used", source_name(source))
        parts = [Part([*error.roads(), unfinished_coverage()], closed=True)]
    for part in parts:
        yield part, placed(part, source_name(source)).shapes
