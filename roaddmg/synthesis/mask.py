"""`mask`: turn intact scenes into samples that say where damage is to be painted."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import WHOLE, Shard, cores, derive_seed
from roaddmg.core.sample_folder import SampleFolder, holds_samples, inherited_shard
from roaddmg.core.samples import FILES, read_samples, split_of, with_properties
from roaddmg.synthesis.masks import MaskShape, damage_mask
from roaddmg.synthesis.scenes import Scene, plain_scenes

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskSettings:
    shape: MaskShape = field(default_factory=MaskShape)
    variants: int = 3
    undamaged: float = 0.1
    """The share of variants with an empty mask."""
    resolution_m: float = 0.5
    """What pairs have, and what georeferenced images are resampled to."""
    seed: int = 0


def make_masks(
    sources: Sequence[StrPath],
    output: StrPath,
    settings: MaskSettings | None = None,
    *,
    roads: StrPath | None = None,
    bands: Sequence[int] | None = None,
    crs: str | None = None,
    layer: str | None = None,
    shard: Shard = WHOLE,
) -> list[Feature]:
    """Fill the folder `output`, and return its samples.

    `sources` are pairs, folders of them or samples; with `roads`, georeferenced images.
    """
    settings = settings or MaskSettings()
    if roads:
        from roaddmg.synthesis.mapped_scenes import mapped_scenes

        jobs = mapped_scenes(
            sources, roads, settings.resolution_m, bands=bands, crs=crs, layer=layer
        )
    else:
        given = read_samples(filter(holds_samples, sources))
        pairs = [source for source in sources if not holds_samples(source)]
        jobs = plain_scenes(pairs, given, settings.resolution_m)
        shard = inherited_shard(given, shard)
    described = asdict(settings)
    folder = SampleFolder(output, {"command": "mask", **described.pop("shape"), **described}, shard)
    samples = folder.fill(jobs, partial(_variants, folder, settings), cores())
    if not samples and shard == WHOLE:
        raise InputError(f"{sources[0]}: no road is in view; name scenes that show one")
    _log.info("%s: %d samples", output, len(samples))
    return samples


def _variants(
    folder: SampleFolder, settings: MaskSettings, read: Callable[[], Scene | None]
) -> list[Feature]:
    scene = read()
    if scene is None:
        return []
    properties = scene.sample["properties"]
    files = {key: properties[key] for key in FILES if key in properties}
    shared = with_properties(
        scene.sample,
        **folder.copy(properties["name"], **files),
        **folder.write(properties["name"], **scene.layers),
        split=properties.get("split") or split_of(properties["source"], settings.seed),
        rejected=None,
    )
    samples = []
    for variant in range(settings.variants):
        name = f"{properties['name']}-{variant}"
        seed = derive_seed("mask", name, settings.seed)
        rng = np.random.default_rng(seed)
        mask = np.zeros(scene.road.shape, bool)
        if rng.random() >= settings.undamaged:
            mask = damage_mask(scene.road, properties["resolution_m"], settings.shape, rng)
            mask &= scene.seen
        debris = np.where(mask, np.uint8(1), scene.debris)
        planes = folder.write(name, mask=mask * np.uint8(255), debris=debris)
        samples.append(with_properties(shared, **planes, name=name, seed=seed))
    return samples
