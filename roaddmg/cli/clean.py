"""roaddmg clean"""

from pathlib import Path
from typing import Any

import click

from roaddmg.cli import options
from roaddmg.cli.supplements import Amount, supplements


@click.command("clean")
@options.sources
@click.option(
    "--open",
    "open_m",
    type=Amount(0, 100),
    default=1.5,
    metavar="METRES",
    help="Shrink patches by this much and grow them back, which removes thin parts.",
)
@click.option(
    "--min-area", type=Amount(0), default=25, metavar="M2", help="Drop patches smaller than this."
)
@supplements
@options.output
@options.sequence
@options.verbosity
def command(
    sources: tuple[str, ...],
    open_m: float,
    min_area: float,
    output: Path | None,
    sequence: bool,
    **given: Any,
) -> None:
    """Merge streams, and remove the speckle from their patches of damage.

    SOURCES are streams from `roaddmg predict`, such as the shards of one run; stdin by default.
    Patches are joined across shards before any is opened or dropped, and each road is kept once.
    A run that is cut short, or has a shard missing or repeated, is refused.

    \b
    Examples:
      roaddmg predict img.tif --roads r.shp | roaddmg clean > found.geojson
      roaddmg clean 0.geojson 1.geojson 2.geojson -o found.geojson
      roaddmg clean --min-area 100 found.geojson | roaddmg vectorize -o roads.gpkg
    """
    from roaddmg.assess.cleaning import clean
    from roaddmg.assess.findings import Supplements, read_findings
    from roaddmg.geo.vectors import check_stream_output, write_stream

    check_stream_output(output, [*sources, given["roads"], given["coverage"]])
    cleaned = clean(
        read_findings(sources, Supplements(**given), to_grade=False),
        open_m=open_m,
        min_area_m2=min_area,
    )
    write_stream(cleaned, output, sequence=sequence)
