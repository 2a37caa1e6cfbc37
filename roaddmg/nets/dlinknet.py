"""D-LinkNet (Zhou et al. 2018): ResNet-34, a dilated centre and LinkNet's decoder."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from roaddmg.nets.pretrained import hub_weights

_STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride == 2:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return functional.relu(self.downsample(x) + change)


class _ResNet34(nn.Module):
    """Its parts are named as in the published weights."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        previous = 64
        for number, (width, count) in enumerate(_STAGES, 1):
            blocks = (_Residual(*pair) for pair in pairwise([previous] + [width] * count))
            self.add_module(f"layer{number}", nn.Sequential(*blocks))
            previous = width

    def forward(self, x: Tensor) -> list[Tensor]:
        stages = [functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)]
        for number in range(1, len(_STAGES) + 1):
            stages.append(self.get_submodule(f"layer{number}")(stages[-1]))
        return stages[1:]


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    mid = inputs // 4
    convolutions = (
        nn.Conv2d(inputs, mid, 1, bias=False),
        nn.ConvTranspose2d(mid, mid, 3, 2, 1, output_padding=1, bias=False),
        nn.Conv2d(mid, outputs, 1, bias=False),
    )
    return nn.Sequential(
        *(
            nn.Sequential(each, nn.BatchNorm2d(each.out_channels), nn.ReLU())
            for each in convolutions
        )
    )


class DLinkNet(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.encoder = _ResNet34(inputs)
        self.centre = nn.ModuleList(nn.Conv2d(512, 512, 3, 1, d, d) for d in (1, 2, 4, 8))
        self.decoder = nn.ModuleList(_doubling(*pair) for pair in pairwise((512, 256, 128, 64)))
        self.head = nn.Sequential(
            _doubling(64, 64),
            nn.ConvTranspose2d(64, 32, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, outputs, 3, padding=1),
        )

    def load_pretrained(self) -> None:
        """ImageNet weights for the encoder; the prior starts with no influence."""
        published = hub_weights("timm/resnet34.a1_in1k")
        weights = {name: published[name] for name in self.encoder.state_dict()}
        priors = self.encoder.conv1.in_channels - 3
        weights["conv1.weight"] = functional.pad(weights["conv1.weight"], (0, 0, 0, 0, 0, priors))
        self.encoder.load_state_dict(weights)

    def forward(self, x: Tensor) -> Tensor:
        *skips, y = self.encoder(x)
        dilated = y
        for convolution in self.centre:
            dilated = convolution(dilated).relu()
            y = y + dilated
        for stage, skip in zip(self.decoder, reversed(skips), strict=True):
            y = stage(y)[..., : skip.shape[2], : skip.shape[3]] + skip
        logits: Tensor = self.head(y)[..., : x.shape[2], : x.shape[3]]
        return logits
