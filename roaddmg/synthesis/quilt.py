"""A heap's worth of debris, pieced together from chips without visible seams."""

import numpy as np

from roaddmg.synthesis.fields import Field, noise
from roaddmg.synthesis.textures import Family

_LAYERS = 3
_LARGEST_PIECE_PX = 64
_POOL_PX = 40_000
"""How much debris one heap is cut from; with less, pieces visibly repeat."""


def quilt(family: Family, shape: tuple[int, int], rng: np.random.Generator) -> Field:
    """Lay offset grids of pieces over one another, and let each show where it is far from a cut."""
    side = min(max(len(family[i]) for i in rng.integers(len(family), size=4)), _LARGEST_PIECE_PX)
    chips = _alike([chip for chip in family if len(chip) >= side], _POOL_PX // side**2, rng)
    rows, columns = shape[0] // side + 2, shape[1] // side + 2
    hump = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side)
    humps = np.tile(np.outer(hump, hump), (rows, columns))
    mean = np.asarray(np.mean([chip[::4, ::4].mean((0, 1)) for chip in chips], 0, np.float32))
    total = np.zeros((3, *shape), np.float32)
    energy = np.zeros(shape, np.float32)
    for layer in range(_LAYERS):
        start = layer * side // _LAYERS
        crop = np.s_[..., start : start + shape[0], start : start + shape[1]]
        pieces = np.array([_piece(chips, side, rng) for _ in range(rows * columns)], np.float32)
        pieces -= 0.7 * pieces.mean((2, 3), keepdims=True) + 0.3 * mean[:, None, None]
        grid = pieces.reshape(rows, columns, 3, side, side).transpose(2, 0, 3, 1, 4)
        weight = np.square(np.square(humps[crop] * np.exp(0.5 * noise(rng, shape, side / 6))))
        total += grid.reshape(3, rows * side, columns * side)[crop] * weight
        energy += weight * weight
    # Dividing by the root keeps the contrast where layers mix, which a mean would lower.
    quilted: Field = np.dstack(tuple(total / np.sqrt(energy) + mean[:, None, None]))
    return quilted


def _alike(chips: Family, count: int, rng: np.random.Generator) -> Family:
    """Some chips of about one colour, as the parts of one ruin are."""
    drawn = [chips[index] for index in rng.permutation(len(chips))[: 2 * count]]
    colours = np.array([chip[::4, ::4].mean((0, 1)) for chip in drawn])
    hues = colours - 0.8 * colours.mean(1, keepdims=True)
    return [drawn[index] for index in np.abs(hues - hues[0]).sum(1).argsort()[:count]]


def _piece(chips: Family, side: int, rng: np.random.Generator) -> Field:
    """3×side×side. Turned by right angles only, since resampling would soften it."""
    which, down, across, turn = rng.random(4)
    chip = chips[int(which * len(chips))]
    top, left = int(down * (len(chip) - side + 1)), int(across * (len(chip) - side + 1))
    piece = chip[top : top + side, left : left + side]
    way = int(turn * 8)
    flipped = piece[:: -1 if way & 1 else 1, :: -1 if way & 2 else 1]
    return flipped.transpose((2, 1, 0) if way & 4 else (2, 0, 1))
