import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from roaddmg.cli import options
from roaddmg.core.jobs import Shard
from roaddmg.synthesis.prompts import PROMPTS, DiffusionSettings

_PAPER = DiffusionSettings()


@click.command("inpaint")
@options.sources
@options.output_folder
@click.option(
    "--engine",
    type=click.Choice(["paste", "diffusion"]),
    show_default="paste; diffusion with --model",
    help="Paste debris, which needs no weights or GPU, or generate it as the paper does.",
)
@click.option(
    "--textures",
    type=click.Path(),
    multiple=True,
    help="paste: real debris, as images (NAME_mask.png marks a part; NAME-64px is a sheet of "
    "chips), a folder of them, or samples. Repeat to mix evenly. Without it, debris is procedural.",
)
@click.option("--model", default=_PAPER.model, help="diffusion: a checkpoint's name or folder.")
@click.option(
    "--prompt",
    "prompts",
    multiple=True,
    default=_PAPER.prompts,
    help=f"diffusion: your own words, or one of {', '.join(PROMPTS)}. Repeat to mix evenly.",
)
@click.option(
    "--negative-prompt",
    default=_PAPER.negative_prompt,
    show_default=False,
    help="diffusion: what not to paint, in place of an intact, clean road.",
)
@click.option("--steps", type=click.IntRange(1, 1000), default=_PAPER.steps, help="diffusion.")
@click.option("--guidance", type=click.FloatRange(0), default=_PAPER.guidance, help="diffusion.")
@click.option(
    "--strength",
    type=click.FloatRange(0, 1, min_open=True),
    default=_PAPER.strength,
    help="diffusion: how much of the original is noised away.",
)
@click.option(
    "--t5/--no-t5", default=_PAPER.t5, help="diffusion: load SD3's largest text encoder, T5."
)
@click.option("--batch-size", type=click.IntRange(1), default=1, help="diffusion: images at once.")
@click.option("--half/--no-half", default=True, help="diffusion: half precision, on a GPU.")
@click.option(
    "--offload", is_flag=True, help="diffusion: keep on the GPU only the part that is running."
)
@options.device
@options.seed
@options.shard
@options.sequence
@options.verbosity
def command(
    sources: tuple[str, ...],
    output: Path,
    engine: str | None,
    textures: tuple[str, ...],
    seed: int,
    shard: Shard,
    sequence: bool,
    device: str,
    **diffusion: Any,
) -> None:
    """Paint damage into the masks of samples, and screen the result.

    Pixels outside a mask stay as they were. A sample that is too blurred, has a seam or was not
    painted gets a reason in `rejected`, and tile leaves it out. Run it again to resume.

    \b
    Examples:
      roaddmg mask deepglobe/ -o masks | roaddmg inpaint --textures rubble/ -o painted
      roaddmg inpaint masks --engine diffusion --prompt landslide --shard 0/8 -o painted
    """
    from roaddmg.core.samples import read_samples
    from roaddmg.core.stream import dump_features
    from roaddmg.synthesis.inpaint import inpaint
    from roaddmg.synthesis.painter import Painter
    from roaddmg.synthesis.paste import PastePainter

    source_of = click.get_current_context().get_parameter_source
    given = [name for name in diffusion if source_of(name) is not ParameterSource.DEFAULT]
    painter: Painter
    if engine == "diffusion" or (engine is None and "model" in given):
        from roaddmg.synthesis.diffusion import DiffusionPainter

        if textures:
            raise click.UsageError("--textures is for --engine paste.")
        running = {name: diffusion.pop(name) for name in ("batch_size", "half", "offload")}
        painter = DiffusionPainter(DiffusionSettings(**diffusion), device=device, **running)
    elif given:
        option = given[0].replace("_", "-").replace("prompts", "prompt")
        raise click.UsageError(f"--{option} is for --engine diffusion.")
    else:
        painter = PastePainter(textures)
    samples = inpaint(read_samples(sources), output, painter, seed=seed, shard=shard)
    dump_features(samples, sys.stdout.buffer, sequence=sequence)
