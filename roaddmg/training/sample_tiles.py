"""Cutting samples into training tiles at one resolution."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, make_feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import WHOLE, Shard, cores
from roaddmg.core.sample_folder import SampleFolder, inherited_shard, job_for
from roaddmg.core.samples import FILES, accepted, check_painted, with_properties
from roaddmg.training.tile import PLANES, read_tile

_log = logging.getLogger(__name__)


def tile_samples(
    samples: Sequence[Feature],
    output: StrPath,
    *,
    size: int = 512,
    resolution_m: float = 0.5,
    split: str | None = None,
    shard: Shard = WHOLE,
) -> list[Feature]:
    """Cut the samples that were not rejected. Tiles keep their source's split unless given one."""
    if samples and not accepted(samples) and inherited_shard(samples, shard) == WHOLE:
        raise InputError("every sample was rejected; see why with roaddmg review")
    settings = {"command": "tile", "size": size, "resolution_m": resolution_m, "split": split}
    folder = SampleFolder(output, settings, inherited_shard(samples, shard))

    def cut(sample: Feature) -> list[Feature]:
        check_painted(sample)
        given = sample["properties"]
        kept = {key: value for key, value in given.items() if key not in FILES}
        whole = read_tile(sample, resolution_m)
        tiles = []
        for row, column in product(*(tile_starts(side, size) for side in whole.image.shape[:2])):
            name = f"{given['name']}_{column}_{row}"
            image, planes = (layer[row : row + size, column : column + size] for layer in whole)
            present = {key: planes[..., i] for i, key in enumerate(PLANES) if given.get(key)}
            tiles.append(
                with_properties(
                    make_feature("sample", sample["geometry"], **kept),
                    name=name,
                    resolution_m=resolution_m,
                    split=split or given["split"],
                    **folder.write(name, image=image, **present),
                )
            )
        return tiles

    tiles = folder.fill([job_for(sample) for sample in accepted(samples)], cut, cores())
    note_splits(output, tiles)
    return tiles


def note_splits(output: StrPath, tiles: Sequence[Feature]) -> None:
    counts = Counter(tile["properties"]["split"] for tile in tiles)
    splits = ", ".join(f"{counts[split]} {split}" for split in ("train", "val", "test"))
    _log.info("%s: %d tiles (%s)", output, len(tiles), splits)


def tile_starts(length: int, size: int) -> list[int]:
    """Where tiles begin so that they cover `length`, overlapping as little as they can."""
    return list(map(int, np.linspace(0, max(0, length - size), math.ceil(length / size))))
