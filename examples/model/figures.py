"""Print the tables of the model card. Usage: figures.py BUILD [TABLE ...]"""

import logging
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from places import (
    ADIYAMAN,
    ANTAKYA,
    BUILD,
    PLACES,
    QUAKES,
    Place,
    flagged_share,
    found,
    labelled,
    scored,
    shift_of,
    validation,
    with_damage,
)
from variants import image_variants, moved_layer

from roaddmg.assess.grading import survey
from roaddmg.assess.metrics import Counts, average_precision
from roaddmg.core.features import BLOCKING, NOT_ANALYSED, Feature, make_feature, of_kind
from roaddmg.core.samples import UNKNOWN, read_image, read_plane, read_samples
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.imagery import describe_image
from roaddmg.geo.shapes import geometries_of, shapes_of
from roaddmg.geo.vectors import read_layer, write_stream
from roaddmg.models.file import load_model, model_path
from roaddmg.models.runtime import load_runtime
from roaddmg.training.export import export

Rows = Iterator[tuple[Any, ...]]
GRADED = (ADIYAMAN, ANTAKYA)
RASTERS = QUAKES.with_name("rasters")
BUFFERS_M = (0, 5, 10, 15, 20)


def whole(place: Place, date: str = "after", **options: Any) -> list[Feature]:
    return found(place.images(date), place.roads, place.model, **options)


def union_of(features: list[Feature], kind: str) -> Any:
    return shapely.union_all(shapely.make_valid(shapes_of(of_kind(features, kind))))


def against_cems() -> Rows:
    yield "Place", "km", "Precision", "Recall", "F1", "AP", "Flag all", "Buildings", "Labels"
    for place in GRADED:
        features = whole(place)
        score = scored(features, place.cems)
        mapped = shapes_of(read_layer(QUAKES / place.name / "destroyed.geojson"))
        frame = MetricFrame.around(mapped)
        ruins = shapely.union_all(shapely.make_valid(frame.project(mapped)))
        rivals = [frame.unproject(ruins.buffer(metres)) for metres in BUFFERS_M]
        rivals.append(labelled(place.name, "debris", features))
        *buffered, labels = (scored(with_damage(features, r), place.cems)["f1"] for r in rivals)
        keys = ("precision", "recall", "f1", "ap", "f1_flagging_all")
        yield place.name, f"{score['km']:.0f}", *map(score.get, keys), max(buffered), labels


def false_alarms() -> Rows:
    yield "Place", "Flagged before", "Flagged after", "With --before", "Analysed after", "before"
    for place in PLACES:
        runs = whole(place, "before"), whole(place), whole(place, before=place.images("before"))
        analysed = analysed_share(place, "after"), analysed_share(place, "before")
        yield place.name, *(f"{share:.2%}" for share in (*map(flagged_share, runs), *analysed))


def analysed_share(place: Place, date: str) -> float:
    """Of the road within the images' outlines, masked corners included."""
    surveyed = survey(whole(place, date))
    outline = shapely.union_all([describe_image(path).footprint for path in place.images(date)])
    outline = surveyed.stretches.network.frame.project(outline)
    inside = shapely.length(shapely.intersection(surveyed.stretches.lines(), outline))
    analysed = surveyed.rule.grades(surveyed.evidence) != NOT_ANALYSED
    return float(inside[analysed].sum() / inside.sum())


def with_before() -> Rows:
    yield "Place", "F1", "with --before", "AP", "with --before"
    for place in GRADED:
        runs = whole(place), whole(place, before=place.images("before"))
        scores = [scored(features, place.cems) for features in runs]
        yield place.name, *(score[key] for key in ("f1", "ap") for score in scores)


def debris_scores(place: str, features: list[Feature]) -> tuple[float | None, ...]:
    area = labelled(place, "validation", features) - labelled(place, "unsure", features)
    claimed, real = union_of(features, "damage") & area, labelled(place, "debris", features) & area
    hit = (claimed & real).area
    return tuple(hit / shape.area if shape.area else None for shape in (claimed, real))


def validation_areas() -> Rows:
    yield "Area", "Debris precision", "recall", "Blocked km", "Road precision", "recall", "F1", "AP"
    for place in PLACES:
        features, (*_, evidence, rule, _damage), blocked, _, inside = validation(place)
        flagged = np.isin(rule.grades(evidence), BLOCKING)
        truth, km = blocked[inside], evidence.length_m[inside] / 1000
        counts = Counts.of(truth, flagged[inside], km)
        ap = average_precision(truth, rule.confidence(evidence)[inside], km)
        roads = f"{km[truth].sum():.1f} of {km.sum():.1f}", counts.precision, counts.recall
        yield place.name, *debris_scores(place.name, features), *roads, counts.f1, ap
    yield "la-guaira", *debris_scores("la-guaira", la_guaira(1)), *[None] * 5


def calibration() -> Rows:
    yield "Confidence", "Stretches", "Mean confidence", "Blocked"
    areas = [validation(place) for place in PLACES]
    confidence = np.concatenate([v.survey.rule.confidence(v.survey.evidence) for v in areas])
    blocked = np.concatenate([v.blocked for v in areas])
    inside = np.concatenate([v.inside for v in areas])
    for low, high in ((0, 0.1), (0.1, 0.4), (0.4, 0.7), (0.7, 1)):
        chosen = inside & (low < confidence) & (confidence <= high)
        yield f"{low}–{high}", int(chosen.sum()), confidence[chosen].mean(), blocked[chosen].mean()


