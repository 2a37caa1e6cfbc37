"""The paper's three tests of a painted sample (Qu et al. 2026, 2.1.3), and a person's verdicts."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, of_kind
from roaddmg.core.files import StrPath
from roaddmg.core.samples import Mask, Pixels, with_properties
from roaddmg.core.stream import parse_parts
from roaddmg.core.tables import read_text
from roaddmg.synthesis.fields import Field, blur, detail, grown, luminance, regions

TEXTURE_RANGE = (0.6, 1.6)
MAX_BOUNDARY = 2.0
MAX_BACKGROUND = 12.0
MIN_CHANGE = 4.0

_SURROUNDINGS_PX = 12
_BY_VERDICT = "by verdict"
_VERDICT = re.compile(r'\s*"?(\S.{0,250}?)"? ?[,;\t ] ?"?(accept|reject)(ed)?\b', re.IGNORECASE)
_NO_VERDICT = re.compile(r'[\s,;]*$|#|"?name\b', re.IGNORECASE)
_log = logging.getLogger(__name__)


class Measures(NamedTuple):
    texture: float
    """Sharpness inside the mask over that of the original there and around; 1 is alike."""
    boundary: float
    """The step across the mask's edge over the steps beside it; 1 is no seam."""
    background: float
    """Grey levels by which the engine changed the image outside the mask, grain aside."""
    change: float
    """Grey levels by which it changed the inside."""

    def failure(self) -> str | None:
        failures = {
            "unchanged: nothing was painted": self.change < MIN_CHANGE,
            "texture: blurrier than its surroundings": self.texture < TEXTURE_RANGE[0],
            "texture: noisier than its surroundings": self.texture > TEXTURE_RANGE[1],
            "boundary: an abrupt edge": self.boundary > MAX_BOUNDARY,
            "background: changed outside the mask": self.background > MAX_BACKGROUND,
        }
        return "; ".join(reason for reason, failed in failures.items() if failed) or None


def measure(original: Pixels, generated: Pixels, mask: Mask) -> Measures:
    """Judge an engine's whole output, as it will look once only `mask` is taken from it."""
    pools: dict[str, list[Field]] = {}
    for window, part in regions(mask, _SURROUNDINGS_PX):
        before = luminance(original[window])
        after = np.where(mask[window], luminance(generated[window]), before)
        for key, values in _observations(before, after, part).items():
            pools.setdefault(key, []).append(values)
    # A floor of a twentieth of a grey level keeps the ratios finite on flat images.
    mean = {key: np.concatenate([*pool, [0]]).mean() + 0.05 for key, pool in pools.items()}
    sharpness = (mean["fine"] - 0.05) / mean["coarse"]
    texture = sharpness / (mean["fine_before"] / mean["coarse_before"])
    boundary = mean["edge"] / max(mean["inner"], mean["edge_before"])
    figures = texture, boundary, _drift(original, generated, mask), mean["change"] - 0.05
    return Measures(*(round(float(figure), 3) for figure in figures))


def _observations(before: Field, after: Field, part: Mask) -> dict[str, Field]:
    core = ~grown(~part, 5)
    core = core if core.any() else part
    fine, coarse = detail(after)
    fine_before, coarse_before = detail(before)

    def steps(grey: Field, pairs: np.ufunc) -> Field:
        down, across = np.abs(np.diff(grey, axis=0)), np.abs(np.diff(grey, axis=1))
        return np.append(down[pairs(part[1:], part[:-1])], across[pairs(part[:, 1:], part[:, :-1])])

    return {
        "fine": fine[core],
        "coarse": coarse[core],
        "fine_before": fine_before.ravel(),
        "coarse_before": coarse_before.ravel(),
        "edge": steps(after, np.not_equal),
        "edge_before": steps(before, np.not_equal),
        "inner": steps(after, np.logical_and),
        "change": np.abs(after - before)[part],
    }


def _drift(original: Pixels, generated: Pixels, mask: Mask) -> float:
    outside = (~mask).view(np.uint8)
    if not cv2.norm(original, generated, cv2.NORM_INF, outside):
        return 0.0
    difference = (generated.astype(np.float32) - original) * outside[..., None]
    return float(np.abs(blur(difference, 2))[~mask].mean())


def apply_verdicts(samples: list[Feature], path: StrPath) -> list[Feature]:
    """Let a person's verdicts overrule the screening, both ways."""
    verdicts = read_verdicts(path)
    unknown = verdicts.keys() - {sample["properties"]["name"] for sample in samples}
    if unknown:
        _log.warning("%s: %d names match no sample, such as %s", path, len(unknown), min(unknown))
    return [
        with_properties(sample, rejected=verdicts[name], reviewed=True)
        if (name := sample["properties"]["name"]) in verdicts
        else sample
        for sample in samples
    ]


def read_verdicts(path: StrPath) -> dict[str, str | None]:
    """Each judged sample's reason for rejection, or None, from a reviewed stream or a list."""
    text = read_text(Path(path))
    if text.lstrip("\x1e \r\n").startswith("{"):
        features = (f for part in parse_parts(text.encode(), str(path)) for f in part.features)
        judged = (sample["properties"] for sample in of_kind(features, "sample"))
        return {str(p.get("name")): p.get("rejected") or None for p in judged if p.get("reviewed")}
    verdicts = {}
    for number, line in enumerate(text.splitlines(), 1):
        if row := _VERDICT.match(line):
            verdicts[row[1]] = _BY_VERDICT if row[2].lower() == "reject" else None
        elif not _NO_VERDICT.match(line):
            raise InputError(f"{path}: line {number} is not NAME,accept or NAME,reject; mend it")
    return verdicts
