"""What `inpaint` asks of an engine."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from roaddmg.core.samples import Mask, Pixels


class Canvas(NamedTuple):
    image: Pixels
    mask: Mask
    """What to paint; never empty."""
    resolution_m: float
    rng: np.random.Generator


class Painter(Protocol):
    settings: dict[str, Any]
    """All that decides how the result looks."""
    batch_size: int
    threads: int

    def paint(self, canvases: list[Canvas]) -> list[Pixels]:
        """Whole images. The caller judges what changed outside a mask, then discards it."""
