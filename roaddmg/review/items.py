"""What a person decides on, in the form that the page's scripts read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
import shapely

from roaddmg.core.features import Feature
from roaddmg.geo.shapes import Shapes

MAP_UNITS_PER_M = 10

Paths = list[list[int]]
"""Lines, each as x, y, x, y and so on."""


@dataclass(frozen=True)
class Verdict:
    label: str
    colour: str
    value: object
    """What the saved feature gets."""
    dashed: bool = False


@dataclass(frozen=True)
class Subject:
    """Roads, samples or frames, and what can be said of them."""

    kind: str
    noun: str
    property: str
    model_property: str
    """Where a saved feature keeps what `property` was before anyone decided."""
    verdicts: list[Verdict]
    rejection: int
    """The verdict that Reject gives."""

    def item(self, feature: Feature, title: str, facts: list[str], verdict: int) -> "Item":
        properties = feature["properties"]
        decided = (self.property, self.model_property, "reviewed")
        rest = {key: value for key, value in properties.items() if key not in decided}
        members = {key: value for key, value in feature.items() if key != "properties"}
        line = orjson.dumps({**members, "properties": rest}, option=orjson.OPT_SERIALIZE_NUMPY)
        return Item(
            title=title,
            facts=facts,
            verdict=verdict,
            reviewed=is_reviewed(feature),
            model_value=self.model_value(feature),
            head=line[:-2].decode(),
            tail={key: properties[key] for key in decided if key in properties},
        )

    def model_value(self, feature: Feature) -> Any:
        properties = feature["properties"]
        kept = is_reviewed(feature) and self.model_property in properties
        return properties.get(self.model_property if kept else self.property)


@dataclass
class Item:
    title: str
    facts: list[str]
    verdict: int
    reviewed: bool
    model_value: object
    head: str
    """The feature's JSON up to the properties that a decision sets.

    It stays text because JavaScript would round a 64-bit id and turn 2.0 into 2.
    """
    tail: dict[str, Any]
    weight: float = 1
    """Its share of the legend's totals: a road's kilometres."""
    score: float | None = None
    place: str | None = None
    """Latitude and longitude."""
    paths: Paths = field(default_factory=list)
    """On the map. A point is a path of one position."""
    pictures: dict[str, int] = field(default_factory=dict)
    size: tuple[int, int] | None = None
    outline: Paths = field(default_factory=list)
    """In the pixels of `size`."""
    heat: list[list[int]] | None = None
    """Per patch, the probability in percent, or 0 under the threshold."""


@dataclass
class Docket:
    """One subject's items, in the stream's order, and those that await a decision."""

    subject: Subject
    items: list[Item]
    queue: list[int]


def is_reviewed(feature: Feature) -> bool:
    return feature["properties"].get("reviewed") in (True, 1)


def number(feature: Feature, name: str) -> float | None:
    value = feature["properties"].get(name)
    return float(value) if isinstance(value, int | float) and np.isfinite(value) else None


def place_of(point: shapely.Point) -> str:
    return f"{point.y:.5f}, {point.x:.5f}"


def paths_of(shapes: Shapes) -> Paths:
    """Simple lines or points in metres, as the map's units: decimetres east and south."""
    positions, owners = shapely.get_coordinates(shapes, return_index=True)
    flat = np.rint(positions * (1, -1) * MAP_UNITS_PER_M).astype(np.int64).ravel().tolist()
    ends = (2 * np.bincount(owners, minlength=len(shapes)).cumsum()).tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]
