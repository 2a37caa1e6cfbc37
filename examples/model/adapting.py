"""Print what fine-tuning on 40 corrected stretches gains. Usage: adapting.py BUILD

The model has not seen Adıyaman. The corrections are made from the debris labels, in the
validation area; the rest of that scene is the test.
"""

import logging
import time

import numpy as np
from places import ADIYAMAN, BUILD, flagged_share, found, scored, validation

import roaddmg
from roaddmg.assess.metrics import Counts, average_precision
from roaddmg.core.features import BLOCKING, DAMAGED, NO_VISIBLE_DAMAGE

STRETCHES = 40

logging.disable(logging.WARNING)
place, adapted = ADIYAMAN, BUILD / "adapted.safetensors"
start = validation(place)
stretches = roaddmg.vectorize(start.features)
# As in review's queue, the most confident come first.
confidence = start.survey.rule.confidence(start.survey.evidence)
queue = np.argsort(-confidence * start.inside)[: STRETCHES + STRETCHES // 2]
for index in np.random.default_rng(0).choice(queue, STRETCHES, replace=False):
    grade = DAMAGED if start.blocked[index] else NO_VISIBLE_DAMAGE
    stretches[index]["properties"] |= {"damage_gra": grade, "reviewed": True}
roaddmg.write_stream(stretches, BUILD / "corrected.geojson")

clock = time.perf_counter()
images = [roaddmg.describe_image(path) for path in place.images(scene=place.validated_scene)]
labels = roaddmg.read_scene_labels(images, damage=BUILD / "corrected.geojson")
tiles = roaddmg.tile_scenes(images, labels, BUILD / "corrections", model=place.model)
roaddmg.train({"corrections": tiles}, adapted, init=place.model, recipe=roaddmg.PRESETS["adapt"])
print(f"Tiling and training took {time.perf_counter() - clock:.0f} s.\n")

print("| Model | Precision | Recall | F1 | AP | F1 against CEMS | Flagged before |")
print("|---" * 7 + "|")
for name, model in (("as it was", place.model), ("adapted", adapted)):
    area = validation(place, model)
    evidence, rule, test = area.survey.evidence, area.survey.rule, area.seen & ~area.inside
    truth, metres = area.blocked[test], evidence.length_m[test]
    counts = Counts.of(truth, np.isin(rule.grades(evidence), BLOCKING)[test], metres)
    ap = average_precision(truth, rule.confidence(evidence)[test], metres)
    scores = counts.precision, counts.recall, counts.f1, ap, scored(area.features, place.cems)["f1"]
    before = flagged_share(found(place.images("before", place.validated_scene), place.roads, model))
    print(f"| {name} |", *(f"{score:.3f} |" for score in scores), f"{before:.2%} |")
