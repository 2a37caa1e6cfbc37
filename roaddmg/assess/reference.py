"""The graded roads that a result is scored against."""

import logging
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import (
    BLOCKING,
    DAMAGED,
    NO_VISIBLE_DAMAGE,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
    Feature,
    is_graded,
)
from roaddmg.core.files import StrPath
from roaddmg.geo import cems
from roaddmg.geo.layers import load_layer
from roaddmg.geo.products import analysed_area, blocked_points
from roaddmg.geo.shapes import LINES, Flags, Shapes

log = logging.getLogger(__name__)


class Reference(NamedTuple):
    name: str
    lines: Shapes
    """One per feature, in lon/lat."""
    grades: Any
    railway: Flags
    """Railways and runways."""
    damaged_only: bool
    """Whether it leaves out the roads that it found undamaged."""
    area: Any
    """Where a `damaged_only` product looked, if it says."""
    blocked_points: Shapes


def read_reference(
    path: StrPath,
    *,
    layer: str | None = None,
    field: str | None = None,
    positive: Sequence[str] = (),
) -> Reference:
    """A CEMS product or layer, or any lines whose `field` holds grades or `positive` values."""
    name = str(path)
    features, shapes = load_layer(path, layer=layer, dimension=LINES)
    is_line = (shapely.get_dimensions(shapes) == LINES) & (shapely.length(shapes) > 0)
    roads = list(compress(features, is_line))
    if not roads:
        raise InputError(f"{name}: has no lines; the reference is a layer of graded roads")
    if field is None and not positive:
        grades = _product_grades(roads, name)
    else:
        grades = _own_grades(roads, field or "damage_gra", positive, name)
    railway = np.fromiter(map(cems.is_railway_or_runway, roads), bool, len(roads))
    listed = set(compress(grades, ~railway))
    damaged_only = NO_VISIBLE_DAMAGE not in listed and bool(listed & {*BLOCKING, POSSIBLY_DAMAGED})
    area = analysed_area(path) if damaged_only else None
    points = blocked_points(path)
    return Reference(name, shapes[is_line], np.array(grades), railway, damaged_only, area, points)


def _product_grades(roads: list[Feature], name: str) -> list[str]:
    cems.adopt_grades(roads, name)
    if not any(map(is_graded, roads)):
        raise InputError(
            f"{name}: has no grades, so it isn't a grading (a delineation product has none); use "
            "a grading (GRA) product, or name your own field with --field and --positive"
        )
    return [road["properties"].get("damage_gra") or NOT_ANALYSED for road in roads]


def _own_grades(roads: list[Feature], field: str, positive: Sequence[str], name: str) -> list[str]:
    fields = {key.lower(): key for road in roads for key in road["properties"]}
    if field.lower() not in fields:
        raise InputError(
            f"{name}: has no field {field!r}; choose one of {', '.join(fields.values())}"
        )
    field = field if any(field in road["properties"] for road in roads) else fields[field.lower()]
    values = [road["properties"].get(field) for road in roads]
    if not positive:
        return [
            NOT_ANALYSED if value is None else cems.grade_named(value, name) for value in values
        ]

    wanted = {_word(value) for text in positive for value in (text, *text.split(","))}
    words = list(map(_word, values))
    found = set(words) - {""}
    if not wanted & found:
        listed = ", ".join(sorted(found)[:12])
        log.warning("%s: no %s is %s; it holds %s", name, field, " or ".join(positive), listed)
    # Where only damage was marked, a blank means none; beside an explicit no, it means unchecked.
    blank = NO_VISIBLE_DAMAGE if found <= wanted else NOT_ANALYSED
    meanings = {"": blank, NOT_ANALYSED.lower(): NOT_ANALYSED} | dict.fromkeys(wanted, DAMAGED)
    return [meanings.get(word, NO_VISIBLE_DAMAGE) for word in words]


def _word(value: Any) -> str:
    """1, 1.0, "1" and true are one word."""
    word = "" if value is None else str(value).strip().lower().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(word, word)
