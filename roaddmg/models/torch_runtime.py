"""Running a model in torch: on a GPU, or on a CPU where the model has no graph."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roaddmg.core.errors import RoaddmgError
from roaddmg.models.file import Model
from roaddmg.models.network import load_network
from roaddmg.models.windows import Runtime

_log = logging.getLogger(__name__)


def torch_runtime(model: Model, device: str, batch_size: int) -> Runtime:
    network = load_network(model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if device == "cpu":
        torch.set_num_threads(1)
        forward = torch.inference_mode()(network)
        return lambda pixels: forward(torch.from_numpy(pixels)).numpy()
    half = HalfPrecision(network)
    if device == "cuda":
        return CudaTransfers(Batcher(half, batch_size))
    # MPS is not safe for two threads, so its copies take place within a batch's turn.
    shared = Batcher(lambda pixels: half(pixels.to(device)).cpu(), batch_size)
    return lambda pixels: shared(torch.from_numpy(pixels)).numpy()


class HalfPrecision:
    """A forward pass in float16, repeated in float32 if that overflowed."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, torch.float16):
            planes: Tensor = self._network(pixels)
        # Asking for the answer also waits for the device, so the planes are ready on return.
        if not planes.isfinite().all():
            planes = self._network(pixels)
            if not planes.isfinite().all():
                raise RoaddmgError("the model's output is not a number; train or copy it again")
        return planes


@dataclass(eq=False)
class _Request:
    pixels: Tensor
    planes: Tensor | None = None


class Batcher:
    """Runs together the calls of several threads. Whichever thread is first serves the others."""

    def __init__(self, forward: Callable[[Tensor], Tensor], size: int) -> None:
        self._forward = forward
        self._size = size
        self._waiting: list[_Request] = []
        self._turn = threading.Lock()

    def __call__(self, pixels: Tensor) -> Tensor:
        request = _Request(pixels)
        self._waiting.append(request)
        with self._turn:
            try:
                while request.planes is None:
                    self._serve(request)
            finally:
                self._waiting.remove(request)
        return request.planes

    def _serve(self, first: _Request) -> None:
        alike = [
            other
            for other in self._waiting.copy()
            if other is not first
            and other.planes is None
            and other.pixels.shape == first.pixels.shape
        ]
        batch = [first, *alike][: self._size]
        try:
            planes = self._forward(torch.cat([request.pixels for request in batch]))
        except RuntimeError as error:
            # MPS has no class of its own for this.
            if "out of memory" not in str(error):
                raise
            if len(batch) == 1:
                raise RoaddmgError(
                    "the GPU has no memory for one block; use --device cpu"
                ) from error
            self._size = len(batch) // 2
            _log.debug("out of GPU memory; batches are now of %d", self._size)
            return
        for request, own in zip(batch, planes.split(len(first.pixels)), strict=True):
            request.planes = own


class CudaTransfers:
    """Copies through pinned memory on streams of their own, while other blocks are computed."""

    def __init__(self, forward: Callable[[Tensor], Tensor]) -> None:
        self._forward = forward
        self._upload, self._download = torch.cuda.Stream(), torch.cuda.Stream()

    def __call__(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        with torch.cuda.stream(self._upload):
            uploaded = torch.from_numpy(pixels).pin_memory().to("cuda", non_blocking=True)
        # Each tensor is held until the work on it has ended, so no stream can reuse it early.
        _wait_for(self._upload)
        planes = self._forward(uploaded)
        with torch.cuda.stream(self._download):
            downloaded = planes.to("cpu", non_blocking=True)
        _wait_for(self._download)
        return downloaded.numpy()


def _wait_for(stream: torch.cuda.Stream) -> None:
    """A plain event would spin, on cores that decoding needs."""
    stream.record_event(torch.cuda.Event(blocking=True)).synchronize()
