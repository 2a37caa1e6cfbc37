"""The paper's figures, from predictions on patches that were held out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

from roaddmg.core.files import atomic_path
from roaddmg.ground.overlay import heat_map
from roaddmg.ground.scorer import Scorer
from roaddmg.models.file import Model
from roaddmg.training.photos.examples import Example
from roaddmg.training.photos.mlp import Patches

CLASSES = ("No damage", "Damage")
COLOURS = ("tab:blue", "tab:red")
MAX_POINTS = 1500
HEAT_MAPS = 4
"""Of each class."""


def draw_plots(
    folder: Path,
    patches: Patches,
    probabilities: NDArray[np.float32],
    model: Model,
    examples: Sequence[Example],
    seed: int,
) -> None:
    truth, flagged = patches.damaged, probabilities >= 0.5
    with _plot(folder / "roc.png", "ROC curve") as axes:
        metrics.RocCurveDisplay.from_predictions(truth, probabilities, name="MLP", ax=axes)
    with _plot(folder / "precision-recall.png", "Precision and recall") as axes:
        metrics.PrecisionRecallDisplay.from_predictions(truth, probabilities, name="MLP", ax=axes)
    with _plot(folder / "confusion-matrix.png", "Confusion matrix") as axes:
        metrics.ConfusionMatrixDisplay.from_predictions(
            truth, flagged, display_labels=CLASSES, cmap="Blues", ax=axes
        )
    with _plot(folder / "histogram.png", "Predicted probabilities, by true class") as axes:
        by_class = [probabilities[~truth], probabilities[truth]]
        axes.hist(by_class, 25, range=(0, 1), stacked=True, color=COLOURS, label=CLASSES)
        axes.set(xlabel="Probability of damage", ylabel="Patches")
        axes.legend()
    with _plot(folder / "class-counts.png", "Predicted classes") as axes:
        axes.bar_label(axes.bar(CLASSES, np.bincount(flagged, minlength=2), color=COLOURS))
        axes.set(ylabel="Patches")

    drawn = np.sort(np.random.default_rng(seed).permutation(len(truth))[:MAX_POINTS])
    with _plot(folder / "probability-over-time.png", "Probability over time") as axes:
        _scatter(axes, np.column_stack([drawn, probabilities[drawn]]), truth[drawn])
        axes.axhline(0.5, color="black", linestyle="--")
        axes.set(xlabel="Patch, in the order of the files", ylabel="Probability of damage")
    scaled = StandardScaler().fit_transform(patches.features)[drawn]
    with _plot(folder / "pca.png", "PCA of the features") as axes:
        _scatter(axes, PCA(2, random_state=seed).fit_transform(scaled), truth[drawn])
    with _plot(folder / "t-sne.png", "t-SNE of the features") as axes:
        tsne = TSNE(perplexity=min(30, len(drawn) / 4), init="random", random_state=seed)
        _scatter(axes, tsne.fit_transform(scaled), truth[drawn])
    _draw_heat_maps(folder / "heat-maps.png", Scorer(model), examples)


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    figure = Figure((width, height), layout="constrained")
    yield figure
    with atomic_path(path) as draft:
        figure.savefig(draft)


@contextmanager
def _plot(path: Path, title: str) -> Iterator[Axes]:
    with _figure(path, 6, 4.5) as figure:
        yield figure.add_subplot(title=title)


def _scatter(axes: Axes, points: NDArray[np.floating], truth: NDArray[np.bool_]) -> None:
    for rows, name, colour in zip((~truth, truth), CLASSES, COLOURS, strict=True):
        axes.scatter(points[rows, 0], points[rows, 1], 6, colour, alpha=0.6, label=name)
    axes.legend(title="True class")


def _draw_heat_maps(path: Path, scorer: Scorer, examples: Sequence[Example]) -> None:
    with _figure(path, 12, 5.5) as figure:
        figure.suptitle("The final fit on training pictures: damage above, intact below")
        for row, damaged in zip(figure.subplots(2, HEAT_MAPS), (True, False), strict=True):
            pictures = [example.pixels for example in examples if example.label.damaged == damaged]
            for axes, pixels in zip(
                row, pictures[:: len(pictures) // HEAT_MAPS or 1], strict=False
            ):
                axes.imshow(heat_map(pixels, scorer(pixels).patches))
            for axes in row:
                axes.set_axis_off()
