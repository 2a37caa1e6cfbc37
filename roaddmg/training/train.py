"""From sets of tiles to a model file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any

import torch

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath, check_output
from roaddmg.core.jobs import digest
from roaddmg.core.sample_folder import job_for
from roaddmg.core.samples import accepted, check_painted
from roaddmg.models.file import ROLES, Model, ModelInfo, load_model, model_path, save_model
from roaddmg.models.network import RoleNetwork, load_network, weights_of
from roaddmg.nets.registry import architecture
from roaddmg.training.crops import Batches
from roaddmg.training.distillation import lessons_for
from roaddmg.training.loop import checkpoint_path, fit
from roaddmg.training.photos.teacher import TEACHER
from roaddmg.training.processes import training_process
from roaddmg.training.recipe import PRESETS, Recipe


def train(
    sets: Mapping[str, Sequence[Feature]],
    output: StrPath,
    *,
    weights: Sequence[float] | None = None,
    arch: str | None = None,
    settings: Mapping[str, Any] | None = None,
    prior: bool | None = None,
    pretrained: bool = True,
    init: StrPath | None = None,
    distil: Sequence[str] = (),
    teacher: str = TEACHER,
    recipe: Recipe = PRESETS["default"],
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Train on the `train` split of named sets of samples, and validate on their `val` split.

    `weights` are the sets' shares of the crops; by default every tile counts the same. On the sets
    named in `distil`, the network also learns `teacher`'s features.
    """
    output = Path(output)
    check_output(output, [init and model_path(init)])
    tiles = [_training_split(name, samples) for name, samples in sets.items()]
    weights = weights or [len(samples) for samples in tiles]
    if len(weights) != len(tiles) or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise InputError(f"--weights: give one positive number for each of {len(tiles)} sets")
    everything = [sample for samples in tiles for sample in samples]
    steps = recipe.steps or (recipe.epochs or 1) * -(-len(everything) // recipe.batch_size)
    torch.manual_seed(seed)
    start = load_model(init, "roads") if init else None
    if start and (settings or prior is not None or arch not in (None, start.info.arch)):
        raise InputError(f"{init}: has its own architecture; leave out --arch, --set and --prior")
    info = start.info if start else _new_info(arch or "compact", settings, prior, everything)
    _check_planes(info, sets)
    if distil and (info.arch != "compact" or not set(distil) <= set(sets)):
        raise InputError("--distil: needs --arch compact, and must repeat the name of a source")
    shares = [
        {"name": name, "tiles": len(samples), "weight": weight, "distilled": name in distil}
        for name, samples, weight in zip(sets, tiles, weights, strict=True)
    ]
    record = {"sets": shares, **asdict(recipe), "steps": steps, "seed": seed}
    record |= {"teacher": teacher} if distil else {}
    info = replace(
        info,
        window=max(recipe.crop, start.info.window if start else 0),
        training=record | ({"started_from": info.training} if start else {}),
    )
    network = load_network(replace(start, info=info)) if start else RoleNetwork(info)
    if pretrained and not start and hasattr(network.net, "load_pretrained"):
        network.net.load_pretrained()  # type: ignore[operator]
    stamps = [job_for(sample).stamp for sample in everything]
    run = digest(asdict(info), stamps, pretrained, start and start.digest())
    validation = [sample for samples in sets.values() for sample in _split(samples, "val")]
    with training_process(device) as process:
        if recipe.batch_size % process.share.total:
            raise InputError(f"--batch-size: must be a multiple of {process.share.total} processes")
        taught = [sample for name in distil for sample in _split(sets[name], "train")]
        lessons = lessons_for(taught, teacher, output.parent / "teacher-cache") if taught else {}
        torch.manual_seed(seed)
        batches = Batches(tiles, weights, info, recipe, seed, process.share, lessons)
        fit(network, batches, validation, steps, process, output, run)
        if process.leads:
            save_model(Model(info, weights_of(network.net)), output)
            checkpoint_path(output).unlink(missing_ok=True)


def _split(samples: Sequence[Feature], split: str) -> list[Feature]:
    return [sample for sample in accepted(samples) if sample["properties"]["split"] == split]


def _training_split(name: str, samples: Sequence[Feature]) -> list[Feature]:
    if tiles := _split(samples, "train"):
        return tiles
    raise InputError(f"{name}: has no tile in the train split; add sources, or tile --split train")


def _new_info(
    arch: str, settings: Mapping[str, Any] | None, prior: bool | None, tiles: list[Feature]
) -> ModelInfo:
    entry = architecture(arch)
    with_prior = entry.prior if prior is None else prior
    return ModelInfo(
        task="roads",
        arch=arch,
        settings=dict(settings or {}),
        inputs=["red", "green", "blue", *["prior"] * with_prior],
        outputs=["debris", "road"] if entry.three_classes else list(ROLES),
        resolution_m=median(tile["properties"]["resolution_m"] for tile in tiles),
        stride=entry.stride,
        mean=[0.45] * 3,
        std=[0.226] * 3,
        thresholds={"debris": 0.5, "hidden": 0.5},
    )


def _check_planes(info: ModelInfo, sets: Mapping[str, Sequence[Feature]]) -> None:
    needs_roads = architecture(info.arch).three_classes or "prior" in info.inputs
    for name, samples in sets.items():
        for sample in accepted(samples):
            check_painted(sample)
            if needs_roads and not sample["properties"].get("road"):
                raise InputError(f"{name}: has no roads, which this network needs; tile --roads")
