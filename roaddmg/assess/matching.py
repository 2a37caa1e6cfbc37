"""Each metre of one road network, matched to the nearest road of another."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import shapely

from roaddmg.core.threads import batches_of, in_threads
from roaddmg.geo.ruler import Ruler, divide, enumerate_repeats, unit_vectors
from roaddmg.geo.shapes import Floats, Indices

WITHIN_M = 5.0
UNMATCHED = -1
"""As an index, it picks a value appended for the purpose."""

_COARSEST_M, _FINEST_M = 64.0, 1.0
_END_M = 0.25
_PARALLEL = np.cos(np.radians(45))
_SEGMENTS_AT_ONCE = 20_000


class Matches(NamedTuple):
    """Spans that cover the first network, in order, as places on its ruler."""

    starts: Floats
    ends: Floats
    line: Indices
    other: Indices
    """The second network's line, or UNMATCHED."""


class _Candidates(NamedTuple):
    """For each segment, the other network's segments nearby, in axes along and across it."""

    first: Indices
    counts: Indices
    origin: Floats
    vector: Floats
    handicap: Floats
    line: Indices


def match_lines(ruler: Ruler, others: Ruler, handicaps: Floats) -> Matches:
    """A road that runs the same way wins over a nearer one that crosses.

    `handicaps`, in metres for each of `others`' lines, settle ties between lines that coincide.
    """
    segments, other_segments = _with_length(ruler), _with_length(others)
    tree = others.index(other_segments)

    def match(batch: Indices) -> list[tuple[Floats, Floats, Indices]]:
        ends = ruler.segment_ends(batch)
        boxes = shapely.box(*(ends.min(axis=1) - WITHIN_M).T, *(ends.max(axis=1) + WITHIN_M).T)
        segment, other = tree.query(boxes)
        candidates = _candidates(ends, segment, others, other_segments[other], handicaps)
        origins = ruler.vertex_places[batch]
        return _bisect(candidates, origins, ruler.vertex_places[batch + 1] - origins)

    found = chain.from_iterable(in_threads(match, batches_of(segments, _SEGMENTS_AT_ONCE)))
    starts, stops, other = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(starts)
    starts, stops, other = starts[order], stops[order], other[order]
    line = ruler.line_at(starts)
    first = (np.diff(line, prepend=-1) != 0) | (np.diff(other, prepend=-2) != 0)
    return Matches(starts[first], stops[np.roll(first, -1)], line[first], other[first])


def _with_length(ruler: Ruler) -> Indices:
    segments = ruler.segments()
    return segments[ruler.vertex_places[segments + 1] > ruler.vertex_places[segments]]


def _candidates(
    ends: Floats, segment: Indices, others: Ruler, other: Indices, handicaps: Floats
) -> _Candidates:
    axis = unit_vectors(ends[:, 1] - ends[:, 0])[segment, :, None]
    x, y = np.moveaxis(others.segment_ends(other) - ends[segment, :1], 2, 0)
    along, across = x * axis[:, 0] + y * axis[:, 1], y * axis[:, 0] - x * axis[:, 1]
    near = (across.min(axis=1) <= WITHIN_M) & (across.max(axis=1) >= -WITHIN_M)
    along, across, line = along[near], across[near], others.vertex_line[other[near]]
    origin = np.stack([along[:, 0], across[:, 0]])
    vector = np.stack([along[:, 1], across[:, 1]]) - origin
    crosses = np.abs(vector[0]) < _PARALLEL * np.hypot(*vector)
    count = np.bincount(segment[near], minlength=len(ends))
    handicap = handicaps[line] + crosses * WITHIN_M
    return _Candidates(count.cumsum() - count, count, origin, vector, handicap, line)


def _bisect(
    candidates: _Candidates, origins: Floats, lengths: Floats
) -> list[tuple[Floats, Floats, Indices]]:
    """Halve spans until both their ends have the same match, so long roads need few probes."""
    segment, middles, spans = divide(np.zeros(len(lengths)), lengths, _COARSEST_M)
    done, lines = [], np.append(candidates.line, UNMATCHED)
    while True:
        reach = np.maximum(spans / 2 - _END_M, 0) * (spans > _FINEST_M)
        behind, ahead = (_nearest(candidates, segment, middles + side * reach) for side in (-1, 1))
        # Between two places without a match there may still be one.
        unsure = (behind == UNMATCHED) & (candidates.counts[segment] > 0) & (spans > 2 * _FINEST_M)
        split = (behind != ahead) | unsure
        starts = (origins[segment] + middles - spans / 2)[~split]
        done.append((starts, starts + spans[~split], lines[behind[~split]]))
        if not split.any():
            return done
        segment, spans = np.repeat(segment[split], 2), np.repeat(spans[split] / 2, 2)
        middles = np.repeat(middles[split], 2) + spans * np.tile((-0.5, 0.5), split.sum())


def _nearest(candidates: _Candidates, segment: Indices, along: Floats) -> Indices:
    """The best candidate for each place `along` a segment."""
    probe, number = enumerate_repeats(candidates.counts[segment])
    pair = candidates.first[segment][probe] + number
    x, y = along[probe] - candidates.origin[0, pair], -candidates.origin[1, pair]
    dx, dy = candidates.vector[0, pair], candidates.vector[1, pair]
    share = ((x * dx + y * dy) / (dx * dx + dy * dy)).clip(0, 1)
    distance = np.sqrt((x - share * dx) ** 2 + (y - share * dy) ** 2)
    within = np.flatnonzero(distance <= WITHIN_M)
    probe, pair = probe[within], pair[within]
    cost = distance[within] + candidates.handicap[pair]
    least = np.full(len(segment), np.inf)
    np.minimum.at(least, probe, cost)
    best = cost == least[probe]
    nearest = np.full(len(segment), UNMATCHED)
    np.maximum.at(nearest, probe[best], pair[best])
    return nearest
