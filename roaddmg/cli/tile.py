import sys
from pathlib import Path
from typing import Any

import click

from roaddmg.cli import options

_METRES = click.FloatRange(0)


@click.command("tile")
@options.sources
@options.output_folder
@click.option("--size", type=click.IntRange(32), default=512, help="A tile's side, in pixels.")
@click.option(
    "--resolution",
    "resolution_m",
    type=click.FloatRange(0.05, 5),
    default=0.5,
    help="Metres per pixel of the tiles.",
)
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test"]),
    help="Put all tiles here.  [default: 7:2:1 by source, or for scenes by ground]",
)
@click.option("--verdicts", type=options.FILE, help="Samples: a person's accept and reject list.")
@click.option(
    "--damage", type=options.FILE, help="Scenes: polygons, points, or roads saved by review."
)
@click.option("--intact", is_flag=True, help="Scenes: there is no damage on them.")
@click.option("--field", help="The field of --damage that holds the grade.")
@click.option("--positive", multiple=True, help="Values of --field that mean debris. Repeatable.")
@click.option("--roads", type=options.FILE, help="Scenes: road lines, for the road label.")
@click.option("--hidden", type=options.FILE, help="Scenes: cloud or canopy that hides the ground.")
@click.option("--ignore", type=options.FILE, multiple=True, help="Areas to leave unlabelled.")
@click.option("--area", type=options.FILE, help="Label only the ground in these polygons.")
@click.option("--near", type=options.FILE, help="Cut one tile around each of these features.")
@click.option(
    "--radius", "radius_m", type=_METRES, default=6, help="Metres of debris round a point."
)
@click.option(
    "--fringe", "fringe_m", type=_METRES, default=6, help="Metres round damage left unlabelled."
)
@click.option("--model", default="roads", help="Places the debris on reviewed stretches.")
@options.bands
@options.crs
@options.seed
@options.shard
@options.sequence
@options.verbosity
def command(sources: tuple[str, ...], output: Path, sequence: bool, **given: Any) -> None:
    """Cut samples, or real scenes with their labels, into training tiles.

    Sources are sample folders and streams, or else georeferenced images.

    \b
    Examples:
      roaddmg mask deepglobe/ -o masks | roaddmg inpaint -o painted | roaddmg tile -o tiles
      roaddmg tile after.tif --roads r.shp --damage destroyed.geojson -o tiles
      roaddmg tile after.tif --damage points.shp --field damage_gra --positive Destroyed -o tiles
      roaddmg tile after.tif --damage corrected.geojson -o corrections
    """
    from roaddmg.core.sample_folder import holds_samples
    from roaddmg.core.stream import dump_features

    def take(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    if bool(given["field"]) != bool(given["positive"]):
        raise click.UsageError("--field and --positive go together.")
    if given["damage"] and given["intact"]:
        raise click.UsageError("Give --damage or --intact, not both.")
    cutting = take("size", "resolution_m", "split", "shard")
    labelling = take("damage", "intact", "field", "roads", "hidden", "ignore", "area")
    if all(holds_samples(source) or Path(source).is_dir() for source in sources):
        if any(labelling.values()) or given["near"]:
            raise click.UsageError("Labels go with images; samples bring their own.")
        from roaddmg.core.samples import read_samples
        from roaddmg.synthesis.screening import apply_verdicts
        from roaddmg.training.sample_tiles import tile_samples

        samples = read_samples(sources)
        if given["verdicts"]:
            samples = apply_verdicts(samples, given["verdicts"])
        tiles = tile_samples(samples, output, **cutting)
    else:
        from roaddmg.geo.imagery import describe_image
        from roaddmg.geo.vectors import read_layer
        from roaddmg.training.scene_files import read_scene_labels
        from roaddmg.training.scene_tiles import tile_scenes

        images = [describe_image(source, **take("bands", "crs")) for source in sources]
        positive = [value for values in given["positive"] for value in values.split(",")]
        labelling |= take("radius_m", "fringe_m")
        labels = read_scene_labels(images, positive=positive, **labelling)
        near = read_layer(given["near"]) if given["near"] else None
        tiles = tile_scenes(images, labels, output, near=near, **cutting, **take("model", "seed"))
    dump_features(tiles, sys.stdout.buffer, sequence=sequence)
