"""A model: one safetensors file that describes itself and opens without torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from roaddmg.core.errors import InputError
from roaddmg.core.files import StrPath, write_bytes

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "weights"
ROLES = ("debris", "road", "hidden")

_GRAPH = "onnx.graph"
_HALF_MAX = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class ModelInfo:
    task: str
    """`roads` for overhead imagery, `photos` for street level."""
    arch: str
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=lambda: ["red", "green", "blue"])
    """The input channels; `prior`, the 0/1 road centre line, may follow the colours."""
    outputs: list[str] = field(default_factory=lambda: ["debris"])
    """The role of each plane of probabilities."""
    resolution_m: float | None = None
    window: int = 256
    """The side, in pixels, of what it was trained on."""
    stride: int = 1
    """Input pixels per output pixel."""
    mean: list[float] = field(default_factory=lambda: [0.485, 0.456, 0.406])
    std: list[float] = field(default_factory=lambda: [0.229, 0.224, 0.225])
    thresholds: dict[str, float] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    """What it was trained on, and how."""
    licence: str = ""


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    weights: dict[str, NDArray[Any]]
    graph: bytes | None = None
    """ONNX, with normalisation and activation inside."""

    def digest(self) -> str:
        return hashlib.sha256(_encode(self)).hexdigest()[:16]


def save_model(model: Model, path: StrPath) -> None:
    write_bytes(path, _encode(model))


def load_model(source: StrPath, task: str | None = None) -> Model:
    """Open a model file, or a shipped model by its name, such as `roads`."""
    path = model_path(source)
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()["roaddmg"])
            version = description.pop("format_version")
            if version > FORMAT_VERSION:
                raise InputError(f"{source}: is in model format {version}; upgrade roaddmg")
            info = ModelInfo(**description)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise InputError(f"{source}: no such model file; check the path") from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _not_a_model(source) from error
    if not _is_usable(info):
        raise _not_a_model(source)
    if task and info.task != task:
        raise InputError(f"{source}: is a model for {info.task}; name one for {task}")
    graph = weights.pop(_GRAPH).tobytes() if _GRAPH in weights else None
    return Model(info, weights, graph)


def model_path(source: StrPath) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.safetensors")}
    return Path(source) if Path(source).is_file() else shipped.get(str(source), Path(source))


def _not_a_model(source: StrPath) -> InputError:
    return InputError(f"{source}: is damaged or is not a roaddmg model; copy or train it again")


def _is_usable(info: ModelInfo) -> bool:
    match info:
        case ModelInfo(
            task=str(),
            arch=str(),
            settings=dict(),
            inputs=list(),
            outputs=list(),
            resolution_m=None | int() | float(),
            window=int(),
            stride=int(),
            mean=list(),
            std=list(),
            thresholds=dict(),
            training=dict(),
        ):
            numbers = [*info.mean, *info.std, *info.thresholds.values()]
            overhead = "debris" in info.outputs and 0.01 <= (info.resolution_m or 0) <= 100
            return (
                all(isinstance(number, int | float) for number in numbers)
                and all(isinstance(name, str) for name in info.inputs + info.outputs)
                and 0 < info.stride <= info.window
                and (overhead or info.task != "roads")
            )
    return False


def _encode(model: Model) -> bytes:
    tensors = {name: _halved(array) for name, array in model.weights.items()}
    if model.graph is not None:
        tensors[_GRAPH] = np.frombuffer(model.graph, np.uint8)
    description = {"format_version": FORMAT_VERSION, **asdict(model.info)}
    return save(tensors, {"roaddmg": json.dumps(description)})


def _halved(array: NDArray[Any]) -> NDArray[Any]:
    fits = array.dtype.kind == "f" and np.abs(array).max(initial=0) <= _HALF_MAX
    return array.astype(np.float16 if fits else array.dtype, order="C")
