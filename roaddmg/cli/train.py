import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from roaddmg.cli import options
from roaddmg.core.errors import require
from roaddmg.nets.registry import ARCHITECTURES
from roaddmg.training.recipe import PRESETS

_COUNT = click.IntRange(1)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


@click.command("train")
@options.sources
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option("--arch", type=click.Choice(list(ARCHITECTURES)), help="[default: compact]")
@options.assignments("--set", "settings", json.loads, "A setting of the architecture, as JSON.")
@click.option("--prior/--no-prior", default=None, help="Feed it the road centre line too.")
@click.option("--pretrained/--no-pretrained", default=True, help="Start from ImageNet weights.")
@click.option("--init", metavar="MODEL", help="Fine-tune this model; `roads` is the shipped one.")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="The recipe that the options below change.  [default: default; with --init, adapt]",
)
@click.option("--steps", type=_COUNT, help="Batches to train on.")
@click.option("--epochs", type=_COUNT, help="Passes over the tiles, instead of --steps.")
@click.option("--batch-size", type=_COUNT, help="Crops per step, over all processes.")
@click.option("--crop", type=click.IntRange(32), help="The side of a crop, in pixels.")
@click.option("--rate", type=click.FloatRange(0, min_open=True), help="The highest learning rate.")
@click.option("--weights", type=_numbers, metavar="A,B,…", help="Each source's share of the crops.")
@click.option(
    "--distil",
    metavar="SOURCE",
    multiple=True,
    help="On this source, also learn the teacher's features. Repeatable.",
)
@click.option("--teacher", default="facebook/dinov2-small", help="A checkpoint's name or folder.")
@options.seed
@options.device
@options.verbosity
def command(
    sources: tuple[str, ...],
    output: Path,
    preset: str | None,
    steps: int | None,
    epochs: int | None,
    batch_size: int | None,
    crop: int | None,
    rate: float | None,
    **choices: Any,
) -> None:
    """Train a road model on tiles.

    Each source, a folder or a stream of samples, is one set of tiles. A log and curves are
    written beside the model. An interrupted run resumes when the same command is given again.

    \b
    Examples:
      roaddmg train real/ painted/ --weights 3,1 -o my.safetensors
      roaddmg train corrections/ --init roads -o adapted.safetensors
      torchrun --nproc-per-node 4 -m roaddmg train tiles/ --arch vrd-u2net -o m.safetensors
    """
    if steps and epochs:
        raise click.UsageError("Give --steps or --epochs, not both.")
    require("train", "torch", "matplotlib")
    if choices["distil"]:
        require("train", "transformers")
    from roaddmg.core.samples import read_samples
    from roaddmg.core.stream import source_name
    from roaddmg.training.train import train

    recipe = PRESETS[preset or ("adapt" if choices["init"] else "default")]
    if steps or epochs:
        recipe = replace(recipe, steps=steps, epochs=epochs)
    recipe = replace(
        recipe,
        batch_size=batch_size or recipe.batch_size,
        crop=crop or recipe.crop,
        rate=rate or recipe.rate,
    )
    sets = {source_name(source): read_samples([source]) for source in sources}
    train(sets, output, recipe=recipe, **choices)
