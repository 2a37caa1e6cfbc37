"""The evidence about a stretch, and the rule that turns it into a confidence and a grade."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roaddmg.core.errors import InputError
from roaddmg.core.features import (
    DAMAGED,
    DESTROYED,
    NO_VISIBLE_DAMAGE,
    NOT_ANALYSED,
    POSSIBLY_DAMAGED,
)
from roaddmg.geo.shapes import Floats

SEEN_SHARE = 0.9
"""How much of a stretch must be seen before it is called clear."""
BURIED_SHARE = 0.5


class Evidence(NamedTuple):
    """One value per stretch in each array. Rubble is damage and trace, at their confidence."""

    length_m: Floats
    seen_m: Floats
    damaged_m: Floats
    """Length along which damage lies on the carriageway."""
    buried_m: Floats
    """Length along which damage covers the centre line."""
    debris_m2: Floats
    """Damage on the carriageway × confidence². A patch on the centre line counts whole."""
    on_peak: Floats
    on_mean: Floats
    """Rubble blurred by 8 m, 0–1: its peak and its mean along the stretch."""
    around_mean: Floats
    """Rubble blurred by 40 m: its mean along the stretch."""


class Rule(NamedTuple):
    """Any of these may be overridden by the `thresholds` that a model gives its coverage."""

    tolerance_m: float = 1.5
    """Added to half the road's width, for lines that are a little off."""
    damaged_m2: float = 20.0
    """The `debris_m2` that makes a stretch Damaged."""
    likely: float = 0.8
    """The confidence from which any debris on the carriageway makes it Damaged."""
    possibly: float = 0.4
    """The confidence that makes a stretch Possibly damaged without debris on its carriageway."""
    bias: float = -5.0
    weight_on: float = 7.0
    weight_around: float = 5.0
    weight_debris: float = 2.5

    @classmethod
    def of(cls, thresholds: Mapping[str, Any]) -> "Rule":
        given = {name: thresholds[name] for name in cls._fields if thresholds.get(name) is not None}
        for name, value in given.items():
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise InputError(
                    f"a coverage's threshold {name} is {value!r:.40}; make it a number"
                )
        return cls(**given)

    def confidence(self, evidence: Evidence) -> Floats:
        logit = (
            self.bias
            + self.weight_on * (np.sqrt(evidence.on_peak) + np.sqrt(evidence.on_mean)) / 2
            + self.weight_around * np.sqrt(evidence.around_mean)
            + self.weight_debris * np.tanh(evidence.debris_m2 / 50)
        )
        logistic: Floats = (1 + np.tanh(logit / 2)) / 2
        return logistic

    def grades(self, evidence: Evidence) -> NDArray[np.str_]:
        touched, confidence = evidence.damaged_m > 0, self.confidence(evidence)
        blocked = touched & ((evidence.debris_m2 >= self.damaged_m2) | (confidence >= self.likely))
        return choose_grades(
            blocked=blocked,
            buried_share=evidence.buried_m / evidence.length_m,
            seen_share=evidence.seen_m / evidence.length_m,
            suspect=touched | (confidence >= self.possibly),
        )


def choose_grades(
    *, blocked: Any, buried_share: Floats, seen_share: Floats, suspect: Any
) -> NDArray[np.str_]:
    """Debris that was seen counts however little else was; its absence counts only if most was."""
    return np.select(
        [blocked & (buried_share > BURIED_SHARE), blocked, seen_share < SEEN_SHARE, suspect],
        [DESTROYED, DAMAGED, NOT_ANALYSED, POSSIBLY_DAMAGED],
        NO_VISIBLE_DAMAGE,
    )
