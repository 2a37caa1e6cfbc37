import logging
import os
from pathlib import Path
from typing import Any

import click

from roaddmg.cli import options
from roaddmg.core.errors import InputError
from roaddmg.ground.clock import parse_offset, parse_time


@click.command("patches")
@options.sources
@click.option("--model", default="photos", help="A model file, or a shipped one: photos or mlp38.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="The confidence that means damage.  [default: the model's]",
)
@click.option(
    "--fps",
    type=click.FloatRange(0, 1000, min_open=True),
    default=2,
    help="Frames to score per second of video.",
)
@click.option("--keyframes", is_flag=True, help="Score keyframes only: far less to decode.")
@click.option(
    "--smooth",
    "smooth_s",
    type=click.FloatRange(0, 60),
    default=1.5,
    metavar="SECONDS",
    help="Judge a video's frame by the median over this long; 0 for none.",
)
@click.option(
    "--track",
    "tracks",
    type=options.FILE,
    multiple=True,
    help="A GPX, NMEA or CSV log that gives positions by time. May be repeated.",
)
@click.option(
    "--start",
    type=parse_time,
    metavar="TIME",
    help="When a single clip began, such as 2023-02-07T09:30:00+03:00.  [default: as recorded]",
)
@click.option(
    "--time-offset",
    type=parse_offset,
    default="0",
    metavar="SECONDS|HH:MM",
    help="Added to the camera's clock to give UTC: -03:00 for a camera set to UTC+3.",
)
@click.option("--overlay", type=options.FOLDER, help="Write red heat maps to this folder.")
@click.option("--features", type=options.FILE, help="Write each patch's 38 features to this CSV.")
@options.output
@options.sequence
@options.verbosity
def command(sources: tuple[str, ...], output: Path | None, sequence: bool, **settings: Any) -> None:
    """Find damage in street photos, folders of them, and videos.

    Writes a frame for each photo and each sampled moment of a video, placed by EXIF GPS or by
    --track. A file that can't be read is named, the others are scored, and the exit code is 1.
    Without SOURCES, or for -, their names are read from stdin, one to a line.

    \b
    Examples:
      roaddmg patches photo.jpg --overlay out/
      roaddmg patches drive.mp4 --track drive.gpx > frames.geojson
      find DCIM/ -name '*.JPG' -mtime -1 | roaddmg patches -o today.gpkg
      roaddmg patches clips/ --track day.nmea | roaddmg vectorize --roads r.shp -o roads.gpkg
    """
    from roaddmg.core.files import check_output
    from roaddmg.geo.vectors import check_stream_output, write_stream
    from roaddmg.ground.frames import PatchSettings, score_pictures
    from roaddmg.ground.pictures import named_paths

    chosen, paths = PatchSettings(**settings), named_paths(sources)
    inputs = [*filter(os.path.isfile, paths), *chosen.tracks, chosen.model]
    check_stream_output(output, inputs)
    if chosen.features:
        check_output(chosen.features, inputs)
    failures: list[InputError] = []
    try:
        write_stream(score_pictures(paths, chosen, failures.append), output, sequence=sequence)
    except InputError as error:
        failures.append(error)
    for failure in failures[:-1]:
        logging.getLogger(__name__).error("%s", failure)
    if failures:
        raise failures[-1]
