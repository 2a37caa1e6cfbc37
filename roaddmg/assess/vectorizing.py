"""Graded roads from whatever was observed: from above, or from the street."""

import logging
from collections import defaultdict

from roaddmg.assess.grading import Unit, graded_roads
from roaddmg.core.errors import InputError
from roaddmg.core.features import GRADE_COLOURS, Feature, by_kind

log = logging.getLogger(__name__)


def vectorize(features: list[Feature], *, unit: Unit = "stretch") -> list[Feature]:
    """Grade a stream's roads by its patches and coverage, or by its frames."""
    kinds = by_kind(features)
    if kinds["frame"] and kinds["road"]:
        from roaddmg.assess.driven import grade_driven

        if kinds["coverage"] or unit == "feature":
            raise InputError(
                "frames grade stretches on their own; leave out --unit, --coverage "
                "and the output of `roaddmg predict`"
            )
        roads = grade_driven(kinds["road"], kinds["frame"])
    else:
        roads = graded_roads(features, unit=unit)
    _log_totals(roads)
    return roads


def _log_totals(roads: list[Feature]) -> None:
    metres: dict[str, float] = defaultdict(float)
    for road in roads:
        length = road["properties"].get("length_m")
        if not isinstance(length, int | float):
            return
        metres[road["properties"]["damage_gra"]] += length
    if totals := [f"{metres[g] / 1000:,.2f} km {g}" for g in GRADE_COLOURS if g in metres]:
        log.info("%s", ", ".join(totals))
