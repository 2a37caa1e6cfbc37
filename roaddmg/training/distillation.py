"""Teaching the compact network DINOv2's description of the ground, as a second task.

A few hundred labelled ruins say little about what else a town can look like; the teacher's
features do, and they change little with the sensor and the season.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roaddmg.core.features import Feature
from roaddmg.core.progress import progress
from roaddmg.core.samples import Pixels, read_image
from roaddmg.nets.compact import Compact
from roaddmg.training.augment import Floats
from roaddmg.training.crops import LESSON_FEATURES, LESSON_STRIDE
from roaddmg.training.photos.teacher import CELL, Teacher

_WINDOW = 256
# The teacher tells rubble from roofs better when it is shown them enlarged.
_TOKENS = 28


def lessons_for(samples: Sequence[Feature], teacher: str, cache: Path) -> dict[str, Floats]:
    """By image path: the teacher's main features, for each `LESSON_STRIDE` pixels."""
    cache.mkdir(exist_ok=True)
    network = Teacher(teacher, cache)
    paths = [sample["properties"]["image"] for sample in samples]
    described = [_describe(read_image(path), network) for path in progress(paths, "tile")]
    # What all windows have at one place in them tells of the place, not of the ground.
    usual = np.mean([windows.mean((0, 1), np.float32) for windows in described], axis=0)
    # And what a whole scene shares tells of its sensor and season.
    scenes = np.array([sample["properties"]["source"] for sample in samples])
    means = np.array([(windows - usual).mean((0, 1, 2, 3)) for windows in described])
    common = {scene: usual + means[scenes == scene].mean(0) for scene in set(scenes)}
    for windows, scene in zip(described, scenes, strict=True):
        windows -= common[scene]
    spread = np.concatenate([windows[:, :, ::3, ::3] for windows in described], None)
    variances, axes = np.linalg.eigh(np.cov(spread.reshape(-1, usual.shape[-1]).T))
    projection = (axes / np.maximum(variances, 1e-9) ** 0.25)[:, -LESSON_FEATURES:].astype(
        np.float32
    )
    return {
        path: np.vstack([np.hstack(row) for row in windows.astype(np.float32) @ projection])
        for path, windows in zip(paths, described, strict=True)
    }


def _describe(image: Pixels, teacher: Teacher) -> Floats:
    """Windows down × windows across × cells down × cells across × features."""
    padding = [(0, -side % _WINDOW) for side in image.shape[:2]]
    padded = np.pad(image, [*padding, (0, 0)], "symmetric")

    def cells(window: Pixels) -> Floats:
        enlarged = cv2.resize(window, (_TOKENS * CELL,) * 2, interpolation=cv2.INTER_CUBIC)
        tokens = torch.tensor(teacher.describe([np.asarray(enlarged)])[0]).float().permute(2, 0, 1)
        pooled = functional.adaptive_avg_pool2d(tokens, _WINDOW // LESSON_STRIDE)
        return pooled.permute(1, 2, 0).half().numpy()

    rows = np.split(padded, padded.shape[0] // _WINDOW)
    return np.array([[cells(w) for w in np.hsplit(row, row.shape[1] // _WINDOW)] for row in rows])


class Imitation(nn.Module):
    """The loss of a small head that predicts the lessons from the network's last forward pass."""

    def __init__(self, student: Compact) -> None:
        super().__init__()
        self.head = nn.Conv2d(student.width, LESSON_FEATURES, 1)
        self._seen: list[Tensor] = []
        student.summary.register_forward_hook(self._keep)

    def forward(self, lessons: Tensor) -> Tensor:
        """`lessons` is N×h×w×features, and zero where there is none."""
        guesses = self.head(self._seen.pop()).permute(0, 2, 3, 1).float()
        given = lessons.abs().sum(-1) > 0
        errors = 1 - functional.cosine_similarity(guesses, lessons, dim=-1)
        return (errors * given).sum() / given.sum().clamp(min=1)

    def _keep(self, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        self._seen[:] = [output]
