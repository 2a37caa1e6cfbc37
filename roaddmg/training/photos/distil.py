"""Teaching a small network to see photos, and the damage in them, as the teacher does."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from torch import Tensor, nn
from torch.nn import functional

from roaddmg.core.progress import progress
from roaddmg.ground.scale import Pixels
from roaddmg.models.file import Model, ModelInfo
from roaddmg.models.network import load_weights
from roaddmg.nets.mobilenet import MobileNetV4
from roaddmg.nets.patch_nets import PatchNet
from roaddmg.training.checkpoint import Checkpoint
from roaddmg.training.onnx_graph import to_onnx
from roaddmg.training.photos.scenes import SIDE, Pool, Scene, draw_scene

FEATURES = 63
BATCH = 24
RATE = 3e-3
ENCODER_PACE = 0.12
"""A few hundred photos, learnt at the full rate, undo what the encoder knew of all others."""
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
        # For 32 pixels at a time: ONNX Runtime broadcasts over three channels slowly.
        self._mean, self._std = (255 * torch.tensor(32 * v) for v in (info.mean, info.std))

    @classmethod
    def of(cls, model: Model) -> "Student":
        components = torch.zeros(np.shape(model.weights.get("components", [[]])))
        student = cls(MobileNetV4(), components, model.info)
        load_weights(student, model)
        return student

    def lesson(
        self, pixels: Pixels, tokens: NDArray[np.floating], damage: NDArray[np.floating]
    ) -> Scene:
        """A photo with the targets to learn from it."""
        affine = self.components.numpy()
        features = tokens.astype(np.float32) @ affine[:-1] + affine[-1]
        return Scene(pixels, np.dstack([damage, features]).astype(np.float32))

    def cells(self, pixels: Tensor) -> Tensor:
        scaled = (pixels.reshape(-1, len(self._mean)).float() - self._mean) / self._std
        output: Tensor = self.net(scaled.view(pixels.shape).permute(0, 3, 1, 2))
        return output

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.avg_pool2d(self.cells(pixels)[:, :1].sigmoid(), 2)

    def graph(self) -> bytes:
        example = torch.zeros((1, SIDE, SIDE, 3), dtype=torch.uint8)
        return to_onnx(self, example, {0: "batch", 1: "height", 2: "width"})


def main_components(tokens: Sequence[NDArray[np.floating]]) -> Tensor:
    """The affine map from the teacher's tokens to the features that a student learns."""
    sample = np.concatenate([grid.reshape(-1, grid.shape[-1])[::7] for grid in tokens])
    pca = PCA(min(FEATURES, *sample.shape), svd_solver="covariance_eigh").fit(sample.astype("f4"))
    axes = pca.components_.T / np.sqrt(pca.explained_variance_.mean())
    return torch.tensor(np.vstack([axes, -pca.mean_ @ axes])).float()


def distil(
    student: Student,
    damaged: Pool,
    intact: Pool,
    *,
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path | None,
) -> None:
    """Train in place. A step's batch depends on its number alone, so a resumed run ends alike."""
    student.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = _optimiser(student.net)
    scaler = torch.amp.GradScaler(enabled=False)
    state = checkpoint and Checkpoint(checkpoint, checkpoint.stem, student, optimiser, scaler)
    if state and state.path.exists():
        state.restore()
        log.info("resuming after step %d", state.step)
    for step in progress(range(state.step if state else 0, steps), "step"):
        rng = np.random.default_rng([seed, step])
        pixels, cells = zip(*(draw_scene(damaged, intact, rng) for _ in range(BATCH)), strict=True)
        targets = torch.from_numpy(np.stack(cells)).permute(0, 3, 1, 2)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["pace"] * min(1, (step + 1) / 30, 1.6 * (1 - step / steps))
        loss = _loss(student.cells(torch.from_numpy(np.stack(pixels))), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            log.debug("step %d: loss %.3f", step + 1, loss.item())
            if state:
                state.step = step + 1
                state.save()
    student.eval()


def _optimiser(net: PatchNet) -> torch.optim.Optimizer:
    """Holds the encoder's first stages, which see edges and textures, as they are."""
    encoder = net.encoder
    for layer in (encoder.conv_stem, encoder.bn1, *encoder.blocks[:2]):
        layer.requires_grad_(False).eval()
    head = nn.ModuleList([net.deep, net.mix, net.head])
    groups = [
        {"params": encoder.blocks[2:].parameters(), "pace": ENCODER_PACE},
        {"params": head.parameters(), "pace": 1},
    ]
    return torch.optim.AdamW(groups, weight_decay=0.02, fused=True)


def _loss(outputs: Tensor, targets: Tensor) -> Tensor:
    logits, damage = outputs[:, 0].flatten(1), targets[:, 0].flatten(1).clamp(0, 1)
    errors = functional.binary_cross_entropy_with_logits(logits, damage, reduction="none")
    # A photo is judged by its highest patches, so mistakes there count again.
    highest = errors.gather(1, logits.topk(8).indices)
    return (
        errors.mean() + 0.25 * highest.mean() + functional.mse_loss(outputs[:, 1:], targets[:, 1:])
    )
