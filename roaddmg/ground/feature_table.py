"""The 38 features of every patch, as CSV."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from roaddmg.core.files import atomic_path
from roaddmg.ground.features import FEATURE_NAMES
from roaddmg.ground.scorer import Score


@contextmanager
def feature_table(path: Path | None) -> Iterator[Callable[[str, float | None, Score], None]]:
    """Yields a function that adds a picture's patches; without a path, one that does nothing."""
    if path is None:
        yield lambda *_: None
        return
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["source", "time_s", "row", "column", "probability", *FEATURE_NAMES])

        def add(source: str, time_s: float | None, score: Score) -> None:
            assert score.features is not None
            # The same file, by a name that a spreadsheet won't take for a formula.
            source = f"./{source}" if source[0] in "=+-@\t\r" else source
            for cell in np.ndindex(score.patches.shape):
                values = [score.patches[cell], *score.features[cell].tolist()]
                table.writerow([source, time_s, *cell, *(f"{value:.6g}" for value in values)])

        yield add
