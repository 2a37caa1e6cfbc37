"""From labelled photos to a model file."""

import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from roaddmg.assess.frame_scores import binary_scores
from roaddmg.core.errors import InputError, require
from roaddmg.core.files import check_output
from roaddmg.core.jobs import cores, digest
from roaddmg.ground.features import FEATURE_NAMES, patch_features
from roaddmg.ground.scale import Scale
from roaddmg.ground.scorer import Scorer
from roaddmg.models.file import Model, ModelInfo, load_model, save_model
from roaddmg.models.network import weights_of
from roaddmg.nets.mobilenet import MobileNetV4
from roaddmg.training.onnx_graph import to_onnx
from roaddmg.training.photos.distil import RATE, Student, distil, main_components
from roaddmg.training.photos.examples import Example, Unit, read_examples
from roaddmg.training.photos.mlp import Patches, cross_validate
from roaddmg.training.photos.patch_labels import locate_damage
from roaddmg.training.photos.plots import draw_plots
from roaddmg.training.photos.scenes import Pool, Scene
from roaddmg.training.photos.teacher import CELL, TEACHER, Teacher

SCALE = Scale()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PatchRecipe:
    """The options of `roaddmg train-patches`."""

    arch: str = "mlp38"
    unit: Unit = "auto"
    teacher: str | None = None
    epochs: int = 300
    patches_per_photo: int = 32
    steps: int = 1500
    init: str | None = None
    seed: int = 0
    licence: str = ""


def train_patches(
    sources: Sequence[Path],
    output: Path,
    recipe: PatchRecipe,
    *,
    plots: Path | None = None,
    work_dir: Path | None = None,
) -> dict[str, Any]:
    """Train a model for `patches` and save it. Returns what the file records of its training."""
    check_output(output, [*sources, recipe.init])
    start = load_model(recipe.init, "photos") if recipe.init else None
    if start and start.info.arch != recipe.arch:
        raise InputError(f"{recipe.init}: is not a {recipe.arch}; start from one such as photos")
    teacher_name = recipe.teacher or (TEACHER if recipe.arch == "mobilenet" else None)
    if teacher_name:
        require("train", "transformers")
    for folder in filter(None, (plots, work_dir)):
        folder.mkdir(parents=True, exist_ok=True)
        check_output(folder / output.name)
    torch.set_num_threads(cores())
    examples = read_examples(sources, SCALE, recipe.unit)
    whole = [len(example.pixels) > SCALE.patch for example in examples]
    if teacher_name and not all(whole):
        raise InputError(
            f"{examples[whole.index(False)].label.path}: is a patch, and the teacher needs whole "
            "photos; use --arch mlp38 without --teacher, or --unit photo"
        )
    photos = [example.pixels for example in examples]
    tokens = Teacher(teacher_name, work_dir).describe(photos) if teacher_name else []
    damage = _damage_planes(examples, tokens, recipe.seed)
    training = {
        "sources": [source.resolve().name for source in sources],
        "files": len(examples),
        "damaged_files": sum(example.label.damaged for example in examples),
        "teacher": teacher_name,
        "seed": recipe.seed,
    }
    info = ModelInfo(
        "photos",
        recipe.arch,
        window=SCALE.short_side,
        stride=SCALE.patch,
        thresholds={"picture": 0.5},
        training=training,
        licence=recipe.licence,
    )
    if recipe.arch == "mlp38":
        model = _train_mlp(info, examples, damage, recipe, plots)
    else:
        model = _train_student(info, examples, tokens, damage, recipe, start, work_dir)
    save_model(model, output)
    return model.info.training


def _damage_planes(
    examples: Sequence[Example], tokens: Sequence[NDArray[np.float16]], seed: int
) -> list[NDArray[np.float32]]:
    """Damage per cell: from a mask, or else from the teacher, or else the photo's own label."""
    damaged = [example.label.damaged for example in examples]
    unlocated = any(e.label.damaged and not e.label.located for e in examples)
    photos = [example.pixels for example in examples]
    found = locate_damage(photos, tokens, damaged, seed) if tokens and unlocated else None
    planes = []
    for index, (label, pixels, *_) in enumerate(examples):
        shape = pixels.shape[0] // CELL, pixels.shape[1] // CELL
        assumed = found[index] if found else np.full(shape, label.damaged, np.float32)
        drawn = label.shares(*shape)
        planes.append(assumed if drawn is None else np.where(np.isnan(drawn), 0.5, drawn))
    return planes


