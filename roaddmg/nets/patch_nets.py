"""The networks that score patches of street photos."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from roaddmg.nets.mobilenet import MobileNetV4


class PatchMLP(nn.Sequential):
    """The paper's perceptron: standardised features in, one logit out."""

    def __init__(self, features: int = 38) -> None:
        super().__init__()
        widths = (features, 512, 256, 128, 64, 32, 16, 8)
        for depth, (inputs, outputs) in enumerate(pairwise(widths)):
            dropout = nn.Dropout(0.4 - 0.05 * depth)
            self.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), dropout])
        self.append(nn.Linear(widths[-1], 1))


class PatchNet(nn.Module):
    """Normalised RGB in. At stride 16: a damage logit, then guesses at the teacher's features."""

    def __init__(self, encoder: MobileNetV4, features: int, width: int = 192) -> None:
        super().__init__()
        self.encoder = encoder
        self.deep = _unit(encoder.widths[3], width * 2, 1)
        self.mix = nn.Sequential(
            _unit(encoder.widths[2] + width * 2, width, 1),
            _unit(width, width, 3, groups=width),
            _unit(width, width, 1),
        )
        self.head = nn.Conv2d(width, 1 + features, 1)

    def forward(self, x: Tensor) -> Tensor:
        *_, middle, deep = self.encoder(x)
        deep = functional.interpolate(self.deep(deep), scale_factor=2.0)
        output: Tensor = self.head(self.mix(torch.cat([middle, deep], 1)))
        return output


def _unit(inputs: int, outputs: int, kernel: int, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
