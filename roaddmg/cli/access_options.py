"""Options that `access` and `closures` share."""

import re

import click

from roaddmg.cli import options
from roaddmg.core.features import BLOCKING, GRADE_COLOURS

_NUMBER = r"\s*([+-]?\d+(?:\.\d*)?)\s*"


def position(text: str) -> tuple[float, float]:
    found = re.fullmatch(f"{_NUMBER},{_NUMBER}", text)
    if not found or abs(float(found[1])) > 180 or abs(float(found[2])) > 90:
        raise ValueError(f"{text!r} is not LON,LAT in degrees")
    return float(found[1]), float(found[2])


def _grades(text: str) -> list[str]:
    grades = []
    for word in re.sub("[-_]", " ", text).lower().split(","):
        matches = [grade for grade in GRADE_COLOURS if grade.lower().startswith(word.strip())]
        if len(matches) != 1:
            raise ValueError(f"{word.strip()!r} is not one of {', '.join(GRADE_COLOURS)}")
        grades += matches
    return grades


block = click.option(
    "--block",
    type=_grades,
    multiple=True,
    default=[",".join(BLOCKING)],
    metavar="GRADES",
    callback=lambda _ctx, _param, lists: {grade for grades in lists for grade in grades},
    help="The grades that close a road, with commas between. Repeatable.",
)
streams = options.together(options.partial, options.output, options.sequence, options.verbosity)
