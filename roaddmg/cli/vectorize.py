"""roaddmg vectorize"""

from pathlib import Path
from typing import Any, Literal

import click

from roaddmg.cli import options
from roaddmg.cli.supplements import supplements


@click.command("vectorize")
@options.sources
@click.option(
    "--unit",
    type=click.Choice(["stretch", "feature"]),
    default="stretch",
    help="Grade stretches of up to 200 m, or flag each whole road that a patch touches.",
)
@supplements
@options.output
@options.sequence
@options.verbosity
def command(
    sources: tuple[str, ...],
    unit: Literal["stretch", "feature"],
    output: Path | None,
    sequence: bool,
    **given: Any,
) -> None:
    """Grade roads: Destroyed, Damaged, Possibly damaged, No visible damage or Not Analysed.

    SOURCES are streams from `roaddmg clean` or `roaddmg predict`; stdin by default. With --roads
    they may also be frames from `roaddmg patches`, another tool's damage raster, or its polygons
    along with --coverage. Writes graded roads only; a GeoPackage opens styled in QGIS.

    \b
    Examples:
      roaddmg predict img.tif --roads r.shp | roaddmg clean | roaddmg vectorize -o roads.gpkg
      roaddmg vectorize damage.tif --roads region.osm.pbf -o roads.shp
      roaddmg vectorize rubble.geojson --roads r.shp --coverage after.tif > roads.geojson
      roaddmg patches drive.mp4 --track drive.gpx | roaddmg vectorize --roads r.shp -o driven.gpkg
    """
    from roaddmg.assess.findings import Supplements, read_findings
    from roaddmg.assess.vectorizing import vectorize
    from roaddmg.geo.vectors import check_stream_output, write_stream

    check_stream_output(output, [*sources, given["roads"], given["coverage"]])
    features = read_findings(sources, Supplements(**given))
    write_stream(vectorize(features, unit=unit), output, sequence=sequence)
