"""Print the thresholds, fitted on the validation areas. Usage: calibrate.py BUILD

Each area is predicted by a model that never saw its city. CEMS plays no part in the fit.
"""

import logging

import numpy as np
from places import PLACES, found, validation
from sklearn.linear_model import LogisticRegression

from roaddmg.assess.grading import survey
from roaddmg.assess.rule import Evidence, Rule
from roaddmg.core.features import BLOCKING
from roaddmg.models.file import load_model

# A few hundred stretches can fit a scale and a bias, but not the balance of the evidence.
BALANCE = {"weight_on": 1.0, "weight_around": 1.0, "weight_debris": 0.4}
MOST_FALSE_ALARMS = 0.005
"""The share of road that may be flagged on the images from before."""

logging.disable(logging.WARNING)
areas = [validation(place) for place in PLACES]
inside = np.concatenate([area.inside for area in areas])
blocked = np.concatenate([area.blocked for area in areas])[inside]
evidence = Evidence(*np.hstack([area.survey.evidence for area in areas])[:, inside])
befores = (found(place.images("before"), place.roads, place.model) for place in PLACES)
earlier = Evidence(*np.hstack([survey(features).evidence for features in befores]))

given = areas[0].survey.rule
unscaled = given._replace(bias=0, **BALANCE).confidence(evidence)
fit = LogisticRegression(C=100).fit(np.log(unscaled / (1 - unscaled))[:, None], blocked)
weights = {name: share * fit.coef_.item() for name, share in BALANCE.items()}
calibrated = given._replace(bias=fit.intercept_.item(), **weights)


def false_alarms(rule: Rule) -> float:
    flagged = np.isin(rule.grades(earlier), BLOCKING)
    return float(earlier.length_m[flagged].sum() / earlier.seen_m.sum())


# Flagging raises F1 from a probability of half the F1 reached, which is about 0.8.
rules = [calibrated._replace(likely=likely) for likely in np.arange(0.4, 0.95, 0.05)]
# A miss costs more than a false alarm, which review removes, so the most lenient rule is taken.
best = next(rule for rule in rules if false_alarms(rule) <= MOST_FALSE_ALARMS)
for name, value in (load_model(PLACES[0].model).info.thresholds | best._asdict()).items():
    print(f"{name}={value:.3g}")
