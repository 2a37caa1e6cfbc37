"""roaddmg predict"""

import math
import select
import sys
from contextlib import suppress
from pathlib import Path

import click

from roaddmg.cli import options
from roaddmg.core.jobs import Shard

_MAX_SHIFT_M = 1000


def _shift(text: str) -> tuple[float, float]:
    with suppress(ValueError):
        east, north = map(float, text.split(","))
        if math.hypot(east, north) <= _MAX_SHIFT_M:
            return east + 0.0, north + 0.0
    raise ValueError(f"{text} is not two lengths within {_MAX_SHIFT_M} m, such as 3,-2")


def _stop_if_nobody_reads() -> None:
    """Behind `| head`, end now and not after the last block."""
    sys.stdout.buffer.flush()
    if hasattr(select, "poll") and sys.stdout is sys.__stdout__:
        watch = select.poll()
        watch.register(1, select.POLLERR)
        if watch.poll(0):
            raise BrokenPipeError


@click.command("predict")
@click.argument("images", nargs=-1, required=True, type=click.Path())
@click.option(
    "--roads",
    required=True,
    type=click.Path(),
    metavar="FILE",
    help="Road lines: Shapefile, GeoPackage, GeoJSON, FlatGeobuf, KML, .osm or .osm.pbf.",
)
@click.option("--layer", help="The layer of --roads, if it has several.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 1e6),
    default=2000,
    metavar="METRES",
    help="Keep roads this far beyond the images, as Not Analysed.",
)
@click.option("--model", default="roads", metavar="FILE", help="A model from roaddmg train.")
@click.option(
    "--before",
    multiple=True,
    type=click.Path(),
    metavar="IMAGE",
    help="An earlier image: what looked like debris then is not damage. May be repeated.",
)
@click.option(
    "--fill", is_flag=True, help="All images are from after the event; later ones fill gaps."
)
@options.bands
@options.crs
@click.option(
    "--shift",
    type=_shift,
    metavar="E,N",
    help="Metres east and north that put the lines on the imagery.  [default: estimated]",
)
@click.option("--raster", type=options.FILE, help="Also write the probability of debris as a COG.")
@options.shard
@click.option("--scheduler", metavar="ADDRESS", help="Run the blocks on this Dask cluster.")
@click.option(
    "--work-dir", type=options.FOLDER, help="Keep finished blocks here, for a rerun to reuse."
)
@options.device
@options.output
@options.sequence
@options.verbosity
def command(
    images: tuple[str, ...],
    roads: str,
    layer: str | None,
    margin: float,
    model: str,
    before: tuple[str, ...],
    fill: bool,
    bands: tuple[int, ...] | None,
    crs: str | None,
    shift: tuple[float, float] | None,
    raster: Path | None,
    shard: Shard,
    scheduler: str | None,
    work_dir: Path | None,
    device: str,
    output: Path | None,
    sequence: bool,
) -> None:
    """Find debris on and near roads in satellite or drone images.

    IMAGES are georeferenced files or addresses that GDAL reads, in any CRS, at 5 cm to about
    1.5 m per pixel. Where they overlap, the first named wins. Writes the roads, the patches of
    debris, and last the coverage: the ground that was really seen.

    \b
    Examples:
      roaddmg predict img.tif --roads r.shp | roaddmg clean | roaddmg vectorize -o roads.gpkg
      roaddmg predict after-*.tif --roads region.osm.pbf --raster debris.tif -o found.geojson
      roaddmg predict after.tif --before before.tif --roads r.shp > found.geojson
      roaddmg predict tiles/*.tif --roads r.gpkg --shard 0/8 --work-dir work -o 0.geojson
    """
    from roaddmg.geo.vectors import check_stream_output, write_stream
    from roaddmg.inference.predict import predict

    if raster and output and raster.resolve() == output.resolve():
        raise click.UsageError("--raster and --output name the same file.")
    check_stream_output(output, [*images, *before, roads, model])
    features = predict(
        images,
        roads,
        layer=layer,
        margin_m=margin,
        model=model,
        before=before,
        fill=fill,
        bands=bands,
        crs=crs,
        shift_m=shift,
        raster=raster,
        shard=shard,
        scheduler=scheduler,
        work_dir=work_dir,
        device=device,
        after_block=None if output else _stop_if_nobody_reads,
    )
    write_stream(features, output, sequence=sequence)
