"""The small convolutional MobileNetV4 (Qin et al. 2024), as a feature pyramid.

Attribute names are those of the published checkpoint, so that it loads as it is.
"""

from torch import Tensor, nn

from roaddmg.nets.pretrained import hub_weights

CHECKPOINT = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# Per block: first depthwise kernel, middle depthwise kernel (0 for none), expansion.
_STRIDE_16 = ((5, 5, 3), (0, 3, 2), (0, 3, 2), (0, 3, 2), (0, 3, 2), (3, 0, 4))
_STRIDE_32 = ((3, 3, 6), (5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4))


def conv_unit(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    *,
    groups: int = 1,
    relu: bool = True,
    norm: str = "bn",
) -> nn.Sequential:
    unit = nn.Sequential()
    unit.add_module(
        "conv", nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    )
    unit.add_module(norm, nn.BatchNorm2d(outputs))
    if relu:
        unit.add_module("relu", nn.ReLU(inplace=True))
    return unit


class _InvertedBottleneck(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, first: int, middle: int, expansion: int) -> None:
        super().__init__()
        self.residual = inputs == outputs
        wide = inputs * expansion
        if first:
            self.dw_start = conv_unit(inputs, inputs, first, groups=inputs, relu=False)
        self.pw_exp = conv_unit(inputs, wide, 1)
        if middle:
            self.dw_mid = conv_unit(wide, wide, middle, 1 if self.residual else 2, groups=wide)
        self.pw_proj = conv_unit(wide, outputs, 1, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = super().forward(x)
        return x + y if self.residual else y


def _fused_stage(inputs: int, wide: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        conv_unit(inputs, wide, 3, 2, norm="bn1"), conv_unit(wide, outputs, 1, norm="bn1")
    )


def _stage(inputs: int, outputs: int, blocks: tuple[tuple[int, int, int], ...]) -> nn.Sequential:
    return nn.Sequential(
        *(_InvertedBottleneck(outputs if i else inputs, outputs, *b) for i, b in enumerate(blocks))
    )


class MobileNetV4(nn.Module):
    """Returns features at strides 4, 8, 16 and 32."""

    widths = (32, 64, 96, 128)

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(3, 32, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(32)
        self.blocks = nn.ModuleList(
            [
                _fused_stage(32, 32, 32),
                _fused_stage(32, 96, 64),
                _stage(64, 96, _STRIDE_16),
                _stage(96, 128, _STRIDE_32),
            ]
        )

    @classmethod
    def pretrained(cls) -> "MobileNetV4":
        """With ImageNet weights, which expect ImageNet's normalisation."""
        encoder = cls()
        weights = hub_weights(CHECKPOINT)
        encoder.load_state_dict({name: weights[name] for name in encoder.state_dict()})
        return encoder

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.bn1(self.conv_stem(x)).relu_()
        features = []
        for stage in self.blocks:
            x = stage(x)
            features.append(x)
        return features
