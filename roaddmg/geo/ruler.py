"""Positions along many lines at once."""

from typing import Any

import numpy as np
import shapely

from roaddmg.geo.shapes import Floats, Indices, Shapes

_GAP = 1.0
_SAME_PLACE = 1e-3


class Ruler:
    """Metric lines laid end to end, so that one number is a place on one of them."""

    def __init__(self, lines: Shapes) -> None:
        self.lines = lines
        self.vertices, self.vertex_line = shapely.get_coordinates(lines, return_index=True)
        counts = np.bincount(self.vertex_line, minlength=len(lines))
        self.last_vertex = counts.cumsum() - 1
        self.first_vertex = self.last_vertex - counts + 1
        self._x, self._y = self.vertices.T.copy()
        steps = np.hypot(np.diff(self._x, prepend=0), np.diff(self._y, prepend=0))
        steps[self.first_vertex] = _GAP
        self.vertex_places: Floats = steps.cumsum()
        self.starts: Floats = self.vertex_places[self.first_vertex]
        self.ends: Floats = self.vertex_places[self.last_vertex]

    def line_at(self, places: Floats) -> Indices:
        return np.searchsorted(self.starts, places + _GAP / 2) - 1

    def points_at(self, places: Floats) -> Floats:
        """N × 2 coordinates."""
        if not len(places):
            return np.empty((0, 2))
        return np.column_stack(
            [np.interp(places, self.vertex_places, v) for v in (self._x, self._y)]
        )

    def directions_at(self, places: Floats) -> Floats:
        """N × 2 unit vectors along the lines."""
        line = self.line_at(places)
        behind = self.points_at(np.maximum(places - 0.5, self.starts[line]))
        return unit_vectors(self.points_at(np.minimum(places + 0.5, self.ends[line])) - behind)

    def cut(self, starts: Floats, ends: Floats) -> Shapes:
        """The lines between pairs of places."""
        first = np.searchsorted(self.vertex_places, starts + _SAME_PLACE)
        counts = np.maximum(np.searchsorted(self.vertex_places, ends - _SAME_PLACE) - first, 0) + 2
        piece, position = enumerate_repeats(counts)
        points = self.vertices.take(first[piece] + position - 1, axis=0, mode="clip")
        points[position == 0] = self.points_at(starts)
        points[counts.cumsum() - 1] = self.points_at(ends)
        return np.asarray(shapely.linestrings(points, indices=piece), dtype=object)

    def segments(self, lines: Indices | None = None) -> Indices:
        """The first vertex of every straight segment, of all lines or of some."""
        chosen = slice(None) if lines is None else lines
        first = self.first_vertex[chosen]
        line, position = enumerate_repeats(self.last_vertex[chosen] - first)
        segments: Indices = first[line] + position
        return segments

    def index(self, segments: Indices) -> shapely.STRtree:
        """A search tree over segments, which unlike whole lines have tight boxes."""
        return shapely.STRtree(np.asarray(shapely.linestrings(self.segment_ends(segments))))

    def segment_ends(self, segments: Indices) -> Floats:
        """N × 2 × 2: the two ends of each segment."""
        ends: Floats = self.vertices[segments[:, None] + (0, 1)]
        return ends


def enumerate_repeats(counts: Any) -> tuple[Indices, Indices]:
    """With item i repeated `counts[i]` times: the item, and the number of each repeat."""
    items = np.repeat(np.arange(len(counts)), counts)
    return items, np.arange(len(items)) - (np.cumsum(counts) - counts)[items]


def divide(starts: Floats, ends: Floats, longest: float) -> tuple[Indices, Floats, Floats]:
    """Cut spans into equal steps of at most `longest`: each step's span, middle and length."""
    # The slack keeps a span of a round length from gaining a step in one projection or another.
    counts = np.maximum(np.ceil((ends - starts) / (longest * 1.003)), 1).astype(np.intp)
    span, number = enumerate_repeats(counts)
    lengths = ((ends - starts) / counts)[span]
    return span, starts[span] + (number + 0.5) * lengths, lengths


def unit_vectors(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.hypot(*vectors.T), 1e-12)[:, None]
    return unit


def largest_per(groups: Indices, values: Any, count: int) -> Floats:
    """The largest value in each of `count` groups, and 0 for a group without any."""
    largest = np.zeros(count)
    np.maximum.at(largest, groups, np.asarray(values, dtype=float))
    return largest


def sum_per(groups: Indices, values: Any, count: int) -> Floats:
    return np.bincount(groups, values, count).astype(float)
