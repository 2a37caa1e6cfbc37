"""DySample (Liu et al. 2023) whose reach the road prior sets (Qu et al. 2026, equations 4, 5)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_GROUPS = 4
_OFFSETS = 2 * _GROUPS * 2**2
_REACH = 0.25


class VectorDySample(nn.Module):
    """Doubles the size by sampling at learned offsets; with none, that is bilinear upsampling."""

    def __init__(self, channels: int, priors: int) -> None:
        super().__init__()
        self.group_channels = channels // _GROUPS
        self.offset = nn.Conv2d(channels, _OFFSETS, 1)
        self.scope = nn.Conv2d(channels + priors, _OFFSETS, 1, bias=False)
        nn.init.normal_(self.offset.weight, std=0.001)
        nn.init.zeros_(self.offset.get_parameter("bias"))
        nn.init.zeros_(self.scope.weight)

    def forward(self, x: Tensor, prior: Tensor | None) -> Tensor:
        guide = x if prior is None else torch.cat([x, prior.to(x.dtype)], 1)
        offsets = _REACH * self.scope(guide).sigmoid() * self.offset(x)
        height, width = x.shape[2:]
        # In float32 whatever the autocast: bfloat16 loses the half pixel above 128.
        moves = functional.pixel_shuffle(offsets.float(), 2).reshape(-1, 2, 2 * height, 2 * width)
        columns, rows = (
            torch.arange(2 * size, device=x.device).float() / 2 + 0.25 for size in (width, height)
        )
        across, down = (moves[:, 0] + columns) / width, (moves[:, 1] + rows[:, None]) / height
        sampled = functional.grid_sample(
            x.float().reshape(-1, self.group_channels, height, width),
            2 * torch.stack([across, down], 3) - 1,
            padding_mode="border",
            align_corners=False,
        )
        return sampled.reshape(-1, _GROUPS * self.group_channels, 2 * height, 2 * width).to(x.dtype)
