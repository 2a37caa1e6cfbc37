"""Showing a network no more ground at once than it was trained on."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from roaddmg.models.file import ModelInfo

Runtime = Callable[[NDArray[np.uint8]], NDArray[np.float32]]
"""N×H×W×inputs in, N×roles×(H/stride)×(W/stride) out. Several threads may call it at once."""

SMALL_WINDOW = 192
"""Trained on less, a network leans on the padding at its edges, and fails on a whole block."""


def in_windows(runtime: Runtime, info: ModelInfo) -> Runtime:
    """Run overlapping windows of the model's own size, and keep the middle of each."""
    side = -(-info.window // 16) * 16
    margin = side // 32 * 4
    step, stride = side - 2 * margin, info.stride

    def run(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        count, height, width, _ = pixels.shape
        if max(height, width) <= 2 * side:
            return runtime(pixels)
        edges = [(margin, margin + -size % step) for size in (height, width)]
        padded = np.pad(pixels, [(0, 0), *edges, (0, 0)], "symmetric")
        windows = sliding_window_view(padded, (side, side), axis=(1, 2))[:, ::step, ::step]
        _, rows, columns = windows.shape[:3]
        batch = np.moveaxis(windows, 3, -1).reshape(-1, side, side, pixels.shape[-1])
        middle = slice(margin // stride, (margin + step) // stride)
        planes = runtime(np.ascontiguousarray(batch))[..., middle, middle]
        joined = planes.reshape(count, rows, columns, *planes.shape[1:]).transpose(0, 3, 1, 4, 2, 5)
        whole = joined.reshape(count, -1, rows * step // stride, columns * step // stride)
        return np.ascontiguousarray(whole[..., : height // stride, : width // stride])

    return run
