"""Losses over labels (N×H×W×3: debris, road, hidden) in which any pixel may be unknown."""

import torch
from torch import Tensor
from torch.nn import functional

from roaddmg.core.samples import LABELS, UNKNOWN
from roaddmg.models.network import RoleNetwork

_ROLE_WEIGHTS = {"debris": 2.0, "road": 0.5, "hidden": 0.5}
_DICE_WEIGHT = 0.5


def loss_of(network: RoleNetwork, logits: list[Tensor], labels: Tensor) -> Tensor:
    """Summed over the deeply supervised outputs."""
    if network.three_classes:
        classes = paper_classes(labels)
        known = (classes != UNKNOWN).sum().clamp(min=1)
        losses = [
            functional.cross_entropy(x.float(), classes, ignore_index=UNKNOWN, reduction="sum")
            / known
            for x in logits
        ]
    else:
        losses = [_role_loss(x.float(), network, labels) for x in logits]
    return torch.stack(losses).sum()


def paper_classes(labels: Tensor) -> Tensor:
    """0 for background, 1 for intact road and 2 for damaged road."""
    debris, road = labels[..., 0].long(), labels[..., 1].long()
    return torch.where(road == 1, torch.where(debris == UNKNOWN, debris, 1 + debris), road)


def pooled_targets(network: RoleNetwork, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Per role and output cell: the share of its known pixels that are 1, and the share known."""
    planes = labels.permute(0, 3, 1, 2)[:, [LABELS.index(role) for role in network.info.outputs]]
    ones, known = (
        functional.avg_pool2d(chosen.float(), network.info.stride, ceil_mode=True)
        for chosen in (planes == 1, planes != UNKNOWN)
    )
    return ones / known.clamp(min=1e-6), known


def drift(network: RoleNetwork, logits: Tensor, start: Tensor, labels: Tensor) -> Tensor:
    """How far the unlabelled pixels have moved from the starting model's probabilities."""
    _, known = pooled_targets(network, labels)
    now = network.probabilities(logits).clamp(1e-6, 1 - 1e-6)
    # Cross-entropy, unlike a squared error, also holds the small probabilities of intact ground.
    errors = -(start * now.log() + (1 - start) * (-now).log1p())
    return (errors * (1 - known)).mean((0, 2, 3)).sum()


def _role_loss(logits: Tensor, network: RoleNetwork, labels: Tensor) -> Tensor:
    roles = network.info.outputs
    target, known = pooled_targets(network, labels)
    errors = functional.binary_cross_entropy_with_logits(logits, target, known, reduction="none")
    per_role = errors.sum((0, 2, 3)) / known.sum((0, 2, 3)).clamp(min=1)
    loss = per_role @ per_role.new_tensor([_ROLE_WEIGHTS[role] for role in roles])
    # Debris is rare, and Dice keeps it from being outvoted.
    debris = roles.index("debris")
    found, wanted = logits[:, debris].sigmoid() * known[:, debris], (target * known)[:, debris]
    dice = (2 * (found * wanted).sum() + 1) / (found.sum() + wanted.sum() + 1)
    return loss + _DICE_WEIGHT * (1 - dice)
