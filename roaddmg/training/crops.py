"""Batches of augmented crops. Each is a pure function of the seed and the step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from roaddmg.core.features import Feature
from roaddmg.core.jobs import WHOLE, Shard
from roaddmg.core.samples import LABELS, UNKNOWN, Pixels, read_plane
from roaddmg.models.file import ModelInfo
from roaddmg.synthesis.fields import blur, grown
from roaddmg.training import augment, veils
from roaddmg.training.augment import Floats
from roaddmg.training.clutter import add_clutter
from roaddmg.training.recipe import Recipe
from roaddmg.training.tile import Tile, read_tile

LESSON_STRIDE = 16
LESSON_FEATURES = 48

_CACHE_BYTES = 3 * 1024**3


def load_tile(sample: Feature, info: ModelInfo) -> Tile:
    tile = read_tile(sample, info.resolution_m or sample["properties"]["resolution_m"])
    if "hidden" in info.outputs and not sample["properties"].get("hidden"):
        tile.planes[..., LABELS.index("hidden")] = veils.visibility(tile.image, tile.planes[..., 0])
    return tile


def network_input(tile: Tile, info: ModelInfo) -> Pixels:
    return np.dstack([tile.image, tile.planes[..., 3]]) if "prior" in info.inputs else tile.image


class Crop(NamedTuple):
    pixels: Pixels
    """H×W×C, as the network takes them."""
    labels: Pixels
    lesson: Floats
    """A teacher's features for each `LESSON_STRIDE` pixels; zero where there are none."""


class _Ground(NamedTuple):
    """A crop before its light and weather are changed."""

    image: Floats
    planes: Pixels
    lesson: Floats


