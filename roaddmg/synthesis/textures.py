"""Real debris, cut into square chips from images, chip sheets and labelled samples."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.core.sample_folder import holds_samples
from roaddmg.core.samples import (
    Mask,
    Pixels,
    accepted,
    check_painted,
    check_size,
    plane_of,
    read_image,
    read_plane,
    read_samples,
)
from roaddmg.synthesis.fields import blur, detail, luminance
from roaddmg.synthesis.pairs import IMAGE_SUFFIXES, images_in, mask_beside

CHIP_RESOLUTION_M = 0.5
Family = list[Pixels]
"""Chips that look alike, because they are from one image or scene."""

_SIDES_PX = (64, 48, 32, 24, 16)
_SHEET = re.compile(r"-([1-9]\d+)px$")
_INTACT = re.compile(r"(?<![a-z])intact(?![a-z])", re.IGNORECASE)
_log = logging.getLogger(__name__)


def read_textures(source: StrPath) -> list[Family]:
    """From an image, a folder of images, or a folder or stream of samples."""
    path = Path(source)
    if path.is_dir() and not holds_samples(path):
        images = images_in(path)
        debris = [i for i in images if not _INTACT.search(str(i.relative_to(path.parent)))]
        if len(debris) < len(images):
            _log.info("%s: left out %d images named intact", source, len(images) - len(debris))
        families = [_chips_of_image(image) for image in debris]
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        families = [] if _INTACT.search(path.stem) else [_chips_of_image(path)]
    else:
        families = _chips_of_samples(accepted(read_samples([source])))
    if not any(families):
        raise InputError(
            f"{source}: holds no debris at least {_SIDES_PX[-1]} px across; name images of rubble "
            "(not named intact), or training samples whose debris plane marks some"
        )
    return [family for family in families if family]


def _chips_of_image(path: Path) -> Family:
    image = read_image(path)
    if mask := mask_beside(path):
        plane = read_plane(mask)
        check_size(mask, plane, image.shape)
        return list(_squares(image, plane > plane.max() // 2))
    if sheet := _SHEET.search(path.stem):
        return _rubble_of_sheet(image, int(sheet[1]))
    return list(_squares(image, np.ones(image.shape[:2], bool)))


def _chips_of_samples(samples: list[Feature]) -> list[Family]:
    """Only training samples lend debris, so that none that is held out is trained on."""
    families: dict[str, Family] = {}
    for sample in samples:
        properties = sample["properties"]
        if properties["split"] != "train" or not properties.get("debris"):
            continue
        if not (read_plane(properties["debris"]) == 1).any():
            continue
        check_painted(sample)
        image = read_image(properties["image"])
        debris = plane_of(sample, "debris", image.shape)
        scale = properties["resolution_m"] / CHIP_RESOLUTION_M
        size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
        scaled = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.uint8)
        marked = cv2.resize(debris, size, interpolation=cv2.INTER_NEAREST_EXACT) == 1
        families.setdefault(properties["source"], []).extend(_squares(scaled, marked))
    return list(families.values())


def _squares(image: Pixels, debris: Mask) -> Iterator[Pixels]:
    """Squares that are debris throughout, the largest first, overlapping by up to a half."""
    area = cv2.integral(debris.astype(np.uint8))
    taken = np.zeros_like(debris)
    for side in _SIDES_PX:
        inside = area[side:, side:] - area[:-side, side:] - area[side:, :-side]
        whole = (inside + area[:-side, :-side])[::4, ::4] == side * side
        for top, left in (4 * np.argwhere(whole)).tolist():
            if not taken[top + side // 2, left + side // 2]:
                taken[top : top + side, left : left + side] = True
                yield image[top : top + side, left : left + side].copy()


def _rubble_of_sheet(sheet: Pixels, side: int) -> Family:
    """The third of a sheet's chips that is most evenly broken: few roofs, yards or trees."""
    rim = side // 16 + 1
    chips = [
        sheet[top + rim : top + side - rim, left + rim : left + side - rim]
        for top in range(0, sheet.shape[0] - side + 1, side)
        for left in range(0, sheet.shape[1] - side + 1, side)
    ]
    ranked = sorted((chip for chip in chips if np.ptp(chip) > 8), key=_brokenness, reverse=True)
    return ranked[: (len(ranked) + 2) // 3]


def _brokenness(chip: Pixels) -> float:
    grey = luminance(chip)
    green = np.mean(chip[..., 1] > np.maximum(chip[..., 0], chip[..., 2]))
    return float(np.median(detail(grey)[0]) / (blur(grey, 2).std() + 4) * (1 - green) ** 4)
