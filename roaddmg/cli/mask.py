import sys
from pathlib import Path

import click

from roaddmg.cli import options
from roaddmg.core.jobs import Shard


def _ordered(
    _ctx: click.Context, _param: click.Parameter, ends: tuple[float, float]
) -> tuple[float, float]:
    return min(ends), max(ends)


@click.command("mask")
@options.sources
@options.output_folder
@click.option("--roads", type=click.Path(), help="Road lines for georeferenced images.")
@click.option(
    "--resolution",
    type=click.FloatRange(0.05, 2),
    default=0.5,
    help="Metres per pixel: what pairs have, and what georeferenced images are resampled to.",
)
@click.option("--variants", type=click.IntRange(1, 1000), default=3, help="Masks for each image.")
@click.option(
    "--undamaged", type=click.FloatRange(0, 1), default=0.1, help="The share of masks left empty."
)
@click.option(
    "--ellipses",
    type=click.IntRange(1, 1000),
    nargs=2,
    default=(1, 3),
    callback=_ordered,
    metavar="MIN MAX",
    help="How many places are damaged in one mask.",
)
@click.option(
    "--axes",
    type=click.FloatRange(1, 2000),
    nargs=2,
    default=(25.0, 150.0),
    callback=_ordered,
    metavar="MIN MAX",
    help="Their length and width in metres.",
)
@click.option(
    "--spill",
    type=click.FloatRange(0, 500),
    default=15.0,
    help="Metres that damage may reach off the road; 0 gives the paper's masks.",
)
@options.bands
@options.crs
@click.option("--layer", help="The layer of --roads, where it has several.")
@options.seed
@options.shard
@options.sequence
@options.verbosity
def command(
    sources: tuple[str, ...],
    output: Path,
    roads: str | None,
    resolution: float,
    variants: int,
    undamaged: float,
    ellipses: tuple[int, int],
    axes: tuple[float, float],
    spill: float,
    bands: tuple[int, ...] | None,
    crs: str | None,
    layer: str | None,
    seed: int,
    shard: Shard,
    sequence: bool,
) -> None:
    """Choose where on intact roads to paint damage.

    SOURCES are pairs such as 104_sat.jpg and 104_mask.png, folders of them, or samples with a
    road plane; with --roads, georeferenced images. Writes samples for inpaint.

    \b
    Examples:
      roaddmg mask deepglobe/ -o masks | roaddmg inpaint -o painted
      roaddmg mask before.tif --roads region.osm.pbf --variants 8 -o masks > masks.geojson
    """
    from roaddmg.core.stream import dump_features
    from roaddmg.synthesis.mask import MaskSettings, make_masks
    from roaddmg.synthesis.masks import MaskShape

    settings = MaskSettings(MaskShape(ellipses, axes, spill), variants, undamaged, resolution, seed)
    samples = make_masks(
        sources, output, settings, roads=roads, bands=bands, crs=crs, layer=layer, shard=shard
    )
    dump_features(samples, sys.stdout.buffer, sequence=sequence)
