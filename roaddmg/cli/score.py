"""roaddmg score"""

import json
from pathlib import Path
from typing import Any, Literal

import click

from roaddmg.cli import options
from roaddmg.cli.supplements import supplements


@click.command("score")
@options.sources
@click.option(
    "--gt",
    type=options.FILE,
    help="The reference: a Copernicus EMS zip, folder or layer, or your own graded lines.",
)
@click.option("--gt-layer", help="The layer of --gt, if it has several.")
@click.option("--field", help="The field of --gt that holds its grades.")
@click.option(
    "--positive",
    multiple=True,
    metavar="VALUE",
    help="A value of --field that means damaged. Repeat it, or separate values by commas.",
)
@click.option(
    "--possibly",
    type=click.Choice(["ignore", "damaged", "intact"]),
    default="ignore",
    help="Leave out the reference's Possibly damaged, or count that grade so on both sides.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option("--errors", type=options.FILE, help="Write hits, misses and false alarms as a layer.")
@click.option("--plot", type=options.FILE, help="Draw them, and the precision-recall curve.")
@supplements
@click.option("--model", metavar="FILE", help="In place of --gt: run this model on samples.")
@click.option(
    "--split",
    type=click.Choice(["test", "val", "train", "all"]),
    default="test",
    help="The samples that --model is run on.",
)
@options.device
@options.verbosity
def command(
    sources: tuple[str, ...],
    gt: Path | None,
    gt_layer: str | None,
    field: str | None,
    positive: tuple[str, ...],
    possibly: Literal["ignore", "damaged", "intact"],
    as_json: bool,
    errors: Path | None,
    plot: Path | None,
    model: str | None,
    split: str,
    device: str,
    **given: Any,
) -> None:
    """Score a result against a reference.

    SOURCES are graded roads, or whatever `roaddmg vectorize` can grade; stdin by default. Each
    metre of reference road that both sides analysed is matched to the predicted road within 5 m.

    Frames from `roaddmg patches` are scored against labelled folders or a CSV, and label rasters
    or samples against their like, pixel by pixel.

    \b
    Examples:
      roaddmg predict img.tif --roads r.shp | roaddmg clean | roaddmg score --gt cems.shp
      roaddmg score roads.gpkg --gt EMSR648_AOI10_GRA.zip --errors errors.gpkg --plot score.png
      roaddmg score roads.gpkg --gt survey.gpkg --field status --positive blocked --json
      roaddmg patches photos/ | roaddmg score --gt photos/
      roaddmg score tiles/ --model my.safetensors --json
    """
    from roaddmg.assess.evaluation import evaluate, evaluate_model
    from roaddmg.assess.findings import Supplements

    if model and not (gt or errors or plot):
        report = evaluate_model(sources, model, split=split, device=device)
    elif gt and not model:
        report = evaluate(
            sources,
            gt,
            Supplements(**given),
            layer=gt_layer or (None if given["roads"] else given["layer"]),
            field=field,
            positive=positive,
            possibly=possibly,
            errors=errors,
            plot=plot,
        )
    else:
        raise click.UsageError("Give --gt, or for samples --model without --errors and --plot.")
    click.echo(json.dumps(report.scores, indent=2) if as_json else report.table)
