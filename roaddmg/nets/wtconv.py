"""Wavelet convolution (Finder et al. 2024), with one level of Haar wavelets."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HAAR = torch.tensor([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) / 2


class WTConv(nn.Module):
    """A depthwise convolution of the input, plus one of its four half-size frequency bands."""

    haar: Tensor

    def __init__(self, channels: int, kernel: int = 5) -> None:
        super().__init__()
        self.channels = channels
        bands = 4 * channels
        self.base = nn.Conv2d(channels, channels, kernel, padding=kernel // 2, groups=channels)
        self.base_scale = nn.Parameter(torch.ones(channels, 1, 1))
        self.bands = nn.Conv2d(bands, bands, kernel, padding=kernel // 2, groups=bands, bias=False)
        self.band_scale = nn.Parameter(torch.full((bands, 1, 1), 0.1))
        filters = _HAAR.view(4, 1, 2, 2).repeat(channels, 1, 1, 1)
        self.register_buffer("haar", filters, persistent=False)

    def split(self, x: Tensor) -> Tensor:
        # The stride drops this padding again where a side is even, so a traced graph fits any size.
        padded = functional.pad(x, (0, 1, 0, 1))
        return functional.conv2d(padded, self.haar, stride=2, groups=self.channels)

    def merge(self, bands: Tensor) -> Tensor:
        return functional.conv_transpose2d(bands, self.haar, stride=2, groups=self.channels)

    def forward(self, x: Tensor) -> Tensor:
        waves = self.merge(self.bands(self.split(x)) * self.band_scale)
        out: Tensor = self.base(x) * self.base_scale + waves[..., : x.shape[2], : x.shape[3]]
        return out
