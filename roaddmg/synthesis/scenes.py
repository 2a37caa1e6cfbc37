"""Intact scenes to damage, from DeepGlobe-style pairs and from samples that have a road plane."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, make_feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import digest
from roaddmg.core.sample_folder import Job, job_for, stamp_of
from roaddmg.core.samples import (
    FILES,
    Mask,
    Pixels,
    accepted,
    check_painted,
    check_size,
    plane_of,
    read_image,
    read_plane,
)
from roaddmg.synthesis.pairs import images_in, mask_beside, pair_name
from roaddmg.synthesis.skeleton import centre_line


class Scene(NamedTuple):
    sample: Feature
    """With `name`, `source` and `resolution_m`, and the paths of files that exist already."""
    layers: dict[str, Any]
    """The image and planes that have no file yet."""
    road: Mask
    seen: Mask
    """Where there is ground to paint on: no nodata or cloud."""
    debris: Pixels


SceneJob = Job[Callable[[], Scene | None]]
"""Its item reads the scene, or gives None where there is no road to damage."""


def plain_scenes(
    pairs: Sequence[StrPath], samples: list[Feature], resolution_m: float
) -> list[SceneJob]:
    """From pairs or folders of them, whose pixels are `resolution_m` wide, and from samples."""
    images = find_images(pairs)
    jobs = [_pair_job(name, Path(path), resolution_m) for name, path in images.items()]
    for sample in accepted(samples):
        name, source, stamp, _ = job_for(sample)
        if name in images:
            raise InputError(f"{images[name]}: has the name of a sample; mask them separately")
        jobs.append(Job(name, source, stamp, partial(_sample_scene, sample)))
    return jobs


def find_images(sources: Sequence[StrPath]) -> dict[str, str]:
    """Images by name: the file's, behind as many of its folders as it takes to be unique."""
    paths: dict[Path, str] = {}
    for source in sources:
        found = images_in(Path(source)) if Path(source).is_dir() else [source]
        if not found:
            raise InputError(f"{source}: holds no images; name a folder of N_sat.jpg, N_mask.png")
        paths.update({Path(str(path).partition("?")[0]).absolute(): str(path) for path in found})
    named: dict[str, str] = {}
    for folders in range(max((len(path.parts) for path in paths), default=0) - 1):
        names = {p: "-".join([*p.parts[-1 - folders : -1], pair_name(p)]) for p in paths}
        uses = Counter([*named, *names.values()])
        named.update({name: paths.pop(path) for path, name in names.items() if uses[name] == 1})
    if paths:
        raise InputError(f"{min(paths)}: another image beside it has the same name; rename one")
    return dict(sorted(named.items()))


def _pair_job(name: str, image: Path, resolution_m: float) -> SceneJob:
    stamp = stamp_of(image)
    mask = mask_beside(image)
    if mask is None:
        raise InputError(
            f"{image}: has no road mask; put {pair_name(image)}_mask.png beside it, or give --roads"
        )
    sample = make_feature(
        "sample", None, name=name, source=name, resolution_m=resolution_m, image=str(image)
    )
    return Job(name, name, digest(stamp, stamp_of(mask)), partial(_pair_scene, sample, mask))


def _pair_scene(sample: Feature, mask: Path) -> Scene:
    plane = read_plane(mask)
    check_size(mask, plane, read_image(sample["properties"]["image"]).shape)
    road = plane > plane.max() // 2
    if not road.any():
        raise InputError(f"{mask}: marks no road (roads are white); leave this pair out")
    layers = {"road": road, "prior": centre_line(road)}
    return Scene(sample, layers, road, np.ones_like(road), np.zeros_like(plane))


def _sample_scene(sample: Feature) -> Scene | None:
    """What its labels say of debris, or leave unknown, stays so outside the new mask."""
    check_painted(sample)
    properties = sample["properties"]
    shape = read_image(properties["image"]).shape
    road, seen = plane_of(sample, "road", shape) == 1, plane_of(sample, "hidden", shape) != 1
    if not (road & seen).any():
        return None
    layers = {} if properties.get("prior") else {"prior": centre_line(road)}
    kept = {key: value for key, value in properties.items() if value or key not in FILES}
    for key in ("debris", "mask", "original", "reviewed"):
        kept.pop(key, None)
    debris = plane_of(sample, "debris", shape)
    return Scene({**sample, "properties": kept}, layers, road & seen, seen, debris)
