"""Print what fine-tuning on 40 corrected stretches gains. Usage: adapting.py BUILD

Each model has not seen its city. The corrections are made from the debris labels, in the
validation area; the rest of that scene is the test.
"""

import logging
import shutil
import time
from pathlib import Path

import numpy as np
from figures import GRADED, Rows, print_table
from places import BUILD, Place, flagged_share, found, scored, validation

import roaddmg
from roaddmg.assess.metrics import Counts, average_precision
from roaddmg.core.features import BLOCKING, DAMAGED, NO_VISIBLE_DAMAGE

STRETCHES = 40


def write_corrections(place: Place, path: Path) -> None:
    start = validation(place)
    stretches = roaddmg.vectorize(start.features)
    # As in review's queue, the most confident come first.
    confidence = start.survey.rule.confidence(start.survey.evidence)
    queue = np.argsort(-confidence * start.inside)[: STRETCHES + STRETCHES // 2]
    for index in np.random.default_rng(0).choice(queue, STRETCHES, replace=False):
        grade = DAMAGED if start.blocked[index] else NO_VISIBLE_DAMAGE
        stretches[index]["properties"] |= {"damage_gra": grade, "reviewed": True}
    roaddmg.write_stream(stretches, path)


def adapt(place: Place, corrections: Path, model: Path) -> None:
    images = [roaddmg.describe_image(path) for path in place.images(scene=place.validated_scene)]
    labels = roaddmg.read_scene_labels(images, damage=corrections)
    tiles = roaddmg.tile_scenes(images, labels, model.with_name("tiles"), model=place.model)
    roaddmg.train({"corrections": tiles}, model, init=place.model, recipe=roaddmg.PRESETS["adapt"])


def scores(place: Place, model: Path) -> tuple[float | str | None, ...]:
    area = validation(place, model)
    evidence, rule, test = area.survey.evidence, area.survey.rule, area.seen & ~area.inside
    truth, metres = area.blocked[test], evidence.length_m[test]
    counts = Counts.of(truth, np.isin(rule.grades(evidence), BLOCKING)[test], metres)
    ap = average_precision(truth, rule.confidence(evidence)[test], metres)
    before = flagged_share(found(place.images("before", place.validated_scene), place.roads, model))
    official = scored(area.features, place.cems)["f1"]
    return counts.precision, counts.recall, counts.f1, ap, official, f"{before:.2%}"


def gains() -> Rows:
    yield "Model", "Precision", "Recall", "F1", "AP", "F1 against CEMS", "Flagged before", "Took"
    for place in GRADED:
        shutil.rmtree(folder := BUILD / f"adapted-{place.name}", ignore_errors=True)
        folder.mkdir()
        corrections, model = folder / "corrected.geojson", folder / "adapted.safetensors"
        write_corrections(place, corrections)
        clock = time.perf_counter()
        adapt(place, corrections, model)
        took = f"{time.perf_counter() - clock:.0f} s"
        yield f"{place.name}, as it was", *scores(place, place.model), None
        yield "adapted", *scores(place, model), took


logging.disable(logging.WARNING)
print_table(gains())
