"""How a road network is trained, and the named presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    steps: int | None = None
    epochs: int | None = None
    """Passes over the tiles; used where `steps` is not given."""
    batch_size: int = 16
    """Over all processes together."""
    crop: int = 224
    rate: float = 2e-3
    encoder_share: float = 0.3
    """Of the rate, for a pretrained encoder, whose features carry over to unseen places."""
    decay: float = 0.02
    warm_up: float = 0.04
    """The share of the run over which the rate rises, before it falls as a cosine."""
    augment: str = "field"
    """`field` for other sensors, seasons and weather, or `paper`."""
    focus: float = 0.6
    """The share of crops that are placed on debris, where a tile has any."""
    transplant: float = 0.35
    """The share of crops into which another crop's rubble is set."""
    mosaic: bool = True
    """Lay a step's crops side by side, for `compact`, which predicts on large blocks."""
    imitation: float = 1.0
    """The weight of the teacher's lessons in the loss, on the tiles that have them."""
    anchor: float = 0.0
    """How firmly unlabelled pixels are held to what the starting model said of them."""
    frozen_statistics: bool = False
    """Keep batch normalisation as it is, which a few tiles would skew."""


PRESETS = {
    "default": Recipe(steps=3000),
    "paper": Recipe(
        epochs=300,
        crop=288,
        rate=1e-3,
        encoder_share=1,
        decay=1e-4,
        warm_up=2 / 300,
        augment="paper",
        focus=0,
        transplant=0,
        mosaic=False,
    ),
    "adapt": Recipe(
        steps=120,
        rate=1e-4,
        encoder_share=1,
        focus=0,
        transplant=0,
        anchor=8.0,
        frozen_statistics=True,
    ),
}
