"""VRD-U2Net (Qu et al. 2026). With its four modules off, it is U²-Net (Qin et al. 2020)."""

import torch
from torch import Tensor, nn

from roaddmg.nets.attention import MSRA, SCSE
from roaddmg.nets.dysample import VectorDySample
from roaddmg.nets.rsu import RSU, halved, resized_like

_COLOURS = 3
_LEVELS = (7, 6, 5, 4, 4, 4)
_FIRST_FLAT = 4
# Each stage's middle and output channels, from En1 and from De1.
_ENCODER = ((32, 64), (32, 128), (64, 256), (128, 512), (256, 512), (256, 512))
_DECODER = ((16, 64), (32, 64), (64, 128), (128, 256), (256, 512))
_LITE = (16, 64)


class VrdU2Net(nn.Module):
    """Any input channel after the colours is the road prior."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        lite: bool = False,
        wtconv: bool = True,
        msra: bool = True,
        dysample: bool = True,
        scse: bool = True,
    ) -> None:
        super().__init__()
        encoder, decoder = ((_LITE,) * 6, (_LITE,) * 5) if lite else (_ENCODER, _DECODER)
        encoded = [width for _, width in encoder]
        decoded = [width for _, width in decoder] + encoded[-1:]
        self.priors = inputs - _COLOURS
        self.encoder = nn.ModuleList(
            RSU(_LEVELS[i], width, *encoder[i], i >= _FIRST_FLAT, wtconv and i < _FIRST_FLAT)
            for i, width in enumerate([inputs, *encoded[:-1]])
        )
        self.decoder = nn.ModuleList(
            RSU(_LEVELS[i], encoded[i] + decoded[i + 1], *widths, i >= _FIRST_FLAT)
            for i, widths in enumerate(decoder)
        )
        self.heads = nn.ModuleList(nn.Conv2d(width, outputs, 3, padding=1) for width in decoded)
        self.fuse = nn.Conv2d(len(decoded) * outputs, outputs, 1)
        self.skips = nn.ModuleList(MSRA(width) if msra else nn.Identity() for width in encoded[:-1])
        self.upsamplers = nn.ModuleList(
            VectorDySample(width, self.priors) for width in (decoded[1:] if dysample else ())
        )
        self.first_gate = SCSE(encoded[0]) if scse else nn.Identity()
        self.last_gate = SCSE(decoded[0]) if scse else nn.Identity()

    def forward(self, x: Tensor) -> Tensor | list[Tensor]:
        """The fused logits; in training, followed by each of the six heads'."""
        priors = [x[:, _COLOURS:] if self.priors else None]
        encoded = [self.first_gate(self.encoder[0](x))]
        for stage in list(self.encoder)[1:]:
            encoded.append(stage(halved(encoded[-1])))
            priors.append(None if priors[-1] is None else halved(priors[-1]))

        decoded = [encoded[-1]]
        for i in reversed(range(len(self.decoder))):
            skip = self.skips[i](encoded[i])
            if self.upsamplers:
                doubled = self.upsamplers[i](decoded[0], priors[i + 1])
                deeper = doubled[..., : skip.shape[2], : skip.shape[3]]
            else:
                deeper = resized_like(decoded[0], skip)
            decoded.insert(0, self.decoder[i](torch.cat([deeper, skip], 1)))
        decoded[0] = self.last_gate(decoded[0])

        sides = [resized_like(head(y), x) for head, y in zip(self.heads, decoded, strict=True)]
        fused: Tensor = self.fuse(torch.cat(sides, 1))
        return [fused, *sides] if self.training else fused
