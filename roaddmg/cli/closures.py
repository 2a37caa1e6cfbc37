import json
import logging
from pathlib import Path

import click

from roaddmg.cli import access_options, options


@click.command("closures")
@options.sources
@click.option(
    "--for",
    "router",
    type=click.Choice(["valhalla", "openrouteservice", "graphhopper"], case_sensitive=False),
    help="Write this router's JSON request instead of GeoJSON.",
)
@click.option(
    "--stop",
    "stops",
    type=access_options.position,
    multiple=True,
    metavar="LON,LAT",
    help="With --for: the route's start, any points between, and its end. Repeatable.",
)
@access_options.block
@click.option(
    "--width",
    "width_m",
    type=click.FloatRange(1, 100),
    default=6,
    metavar="METRES",
    help="Of the polygons. Widen them if the router's roads lie off yours.",
)
@access_options.streams
def command(
    sources: tuple[str, ...],
    router: str | None,
    stops: tuple[tuple[float, float], ...],
    block: set[str],
    width_m: float,
    partial: bool,
    output: Path | None,
    sequence: bool,
) -> None:
    """Write the areas that a router should avoid.

    Each is a narrow polygon along a blocked road that stops short of the cross streets. None is
    ever left out: if there are more than a router takes by default, a warning says what to change.

    \b
    Examples:
      roaddmg closures roads.gpkg > avoid.geojson
      roaddmg closures roads.gpkg --for valhalla --stop 36.62,37.01 --stop 36.64,37.03 | \\
        curl --json @- localhost:8002/route
    """
    if stops and (not router or len(stops) < 2):
        raise click.UsageError("Give --stop at least twice, and with --for.")
    from roaddmg.assess.access.closures import close_roads
    from roaddmg.assess.access.routers import REQUESTS
    from roaddmg.core.files import write_bytes
    from roaddmg.geo.vectors import check_stream_output, read_stream, write_stream

    if router and (sequence or (output and output.suffix.lower() not in ("", ".json"))):
        raise click.UsageError("--for writes one JSON document; end the output in .json.")
    check_stream_output(output, sources)
    closures = close_roads(read_stream(sources, partial=partial), block=block, width_m=width_m)
    logging.getLogger(__name__).info("closures: %s", f"{len(closures):,}")
    if router is None:
        write_stream(closures, output, sequence=sequence)
        return
    request = json.dumps(REQUESTS[router](closures, stops), separators=(",", ":"))
    if output is None or output == Path("-"):
        click.echo(request)
    else:
        write_bytes(output, f"{request}\n".encode())
