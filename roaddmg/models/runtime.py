"""Choosing where a road model runs. torch is imported only where it is needed."""

import os
import platform
import shutil
from importlib.util import find_spec

from roaddmg.core.errors import RoaddmgError, require
from roaddmg.models.file import Model
from roaddmg.models.windows import SMALL_WINDOW, Runtime, in_windows

GPU_BATCH = 8


def choose_device(name: str) -> str:
    """`cpu`, `cuda` or `mps`, for one of those or `auto`."""
    if name == "cpu" or (name == "auto" and not (_may_have_gpu() and find_spec("torch"))):
        return "cpu"
    require("train", "torch")
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(device for device, there in present.items() if there)
    if not present[name]:
        raise RoaddmgError(f"--device {name}: torch finds no such device here; use --device cpu")
    return name


def load_runtime(model: Model, device: str) -> Runtime:
    runtime = _engine(model, device)
    return in_windows(runtime, model.info) if model.info.window < SMALL_WINDOW else runtime


def _engine(model: Model, device: str) -> Runtime:
    """On a CPU, each call takes one core: blocks side by side scale better than threads within."""
    if device == "cpu" and model.graph:
        from roaddmg.models.onnx_runtime import OnnxRuntime

        return OnnxRuntime(model.graph, threads=1)
    require("train", "torch")
    from roaddmg.models.torch_runtime import torch_runtime

    return torch_runtime(model, device, GPU_BATCH)


def _may_have_gpu() -> bool:
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    driver = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/kfd"))) or shutil.which("nvidia-smi")
    return apple or (bool(driver) and os.environ.get("CUDA_VISIBLE_DEVICES") != "")
