"""A model as a torch module: pixels in, a probability for each role out."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roaddmg.core.errors import InputError
from roaddmg.models.file import Model, ModelInfo
from roaddmg.nets.registry import architecture, build_network


class RoleNetwork(nn.Module):
    """uint8 N×H×W×C in; N×roles×(H/stride)×(W/stride) out, in the order of `info.outputs`."""

    offset: Tensor
    scale: Tensor

    def __init__(self, info: ModelInfo) -> None:
        super().__init__()
        self.info = info
        self.three_classes = architecture(info.arch).three_classes
        outputs = 3 if self.three_classes else len(info.outputs)
        self.net = build_network(info.arch, len(info.inputs), outputs, info.settings)
        priors = len(info.inputs) - len(info.mean)
        offset = [255 * mean for mean in info.mean] + [0.0] * priors
        scale = [1 / (255 * std) for std in info.std] + [1.0] * priors
        self.register_buffer("offset", _per_channel(offset), persistent=False)
        self.register_buffer("scale", _per_channel(scale), persistent=False)

    def logits(self, pixels: Tensor) -> list[Tensor]:
        """The main logits, then in training any that are supervised beside them."""
        planes = pixels.permute(0, 3, 1, 2).to(self.scale.dtype)
        logits = self.net((planes - self.offset) * self.scale)
        return logits if isinstance(logits, list) else [logits]

    def probabilities(self, logits: Tensor) -> Tensor:
        if not self.three_classes:
            return logits.float().sigmoid()
        classes = logits.float().softmax(1)
        roles = {"debris": classes[:, 2:], "road": 1 - classes[:, :1]}
        return torch.cat([roles[role] for role in self.info.outputs], 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.probabilities(self.logits(pixels)[0])


def _per_channel(values: list[float]) -> Tensor:
    """One number where they are equal: ONNX Runtime broadcasts over three channels slowly."""
    return torch.tensor(values[:1] if len(set(values)) == 1 else values).view(-1, 1, 1)


def load_network(model: Model) -> RoleNetwork:
    network = RoleNetwork(model.info)
    load_weights(network.net, model)
    return network.eval()


def load_weights(module: nn.Module, model: Model) -> None:
    try:
        module.load_state_dict({name: torch.tensor(w) for name, w in model.weights.items()})
    except RuntimeError as error:
        raise InputError(
            f"the model's weights don't fit its architecture, {model.info.arch}; copy it again"
        ) from error


def weights_of(module: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}