def la_guaira(scene: int) -> list[Feature]:
    return everywhere(QUAKES / f"la-guaira/after-{scene}.tif", model_path("roads"))


def everywhere(image: Path, model: Path) -> list[Feature]:
    """Ground without roads is not looked at, so lines are drawn all over the image."""
    roads = BUILD / f"lines-{image.parent.name}-{image.stem}.geojson"
    west, south, east, north = describe_image(image).footprint.bounds
    lines = [shapely.LineString([(west, y), (east, y)]) for y in np.arange(south, north, 0.0005)]
    write_stream((make_feature("road", line) for line in geometries_of(lines)), roads)
    return found((image,), roads, model, shift_m=(0, 0))


def unseen_share(area: Any, features: list[Feature]) -> str:
    return f"{(area - union_of(features, 'coverage')).area / area.area:.1%}"


def cloud() -> Rows:
    yield "La Guaira", "Not seen"
    features = la_guaira(2)
    thick, thin, near, town = (
        labelled("la-guaira", name, features) for name in ("cloud", "unsure", "sky", "viewed")
    )
    footprint = describe_image(QUAKES / "la-guaira/after-2.tif").footprint
    areas = {
        "thick cloud": thick,
        "clear ground round it": near - thick - thin,
        "town": town - thick,
    }
    for name, area in areas.items():
        yield name, unseen_share(area & footprint, features)


def woods() -> Rows:
    yield "Adıyaman's woods", "Not seen"
    for date, model in product(("after", "before"), (ADIYAMAN.model, model_path("roads"))):
        features = everywhere(*ADIYAMAN.images(date, 4), model)
        area = labelled(ADIYAMAN.name, "woods", features)
        yield f"{date}, {model.stem}", unseen_share(area, features)


def other_sensors() -> Rows:
    yield "Intact town", "km seen", "km flagged"
    for town in ("paris", "shanghai", "vegas"):
        images, roads = tuple(RASTERS.glob(f"{town}-*.tif")), RASTERS / f"{town}-roads.geojson"
        features = found(images, roads, model_path("roads"))
        km = survey(features).evidence.seen_m.sum() / 1000
        yield town, f"{km:.2f}", f"{km * flagged_share(features):.2f}"


def pixels() -> Rows:
    yield "Debris AP by pixel", "float", "int8"
    for place in GRADED:
        export(place.model, plain := BUILD / "float.safetensors")
        tiles = [tile["properties"] for tile in read_samples([BUILD / f"tiles/{place.name}-after"])]
        truth = np.stack([read_plane(tile["debris"])[2::4, 2::4] for tile in tiles])
        known, precisions = truth != UNKNOWN, []
        for model in (plain, place.model):
            run = load_runtime(load_model(model), "cpu")
            debris = np.stack([run(read_image(tile["image"])[None])[0, 0] for tile in tiles])
            precisions.append(average_precision(truth[known] == 1, debris[known]))
        yield place.name, *precisions


def misaligned() -> Rows:
    yield "Scene", "Lines off by", "Worst error of shift_m", "Worst F1 lost", "with --shift 0,0"
    for place in GRADED:
        images = place.images(scene=place.validated_scene)
        start = found(images, place.roads, place.model)
        f1 = scored(start, place.cems)["f1"]
        for metres in (5, 12):
            errors, losses = [], []
            for offset in metres * np.array([(0.6, 0.8), (-0.8, 0.6), (-0.6, -0.8)]):
                roads, cems = (
                    moved_layer(path, offset, BUILD / f"{place.name}-{path.stem}{offset}.geojson")
                    for path in (place.roads, place.cems)
                )
                runs = [found(images, roads, place.model, shift_m=s) for s in (None, (0, 0))]
                errors.append(np.hypot(*(shift_of(runs[0]) + offset - shift_of(start))))
                losses.append([f1 - scored(features, cems)["f1"] for features in runs])
            yield images[0].parent.name, f"{metres} m", f"{max(errors):.1f} m", *np.max(losses, 0)


def other_forms() -> Rows:
    yield "Form", *(f"{place.name} {key}" for place in GRADED for key in ("F1", "AP"))
    columns = []
    for place in GRADED:
        (image,) = place.images(scene=place.validated_scene)
        (folder := BUILD / place.name).mkdir(exist_ok=True)
        forms = {"as it is": image} | image_variants(image, folder)
        runs = (found((form,), place.roads, place.model) for form in forms.values())
        columns.append([scored(features, place.cems) for features in runs])
    for name, *scores in zip(forms, *columns, strict=True):
        yield name, *(score[key] for score in scores for key in ("f1", "ap"))


def print_table(rows: Rows) -> None:
    for number, row in enumerate(rows):
        cells = (f"{c:.3f}" if isinstance(c, float) else "–" if c is None else str(c) for c in row)
        print("|", " | ".join(cells), "|", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")
    print()


TABLES = (
    against_cems,
    false_alarms,
    with_before,
    validation_areas,
    calibration,
    cloud,
    woods,
    other_sensors,
    pixels,
    misaligned,
    other_forms,
)

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for table in TABLES:
        if table.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print_table(table())
