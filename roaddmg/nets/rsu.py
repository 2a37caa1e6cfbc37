"""U²-Net's residual U-block (Qin et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roaddmg.nets.wtconv import WTConv


def halved(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 2, ceil_mode=True)


def resized_like(x: Tensor, other: Tensor) -> Tensor:
    out: Tensor = functional.interpolate(x, other.shape[2:], mode="bilinear")
    return out


def _unit(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class RSU(nn.Module):
    """RSU-L for L `levels`. A `flat` one, RSU-4F, dilates where the others resample."""

    def __init__(
        self, levels: int, inputs: int, mid: int, outputs: int, flat: bool, wtconv: bool = False
    ) -> None:
        super().__init__()
        self.flat = flat
        dilations = [2**level if flat else 1 for level in range(levels - 1)]
        widths = [outputs] + [mid] * (levels - 2)
        self.entry = _unit(inputs, outputs)
        self.down = nn.ModuleList(_unit(w, mid, d) for w, d in zip(widths, dilations, strict=True))
        self.bottom = _unit(mid, mid, 2 * dilations[-1])
        if wtconv:
            self.bottom[0] = WTConv(mid)
        self.up = nn.ModuleList(
            _unit(2 * mid, w, d) for w, d in zip(widths, dilations, strict=True)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = entered = self.entry(x)
        skips: list[Tensor] = []
        for unit in self.down:
            x = unit(halved(x) if skips and not self.flat else x)
            skips.append(x)
        x = self.bottom(x)
        for level in reversed(range(len(skips))):
            if not self.flat and level < len(skips) - 1:
                x = resized_like(x, skips[level])
            x = self.up[level](torch.cat([x, skips[level]], 1))
        out: Tensor = entered + x
        return out
