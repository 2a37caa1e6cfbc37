"""The paper's training: standardise, SMOTE and fit, in five folds and then on everything."""

import copy
import logging
from typing import NamedTuple

import numpy as np
import torch
from imblearn.over_sampling import SMOTE
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from roaddmg.core.errors import InputError
from roaddmg.core.progress import progress
from roaddmg.nets.patch_nets import PatchMLP

FOLDS = 5
BATCH = 256
PLATEAU_PATIENCE, STOP_PATIENCE = 15, 50

log = logging.getLogger(__name__)


class Patches(NamedTuple):
    features: NDArray[np.float32]
    damaged: NDArray[np.bool_]
    groups: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp]) -> "Patches":
        return Patches(self.features[rows], self.damaged[rows], self.groups[rows])


class Classifier(nn.Module):
    """Raw features in, probabilities out."""

    centre: Tensor
    spread: Tensor

    def __init__(self, scaler: StandardScaler) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(scaler.mean_).float())
        self.register_buffer("spread", torch.tensor(scaler.scale_).float())
        self.net = PatchMLP(len(self.centre))

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(self.net(self.standardise(features)))[:, 0]

    @torch.no_grad()
    def predict(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(self(torch.from_numpy(features)))


def split_folds(patches: Patches, seed: int) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Stratified (training, held-out) rows, with no group on both sides."""
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    return list(folds.split(*patches))


def cross_validate(
    patches: Patches, epochs: int, seed: int
) -> tuple[NDArray[np.float32], Classifier]:
    """Each patch's probability from a fit that never saw its group, and the final fit."""
    for name, rows in (("damage", patches.damaged), ("intact", ~patches.damaged)):
        if (count := len(set(patches.groups[rows]))) < FOLDS:
            raise InputError(
                f"the {name} examples come from {count} photos or videos; "
                f"{FOLDS} folds need at least {FOLDS}"
            )
    probabilities = np.zeros(len(patches.damaged), np.float32)
    best_epochs = []
    for number, (training, held_out) in enumerate(split_folds(patches, seed), 1):
        fold = patches.take(training)
        fitting, stopping = _stopping_split(fold, seed)
        classifier, best = fit(fold.take(fitting), fold.take(stopping), epochs, seed)
        probabilities[held_out] = classifier.predict(patches.features[held_out])
        best_epochs.append(best)
        log.info("fold %d of %d: best after epoch %d", number, FOLDS, best)
    return probabilities, fit(patches, None, int(np.median(best_epochs)), seed)[0]


def _stopping_split(fold: Patches, seed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    folds = StratifiedGroupKFold(min(FOLDS, len(set(fold.groups)) // 2), True, seed)
    fitting, stopping = next(folds.split(*fold))
    return fitting, stopping


def fit(
    patches: Patches, stopping: Patches | None, epochs: int, seed: int
) -> tuple[Classifier, int]:
    """Return the classifier of the epoch that did best on `stopping`, or else of the last."""
    torch.manual_seed(seed)
    classifier = Classifier(StandardScaler().fit(patches.features))
    features, damaged = _balanced(*_tensors(classifier, patches), seed)
    # Taken after SMOTE; before, it would correct the imbalance a second time.
    loss = nn.BCEWithLogitsLoss(pos_weight=(1 - damaged).sum() / damaged.sum().clamp(min=1))
    net = classifier.net
    optimiser = torch.optim.AdamW(net.parameters(), 2e-3, fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, patience=PLATEAU_PATIENCE)
    # A small set gets smaller batches, or an epoch would be a single step.
    batches = max(len(features) // BATCH, min(len(features) // 16, 8), 1)
    best, best_epoch, lowest = classifier, epochs, float("inf")
    for epoch in progress(range(1, epochs + 1), "epoch"):
        net.train()
        for rows in torch.randperm(len(features)).tensor_split(batches):
            optimiser.zero_grad()
            loss(net(features[rows]), damaged[rows]).backward()
            optimiser.step()
        net.eval()
        if stopping is not None:
            error = _balanced_error(net, *_tensors(classifier, stopping))
            plateau.step(error)
            if error < lowest:
                best, best_epoch, lowest = copy.deepcopy(classifier), epoch, error
            elif epoch - best_epoch >= STOP_PATIENCE:
                break
    return best, best_epoch


def _tensors(classifier: Classifier, patches: Patches) -> tuple[Tensor, Tensor]:
    features = classifier.standardise(torch.from_numpy(patches.features))
    return features, torch.from_numpy(patches.damaged).float()[:, None]


def _balanced(features: Tensor, damaged: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    minority = int(min(damaged.sum().item(), (1 - damaged).sum().item()))
    if minority < 2:
        return features, damaged
    smote = SMOTE(k_neighbors=min(5, minority - 1), random_state=seed)
    rows, labels = smote.fit_resample(features.numpy(), damaged[:, 0].numpy())
    return torch.from_numpy(rows), torch.from_numpy(labels)[:, None]


@torch.no_grad()
def _balanced_error(net: nn.Module, features: Tensor, damaged: Tensor) -> float:
    """Each class counts alike, as it does in training."""
    errors = nn.functional.binary_cross_entropy_with_logits(
        net(features), damaged, reduction="none"
    )
    return float(sum(errors[damaged == label].mean() for label in damaged.unique()))
