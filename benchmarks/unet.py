"""The yardstick: forward passes of a plain ResNet-34 U-Net, in eager float32, with no overlap.

It has the layers of segmentation_models.pytorch's default Unet. Reading, stitching and polygons
are not counted, and its weights are random, which costs the same.
"""

import time

import torch
from torch import nn
from torch.nn import functional

from roaddmg.core.jobs import cores

TILE = 512


def _unit(inputs, outputs, size=3, stride=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _double(inputs, outputs, stride=1):
    return nn.Sequential(_unit(inputs, outputs, 3, stride), nn.ReLU(True), _unit(outputs, outputs))


class _Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        same = inputs == outputs
        self.body = _double(inputs, outputs, 1 if same else 2)
        self.shortcut = nn.Identity() if same else _unit(inputs, outputs, 1, 2)

    def forward(self, x):
        return (self.body(x) + self.shortcut(x)).relu_()


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = _unit(3, 64, 7, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(_Residual(inputs, width), *(_Residual(width, width) for _ in range(more)))
            for inputs, width, more in ((64, 64, 2), (64, 128, 3), (128, 256, 5), (256, 512, 2))
        )
        widths = ((768, 256), (384, 128), (192, 64), (128, 32), (32, 16))
        self.decoder = nn.ModuleList(_double(*pair) for pair in widths)
        self.head = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, x):
        skips = [self.stem(x).relu_()]
        x = functional.max_pool2d(skips[0], 3, 2, 1)
        for stage in self.stages:
            skips.append(x := stage(x))
        skips.pop()
        for block in self.decoder:
            x = functional.interpolate(x, scale_factor=2)
            x = block(torch.cat([x, skips.pop()], 1) if skips else x).relu_()
        return self.head(x)


@torch.inference_mode()
def seconds_per_km2(tiles):
    """At 0.5 m, from this many tiles after two to warm up."""
    torch.set_num_threads(cores())
    network, tile = UNet().eval(), torch.rand(1, 3, TILE, TILE)
    for _ in range(2):
        network(tile)
    start = time.perf_counter()
    for _ in range(tiles):
        network(tile)
    return (time.perf_counter() - start) / (tiles * (TILE * 0.5 / 1000) ** 2)
