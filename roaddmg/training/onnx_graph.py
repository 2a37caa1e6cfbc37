"""From a torch module to an ONNX graph, and from that to int8."""

import io
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

INPUT, OUTPUT = "pixels", "probabilities"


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


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[NDArray[Any]]) -> None:
        self._feeds = ({INPUT: batch} for batch in batches)

    def get_next(self) -> dict[str, NDArray[Any]] | None:
        return next(self._feeds, None)


def quantise(graph: bytes, batches: Iterable[NDArray[Any]]) -> bytes:
    """Static int8, with the ranges of the activations taken from `batches`."""
    with tempfile.TemporaryDirectory() as folder:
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
            extra_options={"CalibMovingAverage": True},
        )
        return quantised.read_bytes()
