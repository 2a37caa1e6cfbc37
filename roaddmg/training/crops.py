"""Batches of augmented crops. Each is a pure function of the seed and the step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roaddmg.core.features import Feature
from roaddmg.core.jobs import WHOLE, Shard
from roaddmg.core.samples import LABELS, UNKNOWN, Pixels
from roaddmg.models.file import ModelInfo
from roaddmg.training import augment, veils
from roaddmg.training.recipe import Recipe
from roaddmg.training.tile import Tile, read_tile

_CACHE_BYTES = 3 * 1024**3


def load_tile(sample: Feature, info: ModelInfo) -> Tile:
    tile = read_tile(sample, info.resolution_m or sample["properties"]["resolution_m"])
    if "hidden" in info.outputs and not sample["properties"].get("hidden"):
        tile.planes[..., LABELS.index("hidden")] = veils.visibility(tile.image, tile.planes[..., 0])
    return tile


def network_input(tile: Tile, info: ModelInfo) -> Pixels:
    return np.dstack([tile.image, tile.planes[..., 3]]) if "prior" in info.inputs else tile.image


@dataclass
class Batches:
    """Item `step` is (pixels N×H×W×C, labels N×H×W×3), for this process's share of the batch."""

    sets: Sequence[Sequence[Feature]]
    weights: Sequence[float]
    info: ModelInfo
    recipe: Recipe
    seed: int
    share: Shard = WHOLE
    _cache: dict[tuple[int, int], Tile] = field(default_factory=dict)
    _cached_bytes: int = 0

    def __getitem__(self, step: int) -> tuple[Pixels, Pixels]:
        slots = range(self.share.number, self.recipe.batch_size, self.share.total)
        crops = [self._crop(np.random.default_rng([self.seed, step, slot])) for slot in slots]
        return (
            np.stack([network_input(crop, self.info) for crop in crops]),
            np.stack([crop.planes[..., :3] for crop in crops]),
        )

    def _tile(self, rng: Generator) -> Tile:
        chosen = int(rng.choice(len(self.sets), p=np.divide(self.weights, sum(self.weights))))
        key = chosen, int(rng.integers(len(self.sets[chosen])))
        tile = self._cache.get(key) or load_tile(self.sets[chosen][key[1]], self.info)
        if key not in self._cache and self._cached_bytes < _CACHE_BYTES:
            self._cache[key] = tile
            self._cached_bytes += tile.image.nbytes + tile.planes.nbytes
        return tile

    def _crop(self, rng: Generator) -> Tile:
        tile, size = self._tile(rng), self.recipe.crop
        paper = self.recipe.augment == "paper"
        centre = _centre(tile.planes[..., 0], size, rng.random() < self.recipe.focus, rng)
        linear = _paper_turn(rng) if paper else _any_turn(rng)
        matrix = np.column_stack([linear, (size - 1) / 2 - linear @ centre])
        pixels = cv2.warpAffine(
            tile.image, matrix, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        planes = cv2.warpAffine(
            tile.planes,
            matrix,
            (size, size),
            flags=cv2.INTER_NEAREST,
            borderMode=cv2.BORDER_REFLECT,
        )
        image = pixels * np.float32(1 / 255)
        if paper:
            image = augment.paper_colours(image, rng)
        else:
            image = augment.change_scene(image, rng)
            if "hidden" in self.info.outputs:
                labels = {role: planes[..., index] for index, role in enumerate(LABELS)}
                image = veils.add_veil(image, labels, rng)
            image = augment.change_sensor(image, rng)
        return Tile(augment.to_bytes(image), np.asarray(planes))


def _centre(debris: Pixels, size: int, on_debris: bool, rng: Generator) -> NDArray[Any]:
    """The x and y of a crop's centre: near debris if asked, else near any labelled pixel."""
    coarse = debris[::8, ::8]
    wanted = coarse == 1 if on_debris and (coarse == 1).any() else coarse != UNKNOWN
    places = np.argwhere(wanted if wanted.any() else ~wanted)
    centre = places[rng.integers(len(places))] * 8 + rng.uniform(-0.35, 0.35, 2) * size
    shape = np.array(debris.shape)
    margin = np.minimum(size, shape) / 2
    return np.asarray(centre.clip(margin, shape - margin)[::-1] - 0.5)


def _paper_turn(rng: Generator) -> NDArray[Any]:
    flips = np.where(rng.random(2) < (0.5, 0.3), -1, 1)
    return np.asarray(cv2.getRotationMatrix2D((0, 0), rng.uniform(-10, 10), 1)[:, :2] * flips)


def _any_turn(rng: Generator) -> NDArray[Any]:
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), np.exp(rng.uniform(-0.25, 0.25)))
    return np.asarray(turn[:, :2] * (rng.choice([-1, 1]), 1))
