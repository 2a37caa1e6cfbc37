"""Running a model's graph on a CPU, without torch."""

from typing import Any

import onnxruntime
from numpy.typing import NDArray

from roaddmg.core.errors import InputError


class OnnxRuntime:
    """numpy in, numpy out. Several threads may call it at once."""

    def __init__(self, graph: bytes, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Spinning would take the cores from decoding.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise InputError("the model's graph does not load; run roaddmg export on it") from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, batch: NDArray[Any]) -> NDArray[Any]:
        output: NDArray[Any] = self._session.run(None, {self._input: batch})[0]
        return output
