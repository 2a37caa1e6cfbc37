"""From a torch module to an ONNX graph, and from that to int8."""

import io
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.utils import Extractor
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

INPUT, OUTPUT = "pixels", "probabilities"

_WEIGHT_STEPS = 64


def to_onnx(module: torch.nn.Module, example: torch.Tensor, dynamic_axes: dict[int, str]) -> bytes:
    """`dynamic_axes` names the axes of the input whose size may vary."""
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: dynamic_axes, OUTPUT: {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


@torch.no_grad()
def round_weights(module: torch.nn.Module, batches: Iterable[NDArray[Any]]) -> None:
    """Round convolutions as `quantise` will, and cancel the mean error in their biases.

    Left alone, that error adds up from layer to layer and shifts every probability (Nagel et al.
    2019).
    """
    means: dict[Any, list[torch.Tensor]] = defaultdict(list)
    hooks = [
        layer.register_forward_pre_hook(lambda conv, x: means[conv].append(x[0].mean((0, 2, 3))))
        for layer in module.modules()
        if isinstance(layer, torch.nn.Conv2d)
    ]
    for batch in batches:
        module(torch.from_numpy(batch))
    for hook in hooks:
        hook.remove()
    for conv, seen in means.items():
        step = conv.weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / _WEIGHT_STEPS
        error = (conv.weight / step).round() * step - conv.weight
        mean = torch.stack(seen).mean(0).view(1, -1, 1, 1)
        shift = torch.conv2d(mean, error.sum((2, 3), keepdim=True), groups=conv.groups).flatten()
        conv.weight += error
        conv.bias = torch.nn.Parameter((0 if conv.bias is None else conv.bias) - shift)


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[NDArray[Any]]) -> None:
        self._all = [{INPUT: batch} for batch in batches]
        self.set_range(0, len(self._all))

    def __len__(self) -> int:
        return len(self._all)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._feeds = iter(self._all[start_index:end_index])

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def quantise(graph: bytes, batches: Iterable[NDArray[Any]]) -> bytes:
    """Static int8, with the ranges of the activations taken from `batches`."""
    # The calibrator prints its progress.
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        prepared, quantised = Path(folder, "prepared.onnx"), Path(folder, "int8.onnx")
        quant_pre_process(onnx.load_from_string(graph), prepared, skip_symbolic_shape=True)
        as_they_are = _steps_of_pixels(onnx.load(prepared).graph)
        quantization.quantize_static(
            prepared,
            quantised,
            _Calibration(batches),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize", "MaxPool", "Concat"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            # Seven-bit weights: without VNNI, x86 sums pairs of products in 16 bits and saturates.
            reduce_range=True,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={
                "CalibPercentile": 99.995,
                # One batch at a time, since all of a batch's activations are held.
                "CalibStridedMinMax": 1,
                "TensorQuantOverrides": as_they_are,
            },
        )
        return _without_floats(onnx.load(quantised), as_they_are)


def _steps_of_pixels(graph: onnx.GraphProto) -> dict[str, Any]:
    """Where all channels are normalised alike, the quantisation that gives the pixels back."""
    if [node.op_type for node in graph.node[:4]] != ["Transpose", "Cast", "Sub", "Mul"]:
        return {}
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    offset, scale = (constants[node.input[1]].squeeze() for node in graph.node[2:4])
    if offset.ndim or scale.ndim:
        return {}
    steps = {"scale": scale, "zero_point": np.array(offset.round(), np.uint8)}
    return {graph.node[3].output[0]: [steps]}


def _without_floats(model: onnx.ModelProto, as_they_are: dict[str, Any]) -> bytes:
    """Let nodes read bytes that would otherwise be turned into floats only for them."""
    makers = {node.output[0]: node for node in model.graph.node}
    for node in model.graph.node:
        maker = makers.get(node.input[0]) if node.input else None
        if maker and maker.op_type == "DequantizeLinear" and node.op_type == "Shape":
            node.input[0] = maker.input[0]
        elif maker and maker.op_type == "QuantizeLinear" and maker.input[0] in as_they_are:
            node.input[0] = next(name for name, first in makers.items() if INPUT in first.input)
    # Extracting drops the nodes that this leaves unused.
    graph: bytes = Extractor(model).extract_model([INPUT], [OUTPUT]).SerializeToString()
    return graph
