"""Which damage lies on which stretch's carriageway."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from roaddmg.assess.network import Network
from roaddmg.assess.patches import Patches
from roaddmg.assess.stretches import Stretches
from roaddmg.core.threads import batches_of
from roaddmg.geo.ruler import divide, enumerate_repeats, largest_per, sum_per, unit_vectors
from roaddmg.geo.shapes import Flags, Floats, Indices

JUNCTION_M = 10.0
"""This much of a street's end belongs to the junction as much as to the street."""

_STEP_M = 1.0
_PROBES = np.linspace(-1, 1, 9)
"""Across the road, as shares of its reach."""
_STRAIGHT = np.cos(np.radians(35))
_PAIRS_AT_ONCE = 4000


class _Hits(NamedTuple):
    """Steps along a road whose cross-section meets a patch."""

    pair: Indices
    places: Floats
    lengths: Floats
    share: Floats
    central: Flags


def debris_on_carriageways(
    stretches: Stretches, reach_m: Floats, damage: Patches, seen: Any
) -> tuple[Floats, Floats, Floats]:
    """Each stretch's `damaged_m`, `buried_m` and `debris_m2`, within `reach_m` of its line."""
    count = len(stretches.edge)
    stretch, patch = _candidates(stretches, reach_m, damage)
    if not len(stretch):
        return np.zeros(count), np.zeros(count), np.zeros(count)
    shapely.prepare(damage.shapes[patch])
    batches = batches_of(np.arange(len(stretch)), _PAIRS_AT_ONCE)
    found = [_probe(stretches, reach_m, damage, seen, pairs, stretch, patch) for pairs in batches]
    hits = _Hits(*map(np.concatenate, zip(*found, strict=True)))

    central = largest_per(hits.pair, hits.central, len(stretch)) > 0
    own = _own_debris(stretches, damage, hits, stretch, patch, central)
    area = sum_per(hits.pair, hits.share * hits.lengths, len(stretch)) * 2 * reach_m[stretch]
    whole = shapely.area(damage.shapes)[patch]
    weighed = (
        own * np.where(central, whole, np.minimum(area, whole)) * damage.confidence[patch] ** 2
    )

    def length(chosen: Flags) -> Floats:
        # Patches on both sides of one step count it once.
        steps = np.flatnonzero(chosen)[np.unique(hits.places[chosen], return_index=True)[1]]
        return sum_per(stretch[hits.pair[steps]], hits.lengths[steps], count)

    counted = own[hits.pair]
    return length(counted), length(counted & hits.central), sum_per(stretch, weighed, count)


def _candidates(stretches: Stretches, reach_m: Floats, damage: Patches) -> tuple[Indices, Indices]:
    boxes = shapely.bounds(stretches.lines()) + reach_m[:, None] * (-1, -1, 1, 1)
    seen = np.flatnonzero(stretches.seen_m > 0)
    stretch, patch = shapely.STRtree(damage.shapes).query(shapely.box(*boxes[seen].T))
    return seen[stretch], patch


def _probe(
    stretches: Stretches,
    reach_m: Floats,
    damage: Patches,
    seen: Any,
    pairs: Indices,
    stretch: Indices,
    patch: Indices,
) -> _Hits:
    ruler, stretch, shapes = stretches.network.ruler, stretch[pairs], damage.shapes[patch[pairs]]
    pair, places, lengths = divide(stretches.starts[stretch], stretches.ends[stretch], _STEP_M)
    x, y = ruler.points_at(places).T
    west, south, east, north = (shapely.bounds(shapes) + reach_m[stretch, None] * (-1, -1, 1, 1)).T
    near = np.flatnonzero(
        (x >= west[pair]) & (x <= east[pair]) & (y >= south[pair]) & (y <= north[pair])
    )
    near = near[shapely.contains_xy(seen, x[near], y[near])]

    dx, dy = ruler.directions_at(places[near]).T[..., None]
    aside = reach_m[stretch[pair[near]], None] * _PROBES
    inside = shapely.contains_xy(
        shapes[pair[near], None], x[near, None] - dy * aside, y[near, None] + dx * aside
    )
    hit = inside.any(axis=1)
    steps, inside = near[hit], inside[hit]
    central = inside[:, len(_PROBES) // 2]
    return _Hits(pairs[pair[steps]], places[steps], lengths[steps], inside.mean(axis=1), central)


def _own_debris(
    stretches: Stretches,
    damage: Patches,
    hits: _Hits,
    stretch: Indices,
    patch: Indices,
    central: Flags,
) -> Flags:
    """False where a patch lies on another street, and this one merely ends near it."""
    network, edge = stretches.network, stretches.edge[stretch]
    tips = np.column_stack([network.starts[edge], network.ends[edge]])
    from_tips = np.abs(hits.places[:, None] - tips[hits.pair])
    depth = np.column_stack([largest_per(hits.pair, side, len(edge)) for side in from_tips.T])
    side = depth.argmin(axis=1)
    at_an_end = depth.min(axis=1) <= JUNCTION_M

    tip = network.ruler.points_at(tips[np.arange(len(edge)), side])
    ends_in_it = _is_side_street(network)[edge, side] & shapely.intersects_xy(
        damage.shapes[patch], *tip.T
    )
    touching = np.bincount(hits.pair, minlength=len(edge)) > 0
    own = touching & ~(at_an_end & (~central | ends_in_it))
    # Debris that no street would own belongs to all that it touches.
    orphan = largest_per(patch, own, len(damage.shapes))[patch] == 0
    # Debris that buries a street's end is not given away to a street that it only grazes.
    across = largest_per(patch, own & central, len(damage.shapes))[patch] > 0
    kept: Flags = own | (touching & orphan) | (central & ~across)
    return kept


def _is_side_street(network: Network) -> Flags:
    """E × 2: edge ends that are dead ends, or that stop at a street which runs through."""
    lead = np.minimum(network.lengths_m, JUNCTION_M)
    tips = np.column_stack([network.starts, network.ends]).ravel()
    inner = np.column_stack([network.starts + lead, network.ends - lead]).ravel()
    headings = unit_vectors(network.ruler.points_at(inner) - network.ruler.points_at(tips))

    node = network.nodes.ravel()
    degree = np.bincount(node)
    by_node = np.argsort(node, kind="stable")
    end, number = enumerate_repeats(np.minimum(degree[node], 16))
    other = by_node[(degree.cumsum() - degree)[node[end]] + number]
    opposite = np.einsum("ij,ij->i", headings[end], headings[other]) < -_STRAIGHT
    through = np.bincount(end[opposite], minlength=len(node)) > 0
    crossed = np.bincount(node[through], minlength=len(degree)) > 0
    side: Flags = ~through & (crossed | (degree == 1))[node]
    return side.reshape(-1, 2)
