"""The networks for overhead imagery, by name. Importing this does not import torch."""

import inspect
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from roaddmg.core.errors import InputError

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Architecture:
    builder: str
    """`module.Class` under `roaddmg.nets`, called with (inputs, outputs, **settings)."""
    settings: dict[str, Any] = field(default_factory=dict)
    three_classes: bool = True
    """The paper's softmax of background, intact and damaged road; else a sigmoid per role."""
    prior: bool = True
    """Whether it takes the road centre line unless told otherwise."""
    stride: int = 1


_PLAIN = dict.fromkeys(("wtconv", "msra", "dysample", "scse"), False)

ARCHITECTURES = {
    "compact": Architecture("compact.Compact", three_classes=False, prior=False, stride=4),
    "vrd-u2net": Architecture("vrd_u2net.VrdU2Net"),
    "vrd-u2net-lite": Architecture("vrd_u2net.VrdU2Net", {"lite": True}),
    "u2net": Architecture("vrd_u2net.VrdU2Net", _PLAIN),
    "u2net-lite": Architecture("vrd_u2net.VrdU2Net", {"lite": True, **_PLAIN}),
    "d-linknet": Architecture("dlinknet.DLinkNet"),
    "unet": Architecture("baselines.Baseline", {"decoder": "unet", "encoder": "resnet34"}),
    "unet++": Architecture(
        "baselines.Baseline", {"decoder": "unetplusplus", "encoder": "resnet34"}
    ),
    "segformer": Architecture("baselines.Baseline", {"decoder": "segformer", "encoder": "mit_b2"}),
    "swin-unet": Architecture(
        "baselines.Baseline", {"decoder": "unet", "encoder": "tu-swin_tiny_patch4_window7_224"}
    ),
}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"{name}: unknown architecture; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]


def build_network(name: str, inputs: int, outputs: int, settings: dict[str, Any]) -> "nn.Module":
    """A network with fresh weights: normalised N×C×H×W in, logits out.

    In training mode it may return a list of logits, the main one first, for deep supervision.
    """
    entry = architecture(name)
    module, attribute = entry.builder.rsplit(".", 1)
    builder = getattr(import_module(f"roaddmg.nets.{module}"), attribute)
    known = list(inspect.signature(builder).parameters)[2:]
    if unknown := settings.keys() - set(known):
        raise InputError(f"{name}: has no setting {min(unknown)}; it has {', '.join(known)}")
    network: nn.Module = builder(inputs, outputs, **entry.settings | settings)
    return network
