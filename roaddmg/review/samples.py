"""Samples as items to screen."""

from dataclasses import replace

import cv2
import numpy as np

from roaddmg.core.features import Feature
from roaddmg.core.progress import progress
from roaddmg.core.samples import Mask, check_size, plane_of, read_image
from roaddmg.review.items import Docket, Item, Paths, Subject, Verdict, number
from roaddmg.review.photos import Photo

SAMPLES = Subject(
    "sample",
    "samples",
    "rejected",
    "model_rejected",
    [Verdict("Accepted", "#2f9e6b", None), Verdict("Rejected", "#d6453d", "by a person")],
    1,
)

_MEASURES = ("texture", "boundary", "background")
_LEAST_SIDE = 256
_BACKGROUND_PX = 48
_CLEARANCE = np.ones((9, 9), np.uint8)
"""The outline keeps off the painted edge, which is what a person has to judge."""


def sample_docket(samples: list[Feature], photos: list[Photo]) -> Docket:
    """Every sample is queued, the accepted first and of those the damaged.

    Their pictures are appended to `photos`.
    """
    items = [_item(sample, photos) for sample in progress(samples, "sample")]
    queue = sorted(range(len(items)), key=lambda i: (items[i].verdict, not items[i].outline))
    return Docket(SAMPLES, items, queue)


def _item(sample: Feature, photos: list[Photo]) -> Item:
    properties = sample["properties"]
    reason = properties.get("rejected")
    measures = ((name, number(sample, name)) for name in _MEASURES)
    facts = [properties["split"], *(f"{n} {value:.2f}" for n, value in measures if value)]
    facts += [f"rejected: {reason}"] if reason else []
    item = SAMPLES.item(sample, properties["name"], facts, int(bool(reason)))

    image = read_image(properties["image"])
    pictures = {"Image": image}
    if properties.get("original"):
        pictures = {"Original": read_image(properties["original"]), "Painted": image}
        check_size(properties["original"], pictures["Original"], image.shape)
    if properties.get("mask"):
        marked = plane_of(sample, "mask", image.shape) > 0
        window = _around(marked)
    else:
        marked = plane_of(sample, "debris", image.shape) == 1
        window = np.s_[:, :]
    if not marked.any():
        item.facts.append("no damage is labelled")
    for label, pixels in pictures.items():
        item.pictures[label] = len(photos)
        photos.append(Photo.of(pixels[window], minor=label == "Original"))
    height, width = marked[window].shape
    return replace(item, size=(width, height), outline=_outline(marked[window]))


def _around(marked: Mask) -> tuple[slice, slice]:
    """A square with all that was painted and some background, moved to lie inside the image."""
    if not marked.any():
        return np.s_[:, :]
    left, top, width, height = cv2.boundingRect(marked.astype(np.uint8))
    side = max(_LEAST_SIDE, max(width, height) + 2 * _BACKGROUND_PX)
    centre = np.array([top + height // 2, left + width // 2])
    row, column = np.maximum(0, np.minimum(centre - side // 2, np.array(marked.shape) - side))
    return np.s_[row : row + side, column : column + side]


def _outline(marked: Mask) -> Paths:
    grown = cv2.dilate(marked.astype(np.uint8), _CLEARANCE)
    contours, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(each, 1, True).astype(int).ravel().tolist() for each in contours)
    return [ring + ring[:2] for ring in rings]
