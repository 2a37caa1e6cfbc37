"""The engine that needs no weights: real or procedural debris, matched to the scene."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from roaddmg.core.files import StrPath
from roaddmg.core.jobs import cores, digest
from roaddmg.core.samples import Mask, Pixels
from roaddmg.synthesis import matching
from roaddmg.synthesis.fields import Field, blur, depth, detail, luminance, noise, regions
from roaddmg.synthesis.painter import Canvas
from roaddmg.synthesis.procedural import rubble_sheet
from roaddmg.synthesis.quilt import quilt
from roaddmg.synthesis.textures import CHIP_RESOLUTION_M, Family, read_textures

_PROCEDURAL_KINDS = 16
_CONTEXT_PX = 12
_LEAST_DETAIL = 0.02


class PastePainter:
    """Each of `textures` is drawn from equally often; with none, debris is procedural."""

    batch_size = 1

    def __init__(self, textures: Sequence[StrPath] = ()) -> None:
        self._libraries = [read_textures(source) for source in textures]
        chips = (chip for library in self._libraries for family in library for chip in family)
        contents = digest([zlib.crc32(chip.tobytes()) for chip in chips]) if textures else None
        self.settings: dict[str, Any] = {"engine": "paste", "textures": contents}
        self.threads = cores()

    def paint(self, canvases: list[Canvas]) -> list[Pixels]:
        return [self._paint(canvas) for canvas in canvases]

    def _paint(self, canvas: Canvas) -> Pixels:
        image, mask, resolution_m, rng = canvas
        light = matching.light_of(image)
        painted = image.copy()
        for window, heap in regions(mask, _CONTEXT_PX):
            scene = image[window].astype(np.float32)
            depth_m = depth(heap) * np.float32(resolution_m)
            height_m = matching.heap_height(depth_m, resolution_m, rng)
            debris = self._debris(heap, resolution_m, rng)
            debris = matching.lit(debris, height_m, light, resolution_m, rng)
            debris *= matching.sunlight(scene, light, resolution_m)[..., None]
            debris = matching.like_sensor(debris + light.black, scene, heap)
            cover = _cover(debris, depth_m, resolution_m, rng)
            blended = cv2.blendLinear(debris, scene, cover, 1 - cover)
            np.copyto(painted[window], cv2.convertScaleAbs(blended.clip(0)), where=heap[..., None])
        return painted

    def _debris(self, heap: Mask, resolution_m: float, rng: np.random.Generator) -> Field:
        rows, columns = heap.shape
        scale = resolution_m / CHIP_RESOLUTION_M
        shape = (max(2, round(rows * scale)), max(2, round(columns * scale)))
        debris = quilt(self._family(rng), shape, rng)
        grey = luminance(debris)
        lacking = 1 - detail(grey)[0].mean() / (_LEAST_DETAIL * (grey.mean() + 1))
        if lacking > 0:
            # Soil from coarser imagery would give itself away by its blur, so it gets stones.
            stones = luminance(quilt(_procedural(rng), shape, rng))
            debris *= (1 + lacking * (stones / stones.mean() - 1))[..., None]
        method = cv2.INTER_AREA if scale > 1 else cv2.INTER_CUBIC
        return cv2.resize(debris, (columns, rows), interpolation=method)

    def _family(self, rng: np.random.Generator) -> Family:
        if not self._libraries:
            return _procedural(rng)
        library = self._libraries[rng.integers(len(self._libraries))]
        sizes = np.array([sum(chip.size for chip in family) for family in library])
        return library[int(rng.choice(len(library), p=sizes / sizes.sum()))]


def _procedural(rng: np.random.Generator) -> Family:
    return [_sheet(int(rng.integers(_PROCEDURAL_KINDS)))]


@cache
def _sheet(kind: int) -> Pixels:
    return rubble_sheet(np.random.default_rng(kind), CHIP_RESOLUTION_M)


def _cover(debris: Field, depth_m: Field, resolution_m: float, rng: np.random.Generator) -> Field:
    """Opaque but for a fringe of a metre or two, where pieces lie apart on dusty ground."""
    grey = luminance(debris)
    pieces = grey - blur(grey, 2)
    fringe_m = 1.6 * np.exp(0.45 * noise(rng, grey.shape, 6 / resolution_m))
    inside = (depth_m - 0.6 * resolution_m) / fringe_m
    cover: Field = np.clip(inside * np.exp(0.4 * pieces / (pieces.std() + 1)), 0, 1)
    return cover
