"""The options with which `clean`, `vectorize` and `score` read another tool's result."""

import math
from typing import Any

import click

from roaddmg.cli.options import partial, together


class Amount(click.FloatRange):
    """A range that also refuses NaN, which no comparison catches."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no amount", param, ctx)


# Their values are the fields of `assess.findings.Supplements`.
supplements = together(
    click.option(
        "--roads",
        type=click.Path(),
        metavar="FILE",
        help="Road lines to grade, in place of any in the input.",
    ),
    click.option("--layer", help="The layer of --roads, if it has several."),
    click.option(
        "--margin",
        type=Amount(0, 1e6),
        default=2000,
        metavar="METRES",
        help="Keep --roads this far beyond what was seen, as Not Analysed.",
    ),
    click.option(
        "--coverage",
        type=click.Path(),
        metavar="FILE",
        help="The ground that another tool analysed: polygons, or the image that it looked at.",
    ),
    click.option(
        "--threshold",
        type=Amount(0, min_open=True),
        metavar="VALUE",
        help="In a raster, damage is this value or more.  [default: half of 1 or of 255]",
    ),
    click.option(
        "--class", "label", type=int, metavar="VALUE", help="In a raster, damage is this value."
    ),
    partial,
)
