"""Scores from counts or from ranked, weighted cases. What is undefined is None, never 0."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Counts(NamedTuple):
    """Amounts (cases, metres or pixels) of hits, false alarms, misses and correct rejections."""

    tp: float
    fp: float
    fn: float
    tn: float

    @classmethod
    def of(cls, truth: ArrayLike, flagged: ArrayLike, weights: ArrayLike | None = None) -> "Counts":
        cell = 2 * np.asarray(truth, bool).ravel() + np.asarray(flagged, bool).ravel()
        amounts = None if weights is None else np.asarray(weights, float)
        tn, fp, fn, tp = np.bincount(cell, amounts, 4).tolist()
        return cls(tp, fp, fn, tn)

    @property
    def precision(self) -> float | None:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float | None:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float | None:
        """The harmonic mean of precision and recall; 0 where there are errors and no hits."""
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def iou(self) -> float | None:
        return ratio(self.tp, self.tp + self.fp + self.fn)

    @property
    def accuracy(self) -> float | None:
        return ratio(self.tp + self.tn, sum(self))

    @property
    def mcc(self) -> float | None:
        tp, fp, fn, tn = map(float, self)
        return ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))

    @property
    def positive_share(self) -> float | None:
        return ratio(self.tp + self.fn, sum(self))

    @property
    def flagging_all(self) -> "Counts":
        return Counts(self.tp + self.fn, self.fp + self.tn, 0, 0)


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def shown(score: float | None) -> str:
    """A score for a table."""
    return "null" if score is None else f"{score:.3f}"


def ranked_totals(
    truth: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Hits and false alarms at each distinct score, from the highest down."""
    positive = np.asarray(truth, bool).ravel()
    amounts = np.ones(len(positive)) if weights is None else np.asarray(weights, float).ravel()
    rank = np.unique(-np.asarray(scores, float).ravel(), return_inverse=True)[1]
    hits, alarms = (np.bincount(rank, amounts * side).cumsum() for side in (positive, ~positive))
    counted = hits + alarms > 0
    return hits[counted], alarms[counted]


def average_precision(
    truth: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> float | None:
    """Precision averaged over the positives, without interpolation; ties share one threshold."""
    hits, alarms = ranked_totals(truth, scores, weights)
    gains = np.diff(hits, prepend=0)
    return ratio((gains * hits / (hits + alarms)).sum(), gains.sum())


def roc_auc(truth: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    hits, alarms = (np.append(0, totals) for totals in ranked_totals(truth, scores, weights))
    return ratio(float(np.trapezoid(hits, alarms)), hits[-1] * alarms[-1])
