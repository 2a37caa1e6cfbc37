"""Teaching a small network to see photos, and the damage in them, as the teacher does."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from sklearn.decomposition import PCA
from torch import Tensor, nn
from torch.nn import functional

from roaddmg.core.files import write_bytes
from roaddmg.core.progress import progress
from roaddmg.ground.scale import Pixels
from roaddmg.models.file import ModelInfo
from roaddmg.nets.mobilenet import MobileNetV4
from roaddmg.nets.patch_nets import PatchNet
from roaddmg.training.photos.scenes import Scene, draw_scene

FEATURES = 63
BATCH = 24
RATE = 1.2e-3
SAVE_EVERY = 100

log = logging.getLogger(__name__)


class Student(nn.Module):
    """uint8 N×H×W×3 in; N×1×(H/32)×(W/32) probabilities out."""

    components: Tensor

    def __init__(self, encoder: MobileNetV4, components: Tensor, info: ModelInfo) -> None:
        super().__init__()
        self.net = PatchNet(encoder, components.shape[1])
        # Saved with the weights, so that further training aims at the same features.
        self.register_buffer("components", components)
        self._mean, self._std = (255 * torch.tensor(v).view(3, 1, 1) for v in (info.mean, info.std))

    def lesson(
        self, pixels: Pixels, tokens: NDArray[np.floating], damage: NDArray[np.floating]
    ) -> Scene:
        """A photo with the targets to learn from it."""
        affine = self.components.numpy()
        features = tokens.astype(np.float32) @ affine[:-1] + affine[-1]
        return Scene(pixels, np.dstack([damage, features]).astype(np.float32))

    def cells(self, pixels: Tensor) -> Tensor:
        output: Tensor = self.net((pixels.permute(0, 3, 1, 2).float() - self._mean) / self._std)
        return output

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.avg_pool2d(self.cells(pixels)[:, :1].sigmoid(), 2)


def main_components(tokens: Sequence[NDArray[np.floating]]) -> Tensor:
    """The affine map from the teacher's tokens to the features that a student learns."""
    sample = np.concatenate([grid.reshape(-1, grid.shape[-1])[::7] for grid in tokens])
    pca = PCA(min(FEATURES, *sample.shape), svd_solver="covariance_eigh").fit(sample.astype("f4"))
    axes = pca.components_.T / np.sqrt(pca.explained_variance_.mean())
    return torch.tensor(np.vstack([axes, -pca.mean_ @ axes])).float()


def distil(
    student: Student,
    damaged: Sequence[Scene],
    intact: Sequence[Scene],
    *,
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path | None,
) -> None:
    """Train in place. A step's batch depends on its number alone, so a resumed run ends alike."""
    student.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(student.parameters(), rate, weight_decay=0.02, fused=True)
    done = _resume(student, optimiser, checkpoint) if checkpoint and checkpoint.exists() else 0
    for step in progress(range(done, steps), "step"):
        rng = np.random.default_rng([seed, step])
        pixels, cells = zip(*(draw_scene(damaged, intact, rng) for _ in range(BATCH)), strict=True)
        targets = torch.from_numpy(np.stack(cells)).permute(0, 3, 1, 2)
        optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 30, 1.6 * (1 - step / steps))
        loss = _loss(student.cells(torch.from_numpy(np.stack(pixels))), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            log.debug("step %d: loss %.3f", step + 1, loss.item())
            if checkpoint:
                _save(student, optimiser, checkpoint)
    student.eval()


def _loss(outputs: Tensor, targets: Tensor) -> Tensor:
    logits, damage = outputs[:, 0].flatten(1), targets[:, 0].flatten(1).clamp(0, 1)
    errors = functional.binary_cross_entropy_with_logits(logits, damage, reduction="none")
    # A photo is judged by its highest patches, so mistakes there count again.
    highest = errors.gather(1, logits.topk(8).indices)
    return (
        errors.mean() + 0.25 * highest.mean() + functional.mse_loss(outputs[:, 1:], targets[:, 1:])
    )


def _save(student: Student, optimiser: torch.optim.Optimizer, path: Path) -> None:
    tensors = dict(student.state_dict())
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    write_bytes(path, save({name: value.contiguous() for name, value in tensors.items()}))


def _resume(student: Student, optimiser: torch.optim.Optimizer, path: Path) -> int:
    tensors = load_file(path)
    student.load_state_dict({name: tensors[name] for name in student.state_dict()})
    for index, parameter in enumerate(student.parameters()):
        # The fused optimiser needs its moments laid out in memory as their parameter is.
        optimiser.state[parameter] = {"step": tensors[f"{index}/step"]} | {
            name: torch.empty_like(parameter).copy_(tensors[f"{index}/{name}"])
            for name in ("exp_avg", "exp_avg_sq")
        }
    done = int(tensors["0/step"])
    log.info("resuming after step %d", done)
    return done
