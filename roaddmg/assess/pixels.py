"""Scores by pixel, from counts pooled over all images: the paper's Tables 1 to 5."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from roaddmg.assess.metrics import Counts, shown
from roaddmg.assess.pixel_labels import (
    Labelled,
    Labels,
    find_labelled,
    model_labels,
    raster_labels,
    rasters_at,
    sample_labels,
    values_in,
)
from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.core.progress import progress
from roaddmg.core.samples import Mask, accepted, check_size, streams_in
from roaddmg.models.file import load_model
from roaddmg.models.runtime import choose_device, load_runtime

_CLASSES = ("intact", "damaged")
_MEASURES = ("iou", "precision", "recall", "f1")
_log = logging.getLogger(__name__)


def holds_pixels(path: StrPath) -> bool:
    """Whether a reference is a label raster, a folder of them, or samples."""
    file = Path(path)
    if file.is_dir():
        # A Copernicus product may come with a picture of its map.
        return bool(streams_in(file) or (rasters_at(file) and not any(file.glob("*.shp"))))
    if rasters_at(file):
        return True
    with file.open("rb") as stream:
        return b'"kind":"sample"' in b"".join(stream.read(4096).split())


def score_pixels(predicted: Sequence[StrPath], gt: StrPath) -> dict[str, Any]:
    """Compare label rasters or samples with the reference's of the same names."""
    found, reference = find_labelled(predicted), find_labelled([gt])
    if len(found) == len(reference) == 1:
        found = dict(zip(reference, found.values(), strict=True))
    if strangers := found.keys() - reference.keys():
        raise InputError(
            f"{gt}: has nothing named {min(strangers)}; give both sides the same names"
        )
    if len(found) < len(reference):
        _log.warning("%s: only %d of its %d images are predicted", gt, len(found), len(reference))
    return _scores(_pairs({name: (found[name], reference[name]) for name in found}), str(gt))


def score_model(
    samples: list[Feature], model: StrPath, *, split: str = "test", device: str = "auto"
) -> dict[str, Any]:
    """Run a model on the samples of one `split`, or `all`, and compare it with their labels."""
    chosen = [s for s in accepted(samples) if split in ("all", s["properties"]["split"])]
    if not chosen:
        raise InputError(f"--split {split}: no sample is in it; add sources, or try --split all")
    loaded = load_model(model, "roads")
    runtime = load_runtime(loaded, choose_device(device))
    pairs = (
        (
            sample["properties"]["name"],
            model_labels(sample, loaded.info, runtime),
            sample_labels(sample),
        )
        for sample in progress(chosen, "sample")
    )
    return _scores(pairs, f"--split {split}")


def format_pixel_scores(scores: dict[str, Any]) -> str:
    means = {**scores, "iou": scores["miou"]}
    rows = [(name, scores[name]) for name in _CLASSES] + [("mean", means)]
    lines = [f"{'':<8}" + "".join(f"{title:>11}" for title in ("IoU", "precision", "recall", "F1"))]
    lines += [
        f"{name:<8}" + "".join(f"{shown(row[m]):>11}" for m in _MEASURES) for name, row in rows
    ]
    lines.append(
        f"{scores['pixels']:,} pixels of {scores['samples']:,} images; "
        f"{scores['unknown_pixels']:,} left out as unknown"
    )
    if scores["classes"] == 1:
        lines.append("One side does not mark intact road, so only damage is scored.")
    return "\n".join(lines)


def _pairs(named: dict[str, tuple[Labelled, Labelled]]) -> Iterator[tuple[str, Labels, Labels]]:
    """An image may lack a class, so what the values mean is decided over all the rasters."""
    values = {
        item: values_in(item) for pair in named.values() for item in pair if isinstance(item, Path)
    }
    three = any(2 in (found or ()) for found in values.values())

    def labels(item: Labelled, in_use: set[int], onto: Labelled | None = None) -> Labels:
        if not isinstance(item, Path):
            return sample_labels(item)
        classes = in_use | {2} if three and 1 in in_use else in_use
        return raster_labels(item, None if values[item] is None else classes, onto)

    def used(side: int) -> set[int]:
        rasters = (item for pair in named.values() if isinstance(item := pair[side], Path))
        return {value for raster in rasters for value in values[raster] or ()}

    ours, theirs = used(0), used(1)
    for name, (found, truth) in named.items():
        yield name, labels(found, ours, truth), labels(truth, theirs)


def _scores(pairs: Iterable[tuple[str, Labels, Labels]], reference: str) -> dict[str, Any]:
    pooled = {name: np.zeros(4, np.int64) for name in _CLASSES}
    images = unknown = 0
    with_roads = True
    for name, found, truth in pairs:
        check_size(f"the prediction for {name}", found.known, truth.known.shape)
        known = found.known & truth.known
        images += 1
        unknown += known.size - int(np.count_nonzero(known))
        damaged, flagged = truth.debris, found.debris
        if truth.road is not None:
            damaged = damaged & truth.road
            flagged = flagged & (truth.road if found.road is None else found.road)
        pooled["damaged"] += _counts(damaged, flagged, known)
        if truth.road is None or found.road is None:
            with_roads = False
        else:
            pooled["intact"] += _counts(truth.road & ~damaged, found.road & ~flagged, known)
    if not pooled["damaged"].any():
        raise InputError(f"{reference}: no pixel is labelled on both sides; check the pair")
    counts = {name: Counts(*pooled[name].tolist()) for name in _CLASSES}
    if not with_roads:
        counts["intact"] = Counts(0, 0, 0, 0)
    table = {name: {m: getattr(counts[name], m) for m in _MEASURES} for name in _CLASSES}
    scored = _CLASSES if with_roads else ("damaged",)
    iou, *others = (_mean([table[name][m] for name in scored]) for m in _MEASURES)
    return {
        "samples": images,
        "pixels": int(pooled["damaged"].sum()),
        "unknown_pixels": unknown,
        "classes": len(scored),
        **table,
        "miou": iou,
        **dict(zip(_MEASURES[1:], others, strict=True)),
    }


def _counts(truth: Mask, flagged: Mask, known: Mask) -> list[int]:
    cells = (truth & flagged, ~truth & flagged, truth & ~flagged, ~truth & ~flagged)
    return [int(np.count_nonzero(cell & known)) for cell in cells]


def _mean(values: list[Any]) -> float | None:
    return None if None in values else fmean(values)