@dataclass
class Batches:
    """Item `step` is this process's share of that step's crops."""

    sets: Sequence[Sequence[Feature]]
    weights: Sequence[float]
    info: ModelInfo
    recipe: Recipe
    seed: int
    share: Shard = WHOLE
    lessons: Mapping[str, Floats] = field(default_factory=dict)
    """By the path of a tile's image."""
    _cache: dict[str, Tile] = field(default_factory=dict)
    _cached_bytes: int = 0

    def __post_init__(self) -> None:
        self._debris = [
            np.array([_debris_side(sample) if self.recipe.focus else 0 for sample in samples])
            for samples in self.sets
        ]

    def __getitem__(self, step: int) -> Crop:
        slots = range(self.share.number, self.recipe.batch_size, self.share.total)
        crops = [self._crop(np.random.default_rng([self.seed, step, slot])) for slot in slots]
        abutting = self.info.arch == "compact" and self.recipe.crop % LESSON_STRIDE == 0
        join = _mosaic if self.recipe.mosaic and abutting else np.stack
        return Crop(*map(join, zip(*crops, strict=True)))

    def _sample(self, on_debris: bool, rng: Generator) -> Feature:
        chosen = rng.choice(len(self.sets), p=np.divide(self.weights, sum(self.weights)))
        debris = self._debris[chosen]
        chances = debris / debris.sum() if on_debris and debris.any() else None
        return self.sets[chosen][rng.choice(len(debris), p=chances)]

    def _tile(self, sample: Feature) -> Tile:
        key = repr(sample["properties"])
        tile = self._cache.get(key) or load_tile(sample, self.info)
        if key not in self._cache and self._cached_bytes < _CACHE_BYTES:
            self._cache[key] = tile
            self._cached_bytes += tile.image.nbytes + tile.planes.nbytes
        return tile

    def _crop(self, rng: Generator) -> Crop:
        ground = self._ground(rng.random() < self.recipe.focus, rng)
        if rng.random() < self.recipe.transplant:
            ground = _transplanted(ground, self._ground(True, rng), rng)
        image, planes, lesson = ground
        if self.recipe.augment == "paper":
            image = augment.paper_colours(image, rng)
        else:
            labels = {role: planes[..., index] for index, role in enumerate(LABELS)}
            image = augment.change_scene(add_clutter(image, labels, rng), rng)
            if "hidden" in self.info.outputs:
                image = veils.add_veil(image, labels, rng)
            image = augment.change_sensor(image, rng)
            lesson[labels["hidden"][::LESSON_STRIDE, ::LESSON_STRIDE] == 1] = 0
        pixels = network_input(Tile(augment.to_bytes(image), planes), self.info)
        return Crop(pixels, planes[..., :3], lesson)

    def _ground(self, on_debris: bool, rng: Generator) -> _Ground:
        sample, size = self._sample(on_debris, rng), self.recipe.crop
        tile = self._tile(sample)
        centre = _centre(tile.planes[..., 0], size, on_debris, rng)
        turn = _paper_turn(rng) if self.recipe.augment == "paper" else _any_turn(rng)
        image = _warped(tile.image, turn, centre, size, cv2.INTER_CUBIC) * np.float32(1 / 255)
        planes = _warped(tile.planes, turn, centre, size, cv2.INTER_NEAREST)
        cells = -(-size // LESSON_STRIDE)
        lesson = np.zeros((cells, cells, LESSON_FEATURES), np.float32)
        if (whole := self.lessons.get(sample["properties"]["image"])) is not None:
            scale = sample["properties"]["resolution_m"] / (self.info.resolution_m or 1)
            middle = (centre + 0.5) / (LESSON_STRIDE * scale) - 0.5
            lesson = _warped(whole, turn * scale, middle, cells, cv2.INTER_LINEAR)
        return _Ground(image, planes, lesson)


def _mosaic(crops: Sequence[Floats]) -> Floats:
    """A batch of one image, as nearly square as the number of crops allows.

    In a small crop every deep feature reaches the padding. A network that is used to it is
    off by an arbitrary amount in the middle of a large block.
    """
    count = len(crops)
    across = max(n for n in range(1, math.isqrt(count) + 1) if count % n == 0)
    return np.vstack([np.hstack(crops[i : i + across]) for i in range(0, count, across)])[None]


def _transplanted(host: _Ground, donor: _Ground, rng: Generator) -> _Ground:
    """With the donor's rubble, so that no town or season stands for damage.

    Some of its other ground comes too, or the seams would.
    """
    debris, road, hidden = (LABELS.index(role) for role in ("debris", "road", "hidden"))
    rubble = donor.planes[..., debris] == 1
    other = augment.fractal(len(rubble), rng, 3, 2) > rng.uniform(0.55, 0.8)
    moved = grown(rubble, 2 * int(rng.integers(1, 6)) + 1) | other
    opacity = blur(moved.astype(np.float32), rng.uniform(1, 2.5))
    gain = np.divide(*(np.add(cv2.mean(g.image)[:3], 0.05) for g in (host, donor))) ** rng.random()
    image = augment.blend(host.image, donor.image * gain.astype(np.float32), opacity)
    for plane in (debris, hidden):
        np.copyto(host.planes[..., plane], donor.planes[..., plane], where=moved)
    host.planes[..., road][moved & ~rubble] = UNKNOWN
    share = cv2.resize(opacity, host.lesson.shape[:2], interpolation=cv2.INTER_AREA)[..., None]
    return _Ground(image, host.planes, host.lesson * (share < 0.3) + donor.lesson * (share > 0.7))


def _debris_side(sample: Feature) -> float:
    """The root of a tile's debris, so that large fields count for more but not for all."""
    path = sample["properties"].get("debris")
    return float(np.sqrt(np.count_nonzero(read_plane(path) == 1))) if path else 0.0


def _warped(layers: Floats, turn: Floats, centre: Floats, size: int, method: int) -> Floats:
    matrix = np.column_stack([turn, (size - 1) / 2 - turn @ centre])
    return cv2.warpAffine(layers, matrix, (size, size), None, method, cv2.BORDER_REFLECT)


def _centre(debris: Pixels, size: int, on_debris: bool, rng: Generator) -> Floats:
    """The x and y of a crop's centre: near debris if asked, else near any labelled pixel."""
    coarse = debris[::8, ::8]
    wanted = coarse == 1 if on_debris and (coarse == 1).any() else coarse != UNKNOWN
    places = np.argwhere(wanted if wanted.any() else ~wanted)
    centre = places[rng.integers(len(places))] * 8 + rng.uniform(-0.35, 0.35, 2) * size
    shape = np.array(debris.shape)
    margin = np.minimum(size, shape) / 2
    return np.asarray(centre.clip(margin, shape - margin)[::-1] - 0.5)


def _paper_turn(rng: Generator) -> Floats:
    flips = np.where(rng.random(2) < (0.5, 0.3), -1, 1)
    return np.asarray(cv2.getRotationMatrix2D((0, 0), rng.uniform(-10, 10), 1)[:, :2] * flips)


def _any_turn(rng: Generator) -> Floats:
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), np.exp(rng.uniform(-0.25, 0.25)))
    return np.asarray(turn[:, :2] * (rng.choice([-1, 1]), 1))
