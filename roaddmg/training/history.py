"""Validation figures, and the log and curves that are kept beside the model."""

import csv
from collections.abc import Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure

from roaddmg.core.features import Feature
from roaddmg.core.files import atomic_path
from roaddmg.models.network import RoleNetwork
from roaddmg.training.crops import load_tile, network_input
from roaddmg.training.losses import loss_of, pooled_targets

Row = dict[str, float | None]

_MOST_TILES = 64


@torch.no_grad()
def validate(network: RoleNetwork, samples: Sequence[Feature]) -> Row:
    """The loss, and each role's IoU from pooled counts, on evenly spread whole tiles."""
    roles, device = network.info.outputs, network.scale.device
    chosen = samples[:: max(1, -(-len(samples) // _MOST_TILES))]
    loss, both, either = 0.0, torch.zeros(len(roles)), torch.zeros(len(roles))
    for sample in chosen:
        tile = load_tile(sample, network.info)
        labels = torch.tensor(tile.planes[None, ..., :3], device=device)
        if network.three_classes:
            labels[..., 0][labels[..., 1] == 0] = 0
        pixels = torch.tensor(network_input(tile, network.info)[None], device=device)
        logits = network.logits(pixels)
        loss += loss_of(network, logits, labels).item()
        target, known = pooled_targets(network, labels)
        found, wanted = network.probabilities(logits[0]) > 0.5, target > 0.5
        both += ((found & wanted) * known).sum((0, 2, 3)).cpu()
        either += ((found | wanted) * known).sum((0, 2, 3)).cpu()
    counts = zip(roles, both.tolist(), either.tolist(), strict=True)
    return {
        "val_loss": loss / len(chosen) if chosen else None,
        **{f"val_iou_{role}": hit / union if union else None for role, hit, union in counts},
    }


def write_history(history: list[Row], model: Path) -> None:
    """Write MODEL.metrics.csv and MODEL.curves.png."""
    log = model.with_suffix(".metrics.csv")
    with atomic_path(log) as draft, draft.open("w", newline="") as out:
        table = csv.DictWriter(out, history[0])
        table.writeheader()
        table.writerows(history)
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "iou"), strict=True):
        for name in (name for name in history[0] if measure in name):
            axes.plot(*zip(*((row["step"], row[name]) for row in history), strict=True), label=name)
        axes.set_xlabel("step")
        axes.legend()
    with atomic_path(model.with_suffix(".curves.png")) as draft:
        figure.savefig(draft)
