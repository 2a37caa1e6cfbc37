"""Print the thresholds, fitted on the validation areas. Usage: calibrate.py BUILD

Each area is predicted by a model that never saw its city. CEMS plays no part in the fit.
"""

import logging

import numpy as np
from places import PLACES, validation
from sklearn.linear_model import LogisticRegression

from roaddmg.assess.metrics import Counts
from roaddmg.assess.rule import Evidence, Rule
from roaddmg.core.features import BLOCKING

# A few hundred stretches can fit a scale and a bias, but not the balance of the evidence.
BALANCE = {"weight_on": 1.0, "weight_around": 1.0, "weight_debris": 0.15}

logging.disable(logging.WARNING)
areas = [validation(place) for place in PLACES]
inside = np.concatenate([area.inside for area in areas])
blocked = np.concatenate([area.blocked for area in areas])[inside]
columns = zip(*(area.survey.evidence for area in areas), strict=True)
evidence = Evidence(*(np.concatenate(column)[inside] for column in columns))

given = areas[0].survey.rule
unscaled = given._replace(bias=0, **BALANCE).confidence(evidence)
fit = LogisticRegression(C=100).fit(np.log(unscaled / (1 - unscaled))[:, None], blocked)
weights = {name: share * fit.coef_.item() for name, share in BALANCE.items()}
calibrated = given._replace(bias=fit.intercept_.item(), **weights)


def f1(rule: Rule) -> float:
    return Counts.of(blocked, np.isin(rule.grades(evidence), BLOCKING), evidence.length_m).f1 or 0


best = max((calibrated._replace(likely=likely) for likely in np.arange(0.3, 0.85, 0.1)), key=f1)
for name, value in best._asdict().items():
    print(f"{name}={value:.3g}")
