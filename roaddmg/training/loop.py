"""The training loop for road networks."""

import copy
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from roaddmg.core.errors import RoaddmgError
from roaddmg.core.features import Feature
from roaddmg.core.jobs import cores, derive_seed
from roaddmg.core.progress import progress
from roaddmg.models.network import RoleNetwork
from roaddmg.nets.compact import Compact
from roaddmg.training.checkpoint import Checkpoint
from roaddmg.training.crops import Batches
from roaddmg.training.distillation import Imitation
from roaddmg.training.history import validate, write_history
from roaddmg.training.losses import drift, loss_of
from roaddmg.training.processes import Process
from roaddmg.training.recipe import Recipe

_CHECKPOINT_SECONDS = 60
_VALIDATIONS = 10
_log = logging.getLogger(__name__)


class _Objective(nn.Module):
    """The loss as one forward call, which is what DistributedDataParallel wraps."""

    def __init__(self, network: RoleNetwork, recipe: Recipe, taught: bool) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.start = copy.deepcopy(network).requires_grad_(False) if recipe.anchor else None
        self.imitation = Imitation(cast(Compact, network.net)) if taught else None

    def forward(self, pixels: Tensor, labels: Tensor, lessons: Tensor) -> Tensor:
        self.network.train()
        for module in self.network.modules():
            if self.recipe.frozen_statistics and isinstance(module, nn.BatchNorm2d):
                module.eval()
        logits = self.network.logits(pixels)
        loss = loss_of(self.network, logits, labels)
        if self.imitation is not None:
            loss = loss + self.recipe.imitation * self.imitation(lessons)
        if self.start is not None:
            start = self.start.eval()(pixels)
            loss = loss + self.recipe.anchor * drift(self.network, logits[0], start, labels)
        return loss


def checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def fit(
    network: RoleNetwork,
    batches: Batches,
    validation: Sequence[Feature],
    steps: int,
    process: Process,
    output: Path,
    run: str,
) -> None:
    """Train `network` in place, from the checkpoint beside `output` if there is one."""
    recipe, device = batches.recipe, process.device
    objective: nn.Module = _Objective(network, recipe, bool(batches.lessons))
    objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        _groups(objective, recipe), weight_decay=recipe.decay, foreach=True
    )
    scaler = torch.amp.GradScaler(enabled=process.half == torch.float16)
    state = Checkpoint(checkpoint_path(output), run, objective, optimiser, scaler)
    if state.path.exists():
        state.restore()
        _log.info("resuming at step %d of %d", state.step, steps)
    if process.share.total > 1:
        objective = DistributedDataParallel(objective, find_unused_parameters=True)
    loader: DataLoader[Any] = DataLoader(
        batches,  # type: ignore[arg-type]
        batch_size=None,
        sampler=range(state.step, steps),
        # On a CPU the network needs every core more than the loader does.
        num_workers=0 if device.type == "cpu" else min(cores() - 1, 12),
        pin_memory=device.type == "cuda",
    )
    saved = time.monotonic()
    for batch in progress(loader, "step"):
        rate = _rate(recipe, state.step, steps)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["share"]
        torch.manual_seed(derive_seed(batches.seed, state.step, process.share.number))
        with torch.autocast(device.type, process.half, enabled=process.half is not None):
            loss = objective(*(tensor.to(device, non_blocking=True) for tensor in batch))
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        mean_loss, signalled = process.agree(loss.item())
        if not math.isfinite(mean_loss):
            raise RoaddmgError(
                f"{output}: the loss is {mean_loss} at step {state.step}; lower --rate"
            )
        scaler.step(optimiser)
        scaler.update()
        state.step += 1
        state.losses.append(mean_loss)
        if process.leads and (state.step % -(-steps // _VALIDATIONS) == 0 or state.step == steps):
            _report(state, rate, validate(network.eval(), validation), output)
        if process.leads and (signalled or time.monotonic() - saved > _CHECKPOINT_SECONDS):
            state.save()
            saved = time.monotonic()
        if signalled:
            _log.info("stopped at step %d; the same command resumes", state.step)
            raise SystemExit(128 + signalled)


def _groups(objective: nn.Module, recipe: Recipe) -> list[dict[str, Any]]:
    named = list(objective.named_parameters())
    return [
        {"params": [p for name, p in named if (".encoder." in name) == encoder], "share": share}
        for encoder, share in ((True, recipe.encoder_share), (False, 1))
    ]


def _rate(recipe: Recipe, step: int, steps: int) -> float:
    rising = recipe.warm_up * steps
    if step + 1 < rising:
        return recipe.rate * (step + 1) / rising
    return recipe.rate * (1 + math.cos(math.pi * max(step - rising, 0) / (steps - rising))) / 2


def _report(state: Checkpoint, rate: float, figures: dict[str, float | None], output: Path) -> None:
    row = {"step": state.step, "rate": rate, "loss": fmean(state.losses), **figures}
    state.history.append(row)
    state.losses = []
    write_history(state.history, output)
    _log.info(", ".join(f"{name} {value:.4g}" for name, value in row.items() if value is not None))
