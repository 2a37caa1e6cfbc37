"""Debris labels from stretches that a person has graded."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from roaddmg.core.features import BLOCKING, DAMAGED, NO_VISIBLE_DAMAGE, Feature, nested, of_kind
from roaddmg.core.samples import UNKNOWN, Pixels
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.grid import Grid
from roaddmg.geo.shapes import shapes_of
from roaddmg.models.file import Model
from roaddmg.models.runtime import load_runtime
from roaddmg.training.scene_labels import Stencil, carriageways

# A grade says that there is debris on a stretch, but not where: the likeliest share is taken.
_BURIED_SHARE = {DAMAGED: 0.05}
_MOSTLY_BURIED = 0.6


def reviewed_stretches(features: Sequence[Feature]) -> list[Feature]:
    """The reviewed roads whose grade says clearly whether they have debris."""
    return [
        road
        for road in of_kind(features, "road")
        # Table formats store true as 1.
        if road["properties"].get("reviewed") in (True, "true")
        and road["properties"].get("damage_gra") in (*BLOCKING, NO_VISIBLE_DAMAGE)
    ]


class Corrections:
    """Draws reviewed stretches where they lie on the image."""

    def __init__(self, stretches: Sequence[Feature], crs: str, model: Model) -> None:
        lines = MetricFrame(crs).project(shapes_of(stretches))
        for index, stretch in enumerate(stretches):
            shift = nested(stretch, "shift_m") or (0, 0)
            lines[index] = shapely.affinity.translate(lines[index], *shift)
        self.areas = carriageways(stretches, lines)
        self._grades = [stretch["properties"]["damage_gra"] for stretch in stretches]
        self._info = model.info
        self._runtime = load_runtime(model, "cpu")

    def draw(self, grid: Grid, image: Pixels, prior: Pixels) -> Pixels:
        debris = np.full(grid.shape, UNKNOWN, np.uint8)
        likelihood = self._likelihood(image, prior)
        present = np.flatnonzero(shapely.intersects(self.areas, grid.box))
        # Clear stretches go last: where one meets a damaged one, the junction was seen to be clear.
        for index in sorted(present, key=lambda i: self._grades[i] == NO_VISIBLE_DAMAGE):
            grade, area = self._grades[index], self.areas[index : index + 1]
            covered = Stencil(area).draw(grid)
            if grade == NO_VISIBLE_DAMAGE:
                debris[covered] = 0
            elif covered.any() and shapely.contains(grid.box, area[0]):
                share = _BURIED_SHARE.get(grade, _MOSTLY_BURIED)
                debris[covered & (likelihood >= np.quantile(likelihood[covered], 1 - share))] = 1
        return debris

    def _likelihood(self, image: Pixels, prior: Pixels) -> np.ndarray:
        height, width = prior.shape
        pixels = np.dstack([image, prior])[..., : len(self._info.inputs)]
        padded = np.pad(pixels, ((0, -height % 32), (0, -width % 32), (0, 0)), "reflect")
        plane = self._runtime(padded[None])[0, self._info.outputs.index("debris")]
        smooth = cv2.GaussianBlur(cv2.resize(plane, padded.shape[1::-1]), (0, 0), 3)
        return np.asarray(smooth[:height, :width])
