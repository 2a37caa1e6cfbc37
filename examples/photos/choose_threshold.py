"""Give a model the lowest threshold that keeps false alarms within bounds on every source.

    python choose_threshold.py MODEL OUT INTACT...

Each INTACT is a folder of pictures without damage, which the model was not trained on.
"""

import sys
from pathlib import Path

import numpy as np

from roaddmg import PatchSettings, export, score_pictures

PHOTO_ALARMS, DASHCAM_ALARMS = 0.1, 0.01


def lowest_threshold(model, folder):
    frames = [frame["properties"] for frame in score_pictures([folder], PatchSettings(model))]
    confidences = [frame["confidence"] for frame in frames if not frame["unusable"]]
    alarms = DASHCAM_ALARMS if folder.name.startswith("dashcam") else PHOTO_ALARMS
    threshold = round(float(np.quantile(confidences, 1 - alarms, method="higher")) + 0.005, 2)
    print(f"{folder.name}: {threshold}")
    return threshold


def main(model, out, *folders):
    export(model, out, thresholds={"picture": max(lowest_threshold(model, f) for f in folders)})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
