import logging
from pathlib import Path
from typing import Any

import click

from roaddmg.cli import access_options, options


def _position_or_file(text: str) -> tuple[float, float] | Path:
    is_file = Path(text).exists() or any(map(str.isalpha, text))
    return Path(text) if is_file else access_options.position(text)


@click.command("access")
@options.sources
@click.option(
    "--from",
    "starts",
    type=_position_or_file,
    multiple=True,
    metavar="LON,LAT|FILE",
    help="A depot or hospital, or a vector or CSV file of them. Repeatable. "
    "By default, where main roads enter the analysed area.",
)
@click.option(
    "--places",
    "place_files",
    type=options.FILE,
    multiple=True,
    help="Villages, shelters or buildings to assess too: a vector or CSV file. Repeatable.",
)
@access_options.block
@click.option(
    "--rank-by",
    type=click.Choice(["road", "places"]),
    default="road",
    help="What clearing should reconnect first: metres of road, or places.",
)
@click.option(
    "--ranking", type=options.FILE, help="Also write the pieces of road to clear here, in order."
)
@click.option(
    "--snap",
    "snap_m",
    type=click.FloatRange(0, 100_000, min_open=True),
    default=250,
    metavar="METRES",
    help="How far from a road a depot or place may lie.",
)
@click.option(
    "--area", type=options.FILE, help="The polygon to which the roads were clipped, if they were."
)
@click.option(
    "--margin",
    "margin_m",
    type=click.FloatRange(0, min_open=True),
    default=2000,
    metavar="METRES",
    help="How far round the imagery the roads were loaded; beyond it they may lead anywhere.",
)
@access_options.streams
def command(
    sources: tuple[str, ...],
    starts: tuple[tuple[float, float] | Path, ...],
    place_files: tuple[Path, ...],
    ranking: Path | None,
    area: Path | None,
    partial: bool,
    output: Path | None,
    sequence: bool,
    **settings: Any,
) -> None:
    """Find what is cut off, and what to clear first.

    Each road and place gets a reach (open, unknown, cut off, unconnected or blocked) and a detour_m
    against the route before the damage. Blocked roads are ranked by what clearing them would
    reconnect per metre cleared: see clear_rank, and the table on stderr.

    \b
    Examples:
      roaddmg access roads.gpkg --from 36.6318,37.0264 -o reach.gpkg
      roaddmg access cems.zip --from depots.csv --places villages.shp --rank-by places
    """
    if settings["rank_by"] == "places" and not place_files:
        raise click.UsageError("--rank-by places needs --places.")
    if place_files and output and output.suffix.lower() == ".shp":
        raise click.UsageError("A Shapefile cannot hold roads and places; write a .gpkg.")
    if ranking and ranking.resolve() == (output or Path("-")).resolve():
        raise click.UsageError("--ranking needs a file of its own.")
    from roaddmg.assess.access.reach import assess_access
    from roaddmg.assess.access.report import REACH_STYLE, format_access
    from roaddmg.assess.access.rim import read_outlines
    from roaddmg.geo.places import place_at, read_places
    from roaddmg.geo.vectors import check_stream_output, read_stream, write_stream

    depot_files = [start for start in starts if isinstance(start, Path)]
    for path in (output, ranking):
        check_stream_output(path, [*sources, *depot_files, *place_files, area])
    depots = [place_at(*start) for start in starts if not isinstance(start, Path)]
    depots += [depot for file in depot_files for depot in read_places(file)]
    places = [place for file in place_files for place in read_places(file)]
    features = read_stream(sources, partial=partial)
    outlines = read_outlines(sources, area)
    access = assess_access(features, depots=depots, places=places, outlines=outlines, **settings)
    if ranking:
        write_stream(access.ranking, ranking, sequence=sequence)
    write_stream([*access.roads, *access.places], output, sequence=sequence, style=REACH_STYLE)
    logging.getLogger(__name__).info("%s", format_access(access))
