"""The order in which to clear blockages.

Blockages and the passable parts between them form a small graph of their own. Each step takes
the cheapest row of blockages to some part that gains most per metre, then counts it as cleared.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from roaddmg.assess.access.graph import sparse_graph
from roaddmg.assess.network import groups_of
from roaddmg.geo.ruler import largest_per, sum_per
from roaddmg.geo.shapes import Flags, Floats, Indices

ONE_AT_A_TIME_LINKS = 1_000_000
"""After searching this many links, rows that share no blockage are chosen side by side."""

# Node 0 stands for all that is connected so far.
_CONNECTED = 0


class Step(NamedTuple):
    """Blockages to clear, the nearest first, and the parts that this reconnects."""

    blockages: list[int]
    parts: list[int]


def clearing_order(links: Indices, costs: Floats, gains: Floats, connected: Indices) -> list[Step]:
    """Steps, best first. Each of `links` is a blockage and a part that it touches.

    `costs` are by blockage and `gains` by part; `connected` lists the parts that need no help.
    """
    pending = np.unique(links, axis=0)
    done = np.isin(np.arange(len(gains)), connected)
    # A step can't come before the one that opened the way to it, however much it gains.
    merits = np.where(done, np.inf, 0)
    found: list[tuple[float, Step]] = []
    searched = 0
    while len(pending := _still_useful(pending, done)):
        searched += len(pending)
        search = _Search(pending, done, costs, gains)
        side_by_side = searched > ONE_AT_A_TIME_LINKS
        chosen = search.best_steps(search.branches if side_by_side else search.clusters)
        if not chosen:
            break
        ceilings = largest_per(pending[:, 0], merits[pending[:, 1]], len(costs))
        for ratio, step in chosen:
            merits[step.parts] = merit = min(ratio, ceilings[step.blockages[0]])
            done[step.parts] = True
            found.append((merit, step))
    return [step for _, step in sorted(found, key=lambda entry: -entry[0])]


def _still_useful(links: Indices, done: Flags) -> Indices:
    return links[np.isin(links[:, 0], links[~done[links[:, 1]], 0])]


class _Search:
    """The cheapest way from what is connected to each blockage, and what it gains."""

    def __init__(self, links: Indices, done: Flags, costs: Floats, gains: Floats) -> None:
        waiting = ~done[links[:, 1]]
        merged = np.r_[-1, np.where(waiting, links[:, 1], -1)]
        self.parts, part = np.unique(merged, return_inverse=True)
        self.blockages, blockage = np.unique(links[:, 0], return_inverse=True)
        self.first_blockage = len(self.parts)
        self.size = len(self.parts) + len(self.blockages)
        part, blockage = part[1:], blockage + self.first_blockage
        # Entering a blockage costs its clearing; leaving it is free.
        weights = np.r_[costs[links[:, 0]], np.zeros(len(links))]
        self.matrix = sparse_graph(np.r_[part, blockage], np.r_[blockage, part], weights, self.size)
        cost, before, _ = csgraph.dijkstra(
            self.matrix, indices=_CONNECTED, return_predecessors=True, min_only=True
        )
        self.before = np.maximum(before, _CONNECTED)
        beyond = waiting & (part != self.before[blockage])
        gain = sum_per(blockage[beyond], gains[links[beyond, 1]], self.size)
        # Sum along every way at once, doubling the span each time.
        ancestor = self.before
        while ancestor.any():
            gain, ancestor = gain + gain[ancestor], ancestor[ancestor]
        self.ratios = np.zeros(self.size)
        self.ratios[blockage] = gain[blockage] / cost[blockage]
        self.clusters = groups_of(np.c_[part, blockage][waiting], self.size)

    @property
    def branches(self) -> Indices:
        """A label for each node, shared by those whose ways start at the same blockage."""
        inner = np.flatnonzero(self.before)
        return groups_of(np.c_[inner, self.before[inner]], self.size)

    def best_steps(self, groups: Indices) -> list[tuple[float, Step]]:
        """The best step of each group, best first, with its gain per metre."""
        order = np.argsort(-self.ratios, kind="stable")[: np.count_nonzero(self.ratios)]
        _, first = np.unique(groups[order], return_index=True)
        steps = []
        taken: set[int] = set()
        for last in order[np.sort(first)].tolist():
            row = [last]
            while (part := self.before[row[-1]]) != _CONNECTED:
                row.append(self.before[part])
            touched = {part for node in row for part in self._neighbours(node)} - {_CONNECTED}
            if taken.isdisjoint(touched):
                taken |= touched
                blockages = self.blockages[np.array(row[::-1]) - self.first_blockage]
                step = Step(blockages.tolist(), self.parts[sorted(touched)].tolist())
                steps.append((float(self.ratios[last]), step))
        return steps

    def _neighbours(self, node: int) -> list[int]:
        start, stop = self.matrix.indptr[node : node + 2]
        return list(self.matrix.indices[start:stop].tolist())