def _train_mlp(
    info: ModelInfo,
    examples: Sequence[Example],
    damage: Sequence[NDArray[np.float32]],
    recipe: PatchRecipe,
    plots: Path | None,
) -> Model:
    patches = _draw_patches(examples, damage, recipe)
    probabilities, classifier = cross_validate(patches, recipe.epochs, recipe.seed)
    scores = binary_scores(patches.damaged, probabilities >= 0.5, probabilities)
    info = replace(
        info,
        inputs=list(FEATURE_NAMES),
        training=info.training | {"epochs": recipe.epochs, "cross_validation": scores},
    )
    graph = to_onnx(classifier, torch.zeros(2, len(FEATURE_NAMES)), {0: "patches"})
    model = _calibrated(Model(info, weights_of(classifier), graph), examples)
    if plots:
        draw_plots(plots, patches, probabilities, model, examples, recipe.seed)
    return model


def _calibrated(model: Model, examples: Sequence[Example]) -> Model:
    """With the threshold that best parts whole training photos, if there are some of each class."""
    photos = [example for example in examples if len(example.pixels) > SCALE.patch]
    damaged = [photo.label.damaged for photo in photos]
    if len(set(damaged)) < 2:
        return model
    scorer = Scorer(model)
    alarms, hits, levels = roc_curve(
        damaged, [scorer(p.pixels).confidence for p in photos], drop_intermediate=False
    )
    best = 1 + np.argmax((hits - alarms)[1:])
    thresholds = {"picture": round(float(levels[best : best + 2].mean()), 4)}
    return replace(model, info=replace(model.info, thresholds=thresholds))


def _draw_patches(
    examples: Sequence[Example], damage: Sequence[NDArray[np.float32]], recipe: PatchRecipe
) -> Patches:
    rng = np.random.default_rng(recipe.seed)
    _, groups = np.unique([example.group for example in examples], return_inverse=True)
    parts = []
    for example, plane, group in zip(examples, damage, groups, strict=True):
        features = patch_features(example.pixels, SCALE.patch)
        rows, columns, count = features.shape
        share = plane.reshape(rows, SCALE.patch // CELL, columns, -1).mean((1, 3)).ravel()
        # A patch that is about half damaged teaches neither class.
        clear = np.flatnonzero(abs(share - 0.5) > 0.2)
        drawn = np.sort(rng.permutation(clear)[: recipe.patches_per_photo])
        parts.append(
            (features.reshape(-1, count)[drawn], share[drawn] > 0.5, np.full(len(drawn), group))
        )
    return Patches(*map(np.concatenate, zip(*parts, strict=True)))


def _train_student(
    info: ModelInfo,
    examples: Sequence[Example],
    tokens: Sequence[NDArray[np.float16]],
    damage: Sequence[NDArray[np.float32]],
    recipe: PatchRecipe,
    start: Model | None,
    work_dir: Path | None,
) -> Model:
    torch.manual_seed(recipe.seed)
    if start:
        student = Student.of(start)
    else:
        student = Student(MobileNetV4.pretrained(), main_components(tokens), info)
    scenes = list(map(student.lesson, (example.pixels for example in examples), tokens, damage))
    training = info.training | {"steps": recipe.steps, "init": start and start.info.training}
    contents = [zlib.crc32(s.pixels.tobytes() + s.cells[..., 0].round().tobytes()) for s in scenes]
    run = digest(training, start and start.digest(), contents)
    distil(
        student,
        *_pools(examples, scenes),
        steps=recipe.steps,
        rate=RATE / 3 if start else RATE,
        seed=recipe.seed,
        checkpoint=work_dir and work_dir / f"{run}.safetensors",
    )
    info = replace(info, training=training, thresholds=(start.info if start else info).thresholds)
    return Model(info, weights_of(student), student.graph())


def _pools(examples: Sequence[Example], scenes: Sequence[Scene]) -> tuple[Pool, Pool]:
    """Damage and intact scenes. Slight damage, and small sources, are drawn more often."""
    pairs = list(zip(examples, scenes, strict=True))
    ruins = [scene for example, scene in pairs if example.label.damaged]
    damaged = Pool(ruins, [1 / (0.1 + float(scene.cells[..., 0].mean())) for scene in ruins])
    intact = [(example.source, scene) for example, scene in pairs if not example.label.damaged]
    if not intact:
        return damaged, damaged
    sizes = Counter(source for source, _ in intact)
    return damaged, Pool([scene for _, scene in intact], [sizes[s] ** -0.5 for s, _ in intact])
