"""Scoring frames against labels: by photo, and by patch where the labels say where."""

import filecmp
import os
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from roaddmg.assess.metrics import Counts, average_precision, ratio, roc_auc, shown
from roaddmg.assess.photo_labels import Label, read_labels, regrid
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, nested, of_kind

_ROWS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mcc": "MCC",
    "accuracy": "accuracy",
    "false_alarm_rate": "intact flagged",
    "ap": "average precision",
    "roc_auc": "ROC-AUC",
    "damaged_share": "damaged share",
    "f1_flag_all": "F1 of flagging all",
}


def binary_scores(truth: ArrayLike, flagged: ArrayLike, confidence: ArrayLike) -> dict[str, Any]:
    counts = Counts.of(truth, flagged)
    return {
        **{
            name: getattr(counts, name) for name in ("precision", "recall", "f1", "mcc", "accuracy")
        },
        "false_alarm_rate": ratio(counts.fp, counts.fp + counts.tn),
        "ap": average_precision(truth, confidence),
        "roc_auc": roc_auc(truth, confidence),
        "damaged_share": counts.positive_share,
        "f1_flag_all": counts.flagging_all.f1,
        **counts._asdict(),
    }


def score_frames(frames: list[Feature], gt: Path) -> dict[str, Any]:
    """`gt` is a folder of labelled photos or of photos with masks, or a CSV file."""
    labels = read_labels(Path(gt))
    index = _LabelIndex(labels, gt)
    photos, patches, used = [], [], set()
    unlabelled = unusable = 0
    for frame in of_kind(frames, "frame"):
        properties = frame["properties"]
        label = index.find(str(properties.get("source")), properties.get("time_s") or 0)
        if label is None:
            unlabelled += 1
        elif properties.get("damaged") is None:
            unusable += 1
        else:
            used.add(id(label))
            flagged = bool(properties["damaged"])
            photos.append((label.damaged, flagged, properties.get("confidence") or 0))
            patches += _patch_cases(frame, label) if label.located else []
    if not photos:
        raise InputError(
            f"{gt}: labels none of the usable frames; its first is {labels[0].name}, "
            "so check that it names the same files"
        )
    damaged = [id(label) in used for label in labels if label.damaged]
    return {
        "by_photo": binary_scores(*zip(*photos, strict=True)),
        "by_patch": binary_scores(*zip(*patches, strict=True)) if patches else None,
        "left_out": {
            "unlabelled_frames": unlabelled,
            "unusable_frames": unusable,
            "unscored_labels": len(labels) - len(used),
        },
        "damage_analysed": ratio(sum(damaged), len(damaged)),
    }


def format_frame_scores(result: dict[str, Any]) -> str:
    columns = {unit: result[f"by_{unit}"] for unit in ("photo", "patch") if result[f"by_{unit}"]}
    table = [["", *(f"by {unit}" for unit in columns)]]
    table += [[title, *(shown(c[key]) for c in columns.values())] for key, title in _ROWS.items()]
    table += [[key.upper(), *(f"{c[key]:.0f}" for c in columns.values())] for key in Counts._fields]
    lines = [f"{title:<20}" + "".join(f"{cell:>10}" for cell in cells) for title, *cells in table]
    left_out = (f"{count} {name.replace('_', ' ')}" for name, count in result["left_out"].items())
    lines += ["", f"Left out: {', '.join(left_out)}."]
    return "\n".join(
        [*lines, f"Share of the damage labels scored: {shown(result['damage_analysed'])}"]
    )


def _patch_cases(frame: Feature, label: Label) -> list[tuple[bool, bool, float]]:
    """A mask is judged on the model's grid; a table's patches on their own."""
    grid = np.array(nested(frame, "patches") or [], np.float32, ndmin=2)
    if not grid.size:
        return []
    truth = label.patches if label.patches is not None else label.shares(*grid.shape)
    assert truth is not None
    known = ~np.isnan(truth)
    scores = regrid(grid, *truth.shape)[known]
    return list(zip(truth[known] >= 0.5, scores >= 0.5, scores, strict=True))


class _LabelIndex:
    """Finds the label whose name, as the folder or the table gives it, ends a source's path."""

    def __init__(self, labels: list[Label], gt: Path) -> None:
        self._gt = gt
        self._sources: dict[str, str] = {}
        self._by_name = defaultdict(list)
        for label in labels:
            self._by_name[_parts(label.name)].append(label)

    def find(self, source: str, time_s: float) -> Label | None:
        parts = _parts(source)
        # A relative source may lack the label's folders, which its place then supplies.
        for path in (parts, _parts(os.path.abspath(source))):
            for start in range(len(path)):
                if labels := self._by_name.get(path[start:]):
                    return self._at(labels, source, time_s)
        return None

    def _at(self, labels: list[Label], source: str, time_s: float) -> Label | None:
        labelled = labels[0].path
        # Collections number their photos alike: a namesake with other bytes is another photo.
        if labelled.is_file() and os.path.isfile(source) and not filecmp.cmp(labelled, source):
            return None
        found = [label for label in labels if label.span[0] <= time_s < label.span[1]]
        if len({label.damaged for label in found}) > 1:
            raise InputError(f"{self._gt}: calls {found[0].name} damaged and intact; keep one row")
        if found and self._sources.setdefault(found[0].name, source) != source:
            raise InputError(f"{self._gt}: {found[0].name} fits several photos; add its folder")
        return found[0] if found else None


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(normalize("NFC", path).replace("\\", "/")).parts
