from pathlib import Path

import click

from roaddmg.cli import options
from roaddmg.core.errors import require


@click.command("export")
@click.argument("model")
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    required=True,
    help="A .safetensors model with its graph, or the plain .onnx graph.",
)
@click.option(
    "--int8",
    "samples",
    metavar="SAMPLES",
    multiple=True,
    help="Quantise the graph, with ranges measured on these tiles, or photos. Repeatable.",
)
@options.assignments("--threshold", "thresholds", float, "A threshold to store in the model.")
@click.option("--licence", help="The terms of the weights, to store in the model.")
@options.verbosity
def command(
    model: str,
    output: Path,
    samples: tuple[str, ...],
    thresholds: dict[str, float],
    licence: str | None,
) -> None:
    """Add the graph that runs a model on a CPU without torch.

    \b
    Examples:
      roaddmg export my.safetensors --int8 tiles/ -o fast.safetensors
      roaddmg export roads -o roads.onnx
    """
    require("train", "torch", "onnx")
    from roaddmg.training.export import export

    export(model, output, int8=samples or None, thresholds=thresholds, licence=licence)
