"""Pictures of samples and frames, as large as fits in a page."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roaddmg.core.progress import progress
from roaddmg.review.document import encode_picture, page_bytes

LEAST_BYTES = 1000
"""About what the smallest useful picture adds to a page."""

_STEPS = (
    *((1024, 80), (1024, 55), (768, 55), (640, 50), (512, 50)),
    *((384, 50), (320, 45), (256, 45), (192, 40), (160, 35), (128, 30)),
)
"""Longest side and quality, from the best down."""
_PROBED = 16


class Photo(NamedTuple):
    """Held as JPEG until the page's room is known, since thousands would not fit in memory."""

    jpeg: bytes
    side: int
    minor: bool
    """Whether it gives up room first, like a frame in which nothing was found."""

    @classmethod
    def of(cls, pixels: NDArray[np.uint8], *, minor: bool = False) -> "Photo":
        image = Image.fromarray(pixels)
        image.thumbnail((_STEPS[0][0],) * 2)
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=93, subsampling=0)
        return cls(jpeg.getvalue(), max(image.size), minor)

    def side_at(self, step: int) -> int:
        lag = min(step, 3) if self.minor else 0
        return min(self.side, _STEPS[min(step + lag, len(_STEPS) - 1)][0])

    def encode(self, step: int) -> bytes:
        with Image.open(io.BytesIO(self.jpeg)) as image:
            image.thumbnail((self.side_at(step),) * 2)
            return encode_picture(np.asarray(image), _STEPS[step][1])


class Photos(NamedTuple):
    pictures: list[bytes]
    reduced_to: int | None
    """The least longest side among those that had to shrink."""
    full_bytes: int
    """About what they would add to a page without shrinking."""


def fit_photos(photos: Sequence[Photo], room: float) -> Photos | None:
    """Pictures that add at most `room` bytes to a page, or None if the smallest don't fit."""
    if not photos:
        return Photos([], None, 0)
    full_bytes = _estimate(photos, 0)
    for step in range(len(_STEPS)):
        if step + 1 < len(_STEPS) and (_estimate(photos, step) if step else full_bytes) > room:
            continue
        pictures = [photo.encode(step) for photo in progress(photos, "picture")]
        if page_bytes(pictures) <= room:
            sides = [p.side_at(step) for p in photos if p.side_at(step) < p.side]
            return Photos(pictures, min(sides, default=None), full_bytes)
    return None


def _estimate(photos: Sequence[Photo], step: int) -> int:
    probed = [photos[i] for i in np.random.default_rng(0).permutation(len(photos))[:_PROBED]]
    return page_bytes(photo.encode(step) for photo in probed) * len(photos) // len(probed)
