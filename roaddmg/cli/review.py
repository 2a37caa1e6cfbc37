import logging
import sys
from pathlib import Path
from typing import Any

import click

from roaddmg.cli import options

_IMAGE_OPTIONS = ("--image", "--before")
_IMAGE_ENDINGS = (".tif", ".tiff", ".jp2", ".vrt", ".jpg", ".jpeg", ".png")


class _TakesImageLists(click.Command):
    """Lets `--image after-*.tif` work, which the shell turns into one option and many names."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for arg in args:
            follows_image = len(spelled) > 1 and spelled[-2] in _IMAGE_OPTIONS
            if follows_image and arg.lower().endswith(_IMAGE_ENDINGS) and not arg.startswith("-"):
                spelled.append(spelled[-2])
            spelled.append(arg)
        return super().parse_args(ctx, spelled)


@click.command("review", cls=_TakesImageLists)
@options.sources
@click.option("-o", "--output", type=options.FILE, help="Write the page here instead of stdout.")
@click.option(
    "--image", "after", multiple=True, metavar="IMAGE...", help="Imagery from after the event."
)
@click.option("--before", multiple=True, metavar="IMAGE...", help="Imagery from before it.")
@options.bands
@options.crs
@click.option("--title", help="The page's heading.")
@click.option("--credit", "credits", multiple=True, help="A line of credit, such as the imagery's.")
@click.option(
    "--max-size",
    "max_mb",
    type=click.FloatRange(0.1, 400),
    default=20,
    metavar="MB",
    help="Pictures are reduced to keep the page within this.",
)
@options.partial
@options.verbosity
def command(
    sources: tuple[str, ...],
    output: Path | None,
    after: tuple[str, ...],
    before: tuple[str, ...],
    **settings: Any,
) -> None:
    """Make one offline web page to check and correct roads, samples or frames.

    The page shows a map and a queue of what was flagged. One key confirms, regrades or rejects
    each entry, and Save writes the corrected stream. Roads that are not yet graded are graded as
    vectorize would.

    \b
    Examples:
      roaddmg predict after.tif --roads r.shp | roaddmg clean | \\
        roaddmg review --image after.tif --before before.tif -o map.html
      roaddmg review painted/ -o screening.html
      roaddmg patches drive.mp4 --track drive.gpx | roaddmg review -o drive.html
    """
    if before and not after:
        raise click.UsageError("--before needs --image.")
    output = None if output == Path("-") else output
    if output is None and sys.stdout.isatty():
        raise click.UsageError("Name the page with -o, such as -o map.html.")
    from roaddmg.review.page import write_review

    queued = write_review(sources, output, after=after, before=before, **settings)
    counts = ", ".join(f"{noun} to review: {count:,}" for noun, count in queued.items())
    logging.getLogger(__name__).info("%s; open %s in a browser", counts, output or "it")
