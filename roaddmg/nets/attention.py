"""Gates that reweigh features by place and by channel."""

from torch import Tensor, nn

from roaddmg.nets.wtconv import WTConv


def channel_gate(channels: int) -> nn.Sequential:
    hidden = max(1, channels // 16)
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(1),
        nn.Conv2d(channels, hidden, 1),
        nn.ReLU(),
        nn.Conv2d(hidden, channels, 1),
        nn.Sigmoid(),
    )


class SCSE(nn.Module):
    """Concurrent spatial and channel squeeze and excitation (Roy et al. 2018)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = channel_gate(channels)
        self.spatial = nn.Conv2d(channels, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x * (self.channel(x) + self.spatial(x).sigmoid())
        return out


class MSRA(nn.Module):
    """Multi-scale residual attention (Qu et al. 2026, equations 1 to 3)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(channels, channels // 4, 1)
        self.scales = nn.ModuleList(WTConv(channels // 4, kernel) for kernel in (3, 5, 7))
        self.spatial = WTConv(1, 7)
        self.channel = channel_gate(channels)

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        small, medium, large = (scale(reduced) for scale in self.scales)
        spatial = self.spatial((small + medium + large).mean(1, keepdim=True)).sigmoid()
        out: Tensor = x + x * spatial * self.channel(x)
        return out
