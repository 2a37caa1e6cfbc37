"""Frames from photos and video as items to review."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import (
    DAMAGED,
    GRADE_COLOURS,
    NO_VISIBLE_DAMAGE,
    NOT_ANALYSED,
    Feature,
    nested,
)
from roaddmg.core.progress import progress
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import POINTS, parts_of, shapes_of
from roaddmg.ground.pictures import pictures_of
from roaddmg.review.items import Docket, Item, Subject, Verdict, number, paths_of, place_of
from roaddmg.review.photos import Photo

FRAMES = Subject(
    "frame",
    "frames",
    "damaged",
    "model_damaged",
    [
        Verdict(DAMAGED, GRADE_COLOURS[DAMAGED], True),
        Verdict(NO_VISIBLE_DAMAGE, GRADE_COLOURS[NO_VISIBLE_DAMAGE], False),
        Verdict(NOT_ANALYSED, GRADE_COLOURS[NOT_ANALYSED], None, dashed=True),
    ],
    1,
)

_SHORT_SIDE = 576
_log = logging.getLogger(__name__)


def frame_docket(frames: list[Feature], plane: MetricFrame | None, photos: list[Photo]) -> Docket:
    """Every frame is queued, the damaged first. Their pictures are appended to `photos`."""
    items = [_item(frame) for frame in frames]
    points, owners = parts_of(shapes_of(frames), POINTS)
    for owner, point in zip(owners, points, strict=True):
        items[owner].place = place_of(point)
    if plane:
        for owner, path in zip(owners, paths_of(plane.project(points)), strict=True):
            items[owner].paths = [path]

    by_source = defaultdict(list)
    for frame, item in zip(frames, items, strict=True):
        by_source[str(frame["properties"].get("source"))].append((number(frame, "time_s"), item))
    failures = []
    for source, timed in progress(by_source.items(), "file"):
        try:
            _add_pictures(Path(source), sorted(timed, key=lambda pair: pair[0] or 0), photos)
        except InputError as error:
            failures.append(error)
    if failures:
        _log.warning("files without pictures: %d. The first is %s", len(failures), failures[0])
    queue = sorted(range(len(items)), key=lambda i: (items[i].verdict, -(items[i].score or 0)))
    return Docket(FRAMES, items, queue)


def _item(frame: Feature) -> Item:
    properties = frame["properties"]
    title = Path(str(properties.get("source") or "Frame")).name
    if (time_s := number(frame, "time_s")) is not None:
        title += f" at {time_s // 60:.0f}:{time_s % 60:04.1f}"
    facts = [str(properties[key]) for key in ("time", "unusable") if properties.get(key)]
    damaged = properties.get("damaged")
    item = FRAMES.item(frame, title, facts, 2 if damaged is None else int(not damaged))
    item.score = number(frame, "confidence")
    if patches := nested(frame, "patches"):
        try:
            grid = np.array(patches, float).reshape(len(patches), -1)
        except (ValueError, TypeError) as error:
            raise InputError(f"{title}: its patches are not a grid; run patches again") from error
        hot = grid >= (number(frame, "threshold") or 0.5)
        item.heat = np.where(hot, np.rint(grid * 100), 0).astype(int).tolist()
    return item


def _add_pictures(
    source: Path, timed: list[tuple[float | None, Item]], photos: list[Photo]
) -> None:
    if not source.is_file():
        raise InputError(f"{source}: is not there; run review in the folder where patches ran")
    pictures = pictures_of(source, [time_s for time_s, _ in timed], _SHORT_SIDE)
    for (_, item), pixels in zip(timed, pictures, strict=True):
        item.size = pixels.shape[1], pixels.shape[0]
        item.pictures["Frame"] = len(photos)
        photos.append(Photo.of(pixels, minor=item.verdict > 0))
