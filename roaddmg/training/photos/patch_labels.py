"""Where in a photo the damage is, worked out from labels that only say whether there is any."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from roaddmg.ground.scale import Pixels

ROUNDS = 4
TOKENS_PER_PHOTO = 120
SUREST = 0.3
"""The share of a damage photo that is taken as damage, and the share that is taken as intact."""
SMOOTH = 0.05
"""Below this local contrast a cell is sky, tarmac or a plain wall."""


def locate_damage(
    photos: Sequence[Pixels],
    tokens: Sequence[NDArray[np.floating]],
    damaged: Sequence[bool],
    seed: int,
) -> list[NDArray[np.float32]]:
    """A probability for each token, by multiple-instance learning with a linear classifier.

    Tokens carry their whole photo's context, so a first classifier finds even the sky of a damage
    photo damaged. Later rounds learn the smooth and lowest-scoring parts of those photos as intact.
    """
    rng = np.random.default_rng(seed)
    drawn, smooth = [], []
    for pixels, grid in zip(photos, tokens, strict=True):
        rows = rng.permutation(grid[..., 0].size)[:TOKENS_PER_PHOTO]
        drawn.append(grid.reshape(-1, grid.shape[-1])[rows].astype(np.float32))
        smooth.append(_contrast(pixels, grid.shape).ravel()[rows] < SMOOTH)
    labels = [np.full(len(rows), float(label)) for rows, label in zip(drawn, damaged, strict=True)]
    features, weights = np.concatenate(drawn), 1 + 4 * np.concatenate(labels)
    classifier = LogisticRegression(C=1e-4, max_iter=300)
    for _ in range(ROUNDS):
        known = ~np.isnan(joined := np.concatenate(labels))
        classifier.fit(features[known], joined[known], weights[known])
        for index in np.flatnonzero(damaged):
            labels[index] = _extremes(classifier.decision_function(drawn[index]), smooth[index])
    logits = (grid @ classifier.coef_[0] + classifier.intercept_ for grid in tokens)
    return [label * _probabilities(plane) for plane, label in zip(logits, damaged, strict=True)]


def _probabilities(logits: NDArray[np.floating]) -> NDArray[np.float32]:
    smooth = cv2.GaussianBlur(logits.astype(np.float32), (3, 3), 0.7)
    # The label says that there is damage, however faint: the likeliest twentieth gets 0.9 or more.
    low, high = np.quantile(smooth, [SUREST, 0.95])
    lifted = smooth + np.interp(smooth, [low, high], [0, max(0, np.log(9) - high)])
    return np.asarray(1 / (1 + np.exp(-lifted)), np.float32)


def _contrast(pixels: Pixels, shape: tuple[int, ...]) -> NDArray[np.floating]:
    grey = np.log(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) + 20)
    detail = np.abs(grey - cv2.blur(grey, (9, 9)))
    return np.asarray(
        2 * cv2.resize(detail, shape[1::-1], interpolation=cv2.INTER_AREA), np.float32
    )


def _extremes(scores: NDArray[np.floating], smooth: NDArray[np.bool_]) -> NDArray[np.floating]:
    low, high = np.quantile(scores, [SUREST, 1 - SUREST])
    # A photo that is rubble from edge to edge has no intact part to give.
    intact = smooth | (scores <= min(low, high - 3))
    return np.where(intact, 0, np.where(scores >= high, 1, np.nan))
