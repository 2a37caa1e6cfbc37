"""All that an interrupted run needs to end where an unbroken one would."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from roaddmg.core.errors import InputError
from roaddmg.core.files import write_bytes


@dataclass
class Checkpoint:
    path: Path
    run: str
    """A digest of the tiles and settings."""
    network: torch.nn.Module
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    step: int = 0
    losses: list[float] = field(default_factory=list)
    """Of the steps since the last row of `history`."""
    history: list[dict[str, float | None]] = field(default_factory=list)

    def save(self) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        state = [self.run, self.step, self.losses, self.history, self.scaler.state_dict()]
        packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
        write_bytes(self.path, save(packed, {"state": json.dumps(state)}))

    def restore(self) -> None:
        groups: dict[str, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                run, self.step, self.losses, self.history, scale = json.loads(
                    file.metadata()["state"]
                )
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/", 1)
                    groups.setdefault(group, {})[name] = file.get_tensor(key)
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path}: is damaged; delete it to start again") from error
        if run != self.run:
            raise InputError(
                f"{self.path}: is from a run with other tiles or settings; "
                "delete it, or name another output"
            )
        self.network.load_state_dict(groups.pop("network"))
        moments = {int(index): values for index, values in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if scale:
            self.scaler.load_state_dict(scale)
