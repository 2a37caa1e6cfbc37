"""The real places, each with the model that was trained without it."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from roaddmg.assess.cleaning import clean
from roaddmg.assess.comparison import compare
from roaddmg.assess.grading import Survey, graded_roads, survey
from roaddmg.assess.reference import read_reference
from roaddmg.assess.rule import Rule
from roaddmg.assess.scoring import judge, score_roads
from roaddmg.core.features import BLOCKING, Feature, make_feature, of_kind
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import geometries_of, shapes_of
from roaddmg.geo.vectors import read_layer
from roaddmg.inference.predict import predict

QUAKES = Path(os.environ["ROADDMG_DATA"], "earthquakes")
LABELS = Path(__file__).with_name("labels")
BUILD = Path(sys.argv[1])


class Place(NamedTuple):
    name: str
    fold: str
    validated_scene: int

    @property
    def model(self) -> Path:
        return BUILD / f"{self.fold}.safetensors"

    @property
    def roads(self) -> Path:
        return QUAKES / self.name / "roads.shp"

    @property
    def cems(self) -> Path:
        return QUAKES / self.name / "cems.shp"

    def images(self, date: str = "after", scene: int | str = "*") -> tuple[Path, ...]:
        return tuple(sorted((QUAKES / self.name).glob(f"{date}-{scene}.tif")))


ADIYAMAN = Place("adiyaman", "without-adiyaman", 3)
ANTAKYA = Place("antakya", "without-antakya", 1)
PLACES = (
    ADIYAMAN,
    ANTAKYA,
    Place("turkoglu", "without-antakya", 1),
    Place("gaziantep", "without-adiyaman", 1),
)


@cache
def found(images: tuple[Path, ...], roads: Path, model: Path, **options: Any) -> list[Feature]:
    """`predict | clean`."""
    return clean(list(predict(images, roads, model=model, **options)))


def scored(features: list[Feature], reference: Path) -> dict[str, Any]:
    return dict(score_roads(judge(compare(features, read_reference(reference))))["by_length"])


def flagged_share(features: list[Feature]) -> float:
    roads = [road["properties"] for road in graded_roads(features)]
    flagged = sum(road["length_m"] for road in roads if road["damage_gra"] in BLOCKING)
    return float(flagged / sum(road["seen_m"] for road in roads))


def shift_of(features: list[Feature]) -> Any:
    return np.array(of_kind(features, "coverage")[0]["properties"]["shift_m"])


def moved(shapes: Any, east_north_m: Any) -> Any:
    frame = MetricFrame.around(shapes)
    return frame.unproject(shapely.transform(frame.project(shapes), lambda xy: xy + east_north_m))


def labelled(place: str, name: str, features: list[Feature]) -> Any:
    """A layer of labels as one shape, moved as the image was for `features`."""
    shapes = shapes_of(read_layer(LABELS / place / f"{name}.geojson"))
    return shapely.union_all(shapely.make_valid(moved(shapes, -shift_of(features))))


def with_damage(features: list[Feature], shape: Any) -> list[Feature]:
    """The same roads and coverage, with `shape` as the damage and the default rule."""
    patches = geometries_of(shapely.get_parts(shape))
    return [
        *of_kind(features, "road"),
        *(make_feature("damage", patch, confidence=1) for patch in patches),
        make_feature("coverage", of_kind(features, "coverage")[0]["geometry"]),
    ]


class Validation(NamedTuple):
    """The stretches of a place's validated scene."""

    features: list[Feature]
    survey: Survey
    blocked: Any
    """Whether labelled debris lies on the carriageway."""
    seen: Any
    inside: Any
    """Whether it was seen and lies in the validation area."""


def validation(place: Place, model: Path | None = None) -> Validation:
    images = place.images(scene=place.validated_scene)
    features = found(images, place.roads, model or place.model)
    surveyed = survey(features)
    truth = survey(with_damage(features, labelled(place.name, "debris", features))).evidence
    area = surveyed.stretches.network.frame.project(labelled(place.name, "validation", features))
    seen = truth.seen_m >= 0.9 * truth.length_m
    inside = seen & shapely.intersects(area, shapely.centroid(surveyed.stretches.lines()))
    return Validation(features, surveyed, np.isin(Rule().grades(truth), BLOCKING), seen, inside)
