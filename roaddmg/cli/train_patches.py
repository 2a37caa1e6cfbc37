import json
from pathlib import Path
from typing import Any

import click

from roaddmg.cli import options
from roaddmg.core.errors import require


@click.command("train-patches")
@click.argument("sources", nargs=-1, required=True, type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@click.option(
    "--arch",
    type=click.Choice(["mlp38", "mobilenet"]),
    default="mlp38",
    help="The paper's perceptron, or the shipped default's network, distilled from a teacher.",
)
@click.option(
    "--unit",
    type=click.Choice(["auto", "photo", "patch"]),
    default="auto",
    help="What each file is. With auto, one of at most 128 px is a patch.",
)
@click.option(
    "--teacher",
    metavar="NAME|FOLDER",
    help="A DINOv2 model that finds where in a damage photo the damage is.  "
    "[default: none for mlp38, facebook/dinov2-small for mobilenet]",
)
@click.option("--epochs", type=click.IntRange(1), default=300, help="mlp38: at most, in each fit.")
@click.option(
    "--patches-per-photo", type=click.IntRange(1), default=32, help="mlp38: drawn from each photo."
)
@click.option(
    "--plots",
    type=options.FOLDER,
    help="mlp38: the folder for its figures.  [default: MODEL-plots, beside the model]",
)
@click.option("--steps", type=click.IntRange(1), default=1500, help="mobilenet: batches of 24.")
@click.option("--init", metavar="MODEL", help="mobilenet: start from this model, such as photos.")
@click.option(
    "--work-dir",
    type=options.FOLDER,
    help="Keep the teacher's features and checkpoints here, so that a rerun resumes.",
)
@click.option("--licence", default="", help="The terms of use to record in the model.")
@options.seed
@options.verbosity
def command(
    sources: tuple[Path, ...],
    output: Path,
    plots: Path | None,
    work_dir: Path | None,
    **recipe: Any,
) -> None:
    """Train a model for `patches`, and print its record as JSON.

    A source is a folder with damage/ and intact/ folders of patches or whole photos, a folder of
    photos with NAME_mask.png beside each, or a CSV file with the columns source and damaged.

    \b
    Examples:
      roaddmg train-patches labelled/ --arch mlp38 -o mlp.safetensors
      roaddmg train-patches labelled/ --arch mobilenet --init photos --steps 300 -o my.safetensors
    """
    if recipe["arch"] == "mlp38" and recipe["init"]:
        raise click.UsageError("--init needs --arch mobilenet.")
    if recipe["arch"] == "mobilenet" and plots:
        raise click.UsageError("--plots needs --arch mlp38; measure others with patches | score.")
    require("train", "torch", "imblearn", "matplotlib", "onnx")
    from roaddmg.training.photos.train import PatchRecipe, train_patches

    if recipe["arch"] == "mlp38":
        plots = plots or output.with_name(f"{output.stem}-plots")
    record = train_patches(sources, output, PatchRecipe(**recipe), plots=plots, work_dir=work_dir)
    click.echo(json.dumps(record, indent=2))
