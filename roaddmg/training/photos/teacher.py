"""DINOv2's description of each part of a photo: too slow to ship, good to learn from."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from roaddmg.core.errors import InputError
from roaddmg.core.files import write_bytes
from roaddmg.core.progress import progress

TEACHER = "facebook/dinov2-small"
CELL = 16
"""Pixels of a photo, at the working scale, per token."""


class Teacher:
    """Loads the network only when the cache lacks a photo."""

    def __init__(self, name: str = TEACHER, cache: Path | None = None) -> None:
        self._name, self._cache = name, cache
        self._network: Any = None

    def describe(self, photos: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float16]]:
        """For each photo, rows × columns × features."""
        return [self._cached(pixels) for pixels in progress(photos, "photo")]

    def _cached(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        if self._cache is None:
            return self._tokens(pixels)
        key = hashlib.sha256(f"{self._name}{pixels.shape}".encode() + pixels.tobytes()).hexdigest()
        path = self._cache / f"{key[:24]}.npy"
        if not path.exists():
            np.save(buffer := io.BytesIO(), self._tokens(pixels))
            write_bytes(path, buffer.getvalue())
        tokens: NDArray[np.float16] = np.load(path)
        return tokens

    @torch.inference_mode()
    def _tokens(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        self._network = self._network or _load(self._name)
        network: Any = self._network
        side = network.config.patch_size
        rows, columns = pixels.shape[0] // CELL, pixels.shape[1] // CELL
        resized = cv2.resize(pixels, (columns * side, rows * side), interpolation=cv2.INTER_AREA)
        scaled = (resized / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        batch = torch.from_numpy(scaled).float().permute(2, 0, 1)[None]
        tokens = network(batch).last_hidden_state[0, -rows * columns :]
        return np.asarray(tokens.reshape(rows, columns, -1), np.float16)


def _load(name: str) -> torch.nn.Module:
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        network: torch.nn.Module = transformers.AutoModel.from_pretrained(name).eval()
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: the teacher could not be loaded; connect to huggingface.co once, "
            "or name a folder with --teacher"
        ) from error
    return network
