"""Labelled photos and patches, read at the working scale."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from roaddmg.assess.photo_labels import Label, read_labels
from roaddmg.core.errors import InputError
from roaddmg.core.progress import progress
from roaddmg.ground.photos import read_pixels
from roaddmg.ground.scale import Pixels, Scale, resize

Unit = Literal["auto", "photo", "patch"]

LARGEST_PATCH = 128

log = logging.getLogger(__name__)


class Example(NamedTuple):
    label: Label
    pixels: Pixels
    group: str
    """The photo or video it comes from. A group is never on both sides of a fold."""
    source: Path


def read_examples(sources: Sequence[Path], scale: Scale, unit: Unit) -> list[Example]:
    files = {label.path.resolve(): (label, s) for s in sources for label in read_labels(s)}
    examples = [_example(*file, scale, unit) for file in progress(files.values(), "file")]
    damaged = sum(example.label.damaged for example in examples)
    log.info("read %d with damage and %d without", damaged, len(examples) - damaged)
    if not damaged or all(e.label.damaged and not e.label.located for e in examples):
        raise InputError(
            f"{sources[0]}: has no {'intact' if damaged else 'damage'} examples; "
            "training needs both damage/ and intact/"
        )
    return examples


def _example(label: Label, source: Path, scale: Scale, unit: Unit) -> Example:
    pixels = read_pixels(label.path, scale.short_side)
    small = max(pixels.shape) <= LARGEST_PATCH and not label.located
    if unit == "patch" or (unit == "auto" and small):
        # Patches are commonly named for their photo, then numbered: street7_003.png.
        photo = re.sub(r"([_-](patch|[rcxyp])?_?\d+){1,2}$", "", label.path.stem)
        photo = photo if re.search(r"\d", photo) else re.sub(r"(?<=\d)[_-].*", "", label.path.stem)
        patch = resize(pixels, scale.patch, scale.patch)
        return Example(label, patch, label.group or photo, source)
    return Example(label, scale.apply(pixels), label.group or str(label.path), source)
