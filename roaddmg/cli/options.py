"""Options that several commands share."""

import logging
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from roaddmg.core.jobs import Shard

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)

_log = logging.getLogger("roaddmg")


def is_verbose() -> bool:
    return _log.isEnabledFor(logging.DEBUG)


def verbosity(function: F) -> F:
    for names, level, text in (
        (("-q", "--quiet"), logging.ERROR, "Print errors only."),
        (("-v", "--verbose"), logging.DEBUG, "Print details, and tracebacks."),
    ):
        function = click.option(
            *names,
            is_flag=True,
            expose_value=False,
            callback=lambda _ctx, _param, given, to=level: _log.setLevel(to) if given else None,
            help=text,
        )(function)
    return function


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, listed by --help in this order."""
    return lambda function: reduce(lambda f, add: add(f), reversed(decorators), function)


def assignments(flag: str, name: str, parse: Callable[[str], Any], text: str) -> Callable[[F], F]:
    """A repeatable KEY=VALUE option, given to the command as a dict."""

    def pair(given: str) -> tuple[str, Any]:
        key, equals, value = given.partition("=")
        if not equals:
            raise ValueError(f"{given} is not KEY=VALUE")
        return key, parse(value)

    return click.option(
        flag,
        name,
        type=pair,
        metavar="KEY=VALUE",
        multiple=True,
        callback=lambda _ctx, _param, pairs: dict(pairs),
        help=f"{text} Repeatable.",
    )


def _band_numbers(text: str) -> tuple[int, ...]:
    if not all(band.strip().isdecimal() for band in text.split(",")):
        raise ValueError(f"{text!r} is not a list of band numbers, such as 3,2,1")
    return tuple(map(int, text.split(",")))


def _stdin_by_default(
    ctx: click.Context, _param: click.Parameter, sources: tuple[str, ...]
) -> tuple[str, ...]:
    if not sources and not ctx.resilient_parsing and sys.stdin.isatty():
        raise click.UsageError("Name an input, or pipe one in.")
    return sources or ("-",)


sources = click.argument("sources", nargs=-1, type=click.Path(), callback=_stdin_by_default)
output = click.option(
    "-o",
    "--output",
    type=FILE,
    help="Write here instead of stdout: .geojson, .geojsonl, .gpkg, .shp or .fgb.",
)
output_folder = click.option(
    "-o", "--output", type=FOLDER, required=True, help="The folder to fill."
)
sequence = click.option(
    "--sequence", is_flag=True, help="Write one feature per line, with no collection around them."
)
partial = click.option(
    "--partial", is_flag=True, help="Accept an unfinished run; what it lacks is Not Analysed."
)
seed = click.option(
    "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same result."
)
shard = click.option(
    "--shard",
    type=Shard.parse,
    default="0/1",
    metavar="I/N",
    help="Do only share I of N, counted from 0.",
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda", "mps"]),
    default="auto",
    help="Where the network runs.",
)
bands = click.option(
    "--bands",
    type=_band_numbers,
    metavar="R,G,B",
    help="The image's bands for true colour, from 1; or one band for grey.",
)
crs = click.option("--crs", help="The CRS of images that name none, such as EPSG:32637.")
