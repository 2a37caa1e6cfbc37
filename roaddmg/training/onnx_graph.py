"""From a torch module to an ONNX graph, and from that to int8."""

import io
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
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
            # One batch at a time, since all of a batch's activations are held.
            extra_options={"CalibPercentile": 99.995, "CalibStridedMinMax": 1},
        )
        return quantised.read_bytes()
