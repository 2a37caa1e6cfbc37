"""`access` against plain exhaustive search, on random street grids."""

import math
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import place, road

from roaddmg.assess.access import clearing
from roaddmg.assess.access.reach import assess_access
from roaddmg.core.features import BLOCKING, DESTROYED, GRADE_COLOURS, NO_VISIBLE_DAMAGE

# Jittered, so that no two routes tie.
NODES = [
    (100 * x + 30 * math.sin(7 * x + y * y), 100 * y + 30 * math.cos(x * x + 3 * y))
    for x, y in product(range(4), repeat=2)
]
STREETS = [
    (a, b)
    for (i, a), (j, b) in product(enumerate(NODES), repeat=2)
    if j - i == 4 or (j - i == 1 and j % 4)
]
# The edge of the map is far away, but for the end of the road that may lead out.
FRAME = road("frame", (-900, -900), (1200, -900), (1200, 1200), (-900, 1200), (-900, -900))
WAY_OUT = (NODES[-1], (2000, 274))
GRADES = st.sampled_from([NO_VISIBLE_DAMAGE, DESTROYED, None, *GRADE_COLOURS])


@st.composite
def towns(draw):
    grades = draw(st.lists(GRADES, min_size=len(STREETS), max_size=len(STREETS)))
    streets = {ends: grade for ends, grade in zip(STREETS, grades, strict=True) if grade}
    streets.setdefault(STREETS[0], NO_VISIBLE_DAMAGE)
    nodes = sorted({node for ends in streets for node in ends})
    return streets, draw(st.lists(st.sampled_from(nodes), min_size=1, max_size=2))


def assess(streets, depots):
    roads = [road(str(ends), *ends, grade=grade) for ends, grade in streets.items()]
    result = assess_access([*roads, FRAME], depots=[place("", *node) for node in depots])
    return result, dict(zip(streets, (r["properties"] for r in result.roads), strict=False))


def distances(streets, sources):
    found = dict.fromkeys([*NODES, WAY_OUT[1]], math.inf) | dict.fromkeys(sources, 0)
    for _, (a, b) in product(NODES, streets):
        step = math.dist(a, b)
        found[a], found[b] = min(found[a], found[b] + step), min(found[b], found[a] + step)
    return found


@given(towns(), st.booleans())
def test_reach_and_detour(town, leads_out):
    streets, depots = town
    exits = [WAY_OUT[1]] if leads_out else []
    streets |= {WAY_OUT: "Not Analysed"} if leads_out else {}
    clear = [ends for ends, grade in streets.items() if grade == NO_VISIBLE_DAMAGE]
    passable = [ends for ends, grade in streets.items() if grade not in BLOCKING]
    for ends, found in assess(streets, depots)[1].items():

        def far(usable, sources=depots, ends=ends):
            return min(map(distances(usable, sources).get, ends))

        if ends not in passable:
            reach, now = "blocked", math.inf
        elif ends in clear and far(clear) < math.inf:
            reach, now = "open", far(clear)
        elif far(passable, depots + exits) < math.inf:
            reach, now = "unknown", far(passable)
        else:
            linked = far(streets, depots + exits) < math.inf
            reach, now = "cut off" if linked else "unconnected", math.inf
        assert found["reach"] == reach
        detour = None if now == math.inf else pytest.approx(now - far(streets), abs=0.11)
        assert found["detour_m"] == detour


@given(towns())
def test_each_step_gains_what_it_says_and_none_gains_more_per_metre(town):
    streets, depots = town
    result, found = assess(streets, depots)
    passable = {ends for ends, grade in streets.items() if grade not in BLOCKING}
    by_name = {str(ends): ends for ends in streets}

    def reached_m(cleared):
        reach = distances(passable | cleared, depots)
        return sum(math.dist(*ends) for ends in passable if reach[ends[0]] < math.inf)

    def cheapest_rows(cleared):
        """For each node, a cheapest set of blockages to clear on the way to it."""
        rows = dict.fromkeys(depots, frozenset())
        for _, ends, turn in product(NODES, streets, (1, -1)):
            a, b = ends[::turn]
            if a in rows:
                row = rows[a] | ({ends} - passable - cleared)
                if b not in rows or length(row) < length(rows[b]):
                    rows[b] = row
        return filter(None, set(rows.values()))

    def length(row):
        return sum(math.dist(*ends) for ends in row)

    cleared = set()
    for _, pieces in groupby(result.ranking, lambda piece: piece["properties"]["clear_rank"]):
        row = {by_name[piece["properties"]["name"]] for piece in pieces}
        claim = found[next(iter(row))]
        before = reached_m(cleared)
        gain = reached_m(cleared | row) - before
        assert claim["reconnects_m"] == pytest.approx(gain, abs=0.1)
        assert claim["clear_m"] == pytest.approx(length(row), abs=0.1)
        for other in cheapest_rows(cleared):
            assert (reached_m(cleared | other) - before) / length(other) <= gain / length(
                row
            ) + 1e-4
        cleared |= row
    assert reached_m(cleared) == reached_m(set(streets))


@given(st.integers(0, 1000))
def test_steps_chosen_side_by_side_still_reconnect_everything_in_a_workable_order(seed):
    random = np.random.default_rng(seed)
    links = np.c_[np.arange(60).repeat(2), random.integers(0, 40, 120)]
    costs, gains = random.uniform(1, 99, 60), random.choice([0.0, 30, 500], 40)
    reconnected = []
    for limit in (0, clearing.ONE_AT_A_TIME_LINKS):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(clearing, "ONE_AT_A_TIME_LINKS", limit)
            steps = clearing.clearing_order(links, costs, gains, np.array([0]))
        done = {0}
        for step in steps:
            before = set(done)
            for blockage in step.blockages:
                touched = set(links[links[:, 0] == blockage, 1])
                assert touched & done
                done |= touched
            assert done - before == set(step.parts)
        reconnected.append({part for part in done if gains[part]})
    assert reconnected[0] == reconnected[1]
