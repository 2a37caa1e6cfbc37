"""Evening out the channels of `compact`'s encoder, which int8 must fit into one range.

A channel is scaled where it is made and scaled back where it is read, so the float network
computes what it did (Nagel et al. 2019).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roaddmg.nets.compact import Compact

# Evening a channel out wholly would only move the unevenness into the weights that read it.
_STRENGTH = 0.5


class _Link(NamedTuple):
    """One set of channels: the normalisations that make it and the convolutions that read it."""

    makers: list[nn.BatchNorm2d]
    readers: list[nn.Conv2d]


@torch.no_grad()
def equalise(network: nn.Module, net: Compact, batches: Sequence[NDArray[Any]]) -> None:
    """Rescale `net` in place, by what flows through it when `network` is given `batches`."""
    links, peaks = list(_links(net)), dict[nn.Module, Tensor]()

    def measure(reader: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[reader] = peaks.get(reader, 0) + inputs[0].abs().amax((0, 2, 3))

    hooks = [reader.register_forward_pre_hook(measure) for link in links for reader in link.readers]
    for batch in batches:
        network(torch.from_numpy(batch))
    for hook in hooks:
        hook.remove()
    for makers, readers in links:
        peak = torch.stack([peaks[reader] for reader in readers]).amax(0) + 1e-6
        alone = all(reader.groups > 1 for reader in readers)
        scale = (peak.median() / peak).clamp(max=4) ** (1 if alone else _STRENGTH)
        for maker in makers:
            maker.weight.mul_(scale)
            maker.bias.mul_(scale)
        for reader in readers:
            reader.weight.div_(scale.view((-1, 1, 1, 1) if reader.groups > 1 else (-1, 1, 1)))


def _links(net: Compact) -> Iterator[_Link]:
    link = _Link([net.encoder.bn1], [])
    for stage, lateral in zip(net.encoder.blocks, net.lateral, strict=True):
        for block in stage.children():
            convolutions, norms = _layers(block, nn.Conv2d), _layers(block, nn.BatchNorm2d)
            link.readers.append(convolutions[0])
            for maker, reader in zip(norms[:-1], convolutions[1:], strict=True):
                yield _Link([maker], [reader])
            if not getattr(block, "residual", False):
                yield link
                link = _Link([], [])
            link.makers.append(norms[-1])
        link.readers.extend(_layers(lateral, nn.Conv2d))
    yield link


def _layers(module: nn.Module, kind: type) -> list[Any]:
    return [layer for layer in module.modules() if isinstance(layer, kind)]
