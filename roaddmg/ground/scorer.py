"""A photo model at work: the probability of each patch, and a verdict on the picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.ground.features import FEATURE_NAMES, Floats, patch_features
from roaddmg.ground.scale import Pixels, Scale
from roaddmg.models.file import Model
from roaddmg.models.onnx_runtime import OnnxRuntime

TOP_PATCHES = 4
"""A picture's confidence is the mean of its highest patches, so one odd patch flags nothing."""
TOP_SHARE_BY_FEATURES = 0.25
"""Patches judged without their surroundings err in every picture, so far more must agree."""

DARK = 40
"""Grey level that a tenth of a usable picture exceeds."""
FLAT = 2.0
"""Local contrast, in grey levels, that a quarter of a usable picture exceeds."""
SHARP = 0.4
"""Share of the edge energy that a further blur removes."""


class Score(NamedTuple):
    patches: Floats
    confidence: float
    unusable: str | None
    features: Floats | None


class Scorer:
    """Several threads may call it at once."""

    def __init__(self, model: Model, *, features: bool = False) -> None:
        info = model.info
        self.scale = Scale(info.window, info.stride)
        if model.graph is None or not 8 <= info.stride <= info.window <= 4096:
            raise InputError("the photo model is damaged; copy or train it again")
        self.threshold = info.thresholds.get("picture", 0.5)
        self._takes_features = info.inputs == list(FEATURE_NAMES)
        self._needs_features = features or self._takes_features
        self._runtime = OnnxRuntime(model.graph, threads=1)

    def __call__(self, pixels: Pixels) -> Score:
        """Score a picture that is at the working scale."""
        patch = self.scale.patch
        features = patch_features(pixels, patch) if self._needs_features else None
        if self._takes_features and features is not None:
            flat = self._runtime(features.reshape(-1, len(FEATURE_NAMES)))
        else:
            flat = self._runtime(pixels[None])
        top = math.ceil(flat.size * TOP_SHARE_BY_FEATURES) if self._takes_features else TOP_PATCHES
        confidence = float(np.sort(flat, axis=None)[-top:].mean())
        grid = flat.reshape(len(pixels) // patch, -1)
        return Score(grid, confidence, why_unusable(pixels), features)


def why_unusable(pixels: Pixels) -> str | None:
    """`dark`, `covered` or `blurred`, if the picture would hide damage."""
    # Dashcams print the time along the top or bottom, bright and sharp whatever the view.
    rim = len(pixels) // 8
    grey = cv2.cvtColor(pixels[rim:-rim], cv2.COLOR_RGB2GRAY)
    if np.count_nonzero(grey > DARK) < grey.size / 10:
        return "dark"
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1)
    detail = cv2.absdiff(smooth, cv2.blur(smooth, (15, 15)))
    if (cv2.resize(detail, (8, 6), interpolation=cv2.INTER_AREA) > FLAT).mean() < 0.25:
        return "covered"
    for axis, kernel in enumerate([(1, 9), (9, 1)]):
        edges = np.diff(smooth, axis=axis)
        energy, left = (cv2.norm(e, cv2.NORM_L2SQR) for e in (edges, cv2.blur(edges, kernel)))
        if left > (1 - SHARP) * energy:
            return "blurred"
    return None
