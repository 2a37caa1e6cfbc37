"""The names and words of Copernicus EMS products, from 2016 to today."""

import re
from typing import Any

from roaddmg.core.errors import InputError
from roaddmg.core.features import (
    DAMAGED,
    DESTROYED,
    GRADE_COLOURS,
    NO_VISIBLE_DAMAGE,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
    Feature,
)

ROAD_LAYER = re.compile("transportation(L|_l|_line)(_|$)", re.IGNORECASE)
CRISIS_POINT_LAYER = re.compile("ancillaryCrisisInfoP|crisis_information_p", re.IGNORECASE)
AREA_LAYER = re.compile("area_?of_?interest", re.IGNORECASE)
NOT_ANALYSED_LAYER = re.compile("not_?analy[sz]ed", re.IGNORECASE)
FOOTPRINT_LAYER = re.compile("image_?footprint", re.IGNORECASE)

_GRADES = {grade.lower(): grade for grade in GRADE_COLOURS} | {
    "completely destroyed": DESTROYED,
    "highly damaged": DAMAGED,
    "moderately damaged": DAMAGED,
    "negligible to slight damage": POSSIBLY_DAMAGED,
    "not affected": NO_VISIBLE_DAMAGE,
    "not analyzed": NOT_ANALYSED,
    "not applicable": NOT_ANALYSED,
    "unknown": NOT_ANALYSED,
    "null": NOT_ANALYSED,
    "": NOT_ANALYSED,
}
_GRADE_FIELDS = ("damage_gra", "damage_grade", "grading")
_RAIL_OR_AIR = re.compile(r"^(21[23]|AN0\d\d|GB0\d\d)\b|railway|airfield|runway", re.IGNORECASE)


def grade_named(word: Any, name: str) -> str:
    """Our grade for a word of any product's, in any letter case."""
    grade = _GRADES.get(" ".join(str(word).lower().split()))
    if grade is None:
        raise InputError(
            f"{name}: has the unknown grade {word!r:.40}; use one of {', '.join(GRADE_COLOURS)}, "
            "or score against your own words with --field and --positive"
        )
    return grade


def adopt_grades(roads: list[Feature], name: str) -> None:
    """Put the grade of each road that has one in `damage_gra`, in today's words."""
    names = set().union(*(road["properties"] for road in roads))
    spellings = [
        n
        for field in _GRADE_FIELDS
        for n in sorted(names, reverse=True)
        if n.lower().replace(" ", "_") == field
    ]
    for road in roads:
        properties = road["properties"]
        # On our own roads, a field called `grading` is the user's.
        fields = _GRADE_FIELDS[:1] if properties.get("kind") == "road" else spellings
        for field in fields:
            if properties.get(field) is not None:
                properties["damage_gra"] = grade_named(properties[field], name)
                break


def is_railway_or_runway(line: Feature) -> bool:
    properties = line["properties"]
    label = properties.get("obj_type") or properties.get("subtype")
    return label is not None and bool(_RAIL_OR_AIR.search(str(label)))


def is_blocked_road(point: Feature) -> bool:
    label = str(point["properties"].get("obj_desc") or point["properties"].get("interpret"))
    return "blocked road" in label.lower() or "road block" in label.lower()
