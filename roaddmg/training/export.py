"""Giving a model the graph that runs it on a CPU without torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath, check_output, write_bytes
from roaddmg.core.samples import accepted, read_samples
from roaddmg.models.file import Model, load_model, model_path, save_model
from roaddmg.models.network import load_network
from roaddmg.nets.compact import Compact
from roaddmg.training.crops import Batches
from roaddmg.training.equalising import equalise
from roaddmg.training.onnx_graph import quantise, round_weights, to_onnx
from roaddmg.training.recipe import Recipe

_CALIBRATION_BATCHES = 16


def export(
    source: StrPath,
    output: StrPath,
    *,
    int8: Sequence[Feature | StrPath] | None = None,
    thresholds: dict[str, float] | None = None,
    licence: str | None = None,
) -> None:
    """Write the model with its graph or, to a `.onnx` path, the graph alone.

    With `int8`, the graph is quantised on those samples or their paths; a photo model's, on photos.
    """
    check_output(output, [model_path(source)])
    model = load_model(source)
    info = replace(
        model.info,
        thresholds=model.info.thresholds | (thresholds or {}),
        licence=licence or model.info.licence,
    )
    paths = [each for each in int8 or () if not isinstance(each, dict)]
    if info.task == "roads":
        samples = [each for each in int8 or () if isinstance(each, dict)] + read_samples(paths)
        graph = _road_graph(model, None if int8 is None else samples)
    elif int8 is not None:
        from roaddmg.training.photos.graph import int8_graph

        graph = int8_graph(model, paths)
    elif model.graph:
        graph = model.graph
    else:
        raise InputError(f"{source}: is a photo model, whose graph train-patches makes")
    if Path(output).suffix.lower() == ".onnx":
        write_bytes(output, graph)
    else:
        save_model(Model(info, model.weights, graph), output)


def _road_graph(model: Model, int8: Sequence[Feature] | None) -> bytes:
    info = model.info
    example = torch.zeros(1, info.window, info.window, len(info.inputs), dtype=torch.uint8)
    network, axes = load_network(model), {0: "batch", 1: "height", 2: "width"}
    if int8 is None:
        return to_onnx(network, example, axes)
    if not accepted(int8):
        raise InputError("--int8: holds no samples; name the tiles that the model was trained on")
    crops = Batches([accepted(int8)], [1], info, Recipe(batch_size=4, crop=info.window), seed=0)
    batches = [crops[step].pixels for step in range(_CALIBRATION_BATCHES)]
    if isinstance(network.net, Compact):
        equalise(network, network.net, batches)
    round_weights(network, batches)
    return quantise(to_onnx(network, example, axes), batches)
