"""The default network: MobileNetV4 under a narrow feature pyramid (Lin et al. 2017)."""

from torch import Tensor, nn
from torch.nn import functional

from roaddmg.nets.mobilenet import MobileNetV4, conv_unit


class Compact(nn.Module):
    """Logits at a quarter of the input's size."""

    def __init__(self, inputs: int, outputs: int, width: int = 64) -> None:
        super().__init__()
        self.width = width
        self.encoder = MobileNetV4()
        # The encoder's weights are for three colours, so other channels join as a correction.
        self.extra = nn.Conv2d(inputs - 3, 3, 1, bias=False) if inputs > 3 else None
        widths = (width // 2, width, width, width)
        self.lateral = nn.ModuleList(
            conv_unit(given, wanted, 1, relu=False)
            for given, wanted in zip(self.encoder.widths, widths, strict=True)
        )
        self.merge = nn.ModuleList(
            [
                conv_unit(width // 2, width // 4, 3),
                conv_unit(width, width // 2, 3),
                conv_unit(width, width, 3),
            ]
        )
        self.head = nn.Conv2d(width // 4, outputs, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -2.5)

    @property
    def summary(self) -> nn.Module:
        """The layer whose output, `width` features at stride 16, a teacher may shape."""
        return self.merge[2]

    def load_pretrained(self) -> None:
        self.encoder.load_state_dict(MobileNetV4.pretrained().state_dict())
        # Edges and colours are the same everywhere, and learning them takes a quarter of a step.
        for layer in (self.encoder.conv_stem, self.encoder.bn1, self.encoder.blocks[0]):
            layer.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        colours = x if self.extra is None else x[:, :3] + self.extra(x[:, 3:])
        levels = self.encoder(colours)
        y: Tensor = self.lateral[3](levels[3])
        for level in (2, 1, 0):
            y = functional.interpolate(y, size=levels[level].shape[-2:], mode="nearest")
            y = self.merge[level](y + self.lateral[level](levels[level]))
        logits: Tensor = self.head(y)
        return logits
