"""Random constrained models against the linear program over occupation measures."""

import os
import random
from functools import partial
from itertools import pairwise

import pytest

import mdplang
from mdplang.solvers.constrained import stored
from mdplang.solvers.proofs import candidates
from tests.programs.enumeration import END, Choice
from tests.programs.limits import greatest

SEEDS = range(int(os.environ.get("EXAMPLES", 4)))
TRACKS = ("a", "b", "c")
OBJECTIVES = {
    "discounted": "minimize cost\ndiscount 0.9",
    "horizon": "minimize cost\nhorizon 4",
    "total": "minimize cost",
    "until": "minimize cost until s == 0",
    "probability": "maximize probability of s == 0",
    "average": "minimize average cost",
}


class Table:
    """A few states with small whole amounts, so that ties and degenerate corners are common."""

    def __init__(self, kind, seed):
        self.dice = dice = random.Random(f"{kind} {seed}")
        self.kind, self.size, self.sign = kind, dice.randint(3, 8), 1 if kind == "probability" else -1
        self.lines = [f"state s: 0..{self.size - 1} = 1", OBJECTIVES[kind]]
        choices = {s: {name: self._choice(s, name) for name in ("x", "y", "z")} for s in range(self.size)}
        if kind in ("until", "probability"):
            choices[0] = {"goal": Choice({"value": kind == "probability"}, {END: 1})}
        starts = {1: 1}
        if kind == "horizon":
            starts, choices = {(1, 0): 1}, self._unrolled(choices)
        discount = 0.9 if kind == "discounted" else 1
        self.best = partial(greatest, starts, choices, discount=discount, average=kind == "average")

    def _choice(self, state, name):
        dice = self.dice
        amounts = {"value": dice.randint(1, 4), **{track: dice.randint(0, 2) for track in TRACKS}}
        targets = dice.sample(range(self.size), dice.randint(1, 2))
        if self.kind in ("total", "probability"):
            targets.append(END)
        elif self.kind == "until" and name == "x":  # the other actions may go round for ever, at a cost
            targets = list({*targets, max(state - 1, 0)})
        self.lines += [f"action {name} when s == {state}:", f"    cost {amounts['value']}"]
        self.lines += [*(f"    track {track} = {amounts[track]}" for track in TRACKS), "    chance:"]
        self.lines += [f"        1 / {len(targets)}: " + ("stop" if to is END else f"s' = {to}") for to in targets]
        amounts["value"] *= self.kind != "probability"
        return Choice(amounts, dict.fromkeys(targets, 1 / len(targets)))

    def _unrolled(self, choices):
        return {
            (state, time): {
                name: Choice(amounts, {(to, time + 1): p for to, p in outcomes.items()})
                for name, (amounts, outcomes) in own.items()
            }
            for state, own in choices.items()
            for time in range(4)
        }

    def limits(self, tightness):
        """Each is some way from the best that the earlier ones allow, to what is best for the objective."""
        limits = []
        for track in TRACKS[: self.dice.randint(1, 3)]:
            relation, sign = ("<=", -1) if self.kind == "until" or self.dice.random() < 0.7 else (">=", 1)
            tightest = sign * self.best({track: sign}, limits)
            near_best = ("value", ">=" if self.sign > 0 else "<=", self.value(limits) - 1e-11 * self.sign)
            natural = sign * self.best({track: sign}, [*limits, near_best])
            limit = float(natural + tightness() * (tightest - natural))
            limits.append((track, relation, limit if abs(limit) > 1e-8 else 0.0))
        return limits

    def value(self, limits):
        found = self.best({"value": self.sign}, limits)
        return None if found is None else self.sign * found

    def model(self, limits):
        return mdplang.loads("\n".join([*self.lines, *("subject to {} {} {}".format(*limit) for limit in limits)]))


def check(table, limits):
    model, optimum = table.model(limits), table.value(limits)
    solution = model.solve()
    assert solution.lower - 1e-7 <= optimum <= solution.upper + 1e-7
    assert solution.upper - solution.lower <= max(1e-6 * abs(optimum), 1e-8)
    if solution.answer.plans:
        assert table.kind == "average"
    assert len(set(solution.answer.policy.lotteries.cells)) <= len(limits)
    earned = model.evaluate(solution)
    assert earned.value == pytest.approx(optimum, rel=2e-6, abs=1e-8)
    for (track, relation, limit), found in zip(limits, earned.constraints, strict=True):
        excess = (earned.measures()[track].value - limit) * (1 if relation == "<=" else -1)
        assert found.met and excess <= 1e-6 * abs(limit) + 1e-8
    return solution


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("kind", OBJECTIVES)
def test_optimum_and_prices(kind, seed):
    table = Table(kind, seed)
    limits = table.limits(lambda: table.dice.uniform(0, 0.9))
    for place, found in enumerate(check(table, limits).constraints):
        track, relation, limit = limits[place]
        values = []
        for step in (1e-4, 0, -1e-4):
            moved = [*limits[:place], (track, relation, limit + step * (1 if relation == "<=" else -1))]
            values.append(table.value(moved + limits[place + 1 :]))
        # The value is convex in the limit, so a price lies between the slopes on its two sides.
        slopes = [float("inf") if None in pair else abs(pair[0] - pair[1]) / 1e-4 for pair in pairwise(values)]
        assert slopes[0] - 1e-3 <= found.price <= slopes[1] + 1e-3


@pytest.mark.parametrize("seed", SEEDS[1::3])
@pytest.mark.parametrize("kind", OBJECTIVES)
def test_with_the_rough_solves_of_a_large_model(kind, seed, monkeypatch):
    for module, name in (candidates, "SMALL_ENTRIES"), (candidates, "CHEAP_ENTRIES"), (stored, "CHEAP_ENTRIES"):
        monkeypatch.setattr(module, name, -1)
    table = Table(kind, seed)
    check(table, table.limits(lambda: table.dice.uniform(0, 0.9)))


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("kind", OBJECTIVES)
def test_limits_that_can_only_just_be_met(kind, seed):
    table = Table(kind, seed)
    check(table, table.limits(lambda: table.dice.choice([1, 1, 0, 0.5])))


@pytest.mark.parametrize("seed", SEEDS[::4])
@pytest.mark.parametrize("kind", OBJECTIVES)
def test_limits_that_cannot_be_met(kind, seed):
    table = Table(kind, seed)
    earlier = table.limits(lambda: 0.5)[:2]
    least = -table.best({"c": -1}, earlier)
    with pytest.raises(mdplang.ModelError, match="the least that `c` can be") as raised:
        table.model([*earlier, ("c", "<=", least - 0.01)]).solve()
    assert float(raised.value.message.split()[-1]) == pytest.approx(least, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("seed", SEEDS[::3])
@pytest.mark.parametrize("kind", OBJECTIVES)
def test_frontier(kind, seed):
    table = Table(kind, seed)
    kept = table.limits(lambda: 0.5)[: seed % 2]
    frontier = table.model(kept).frontier("c", tolerance=1e-6)
    corners = frontier.corners
    assert corners[0].value == pytest.approx(table.value(kept), abs=1e-5)
    assert corners[-1].measure == pytest.approx(-table.best({"c": -1}, kept), abs=1e-5)
    for here, there in pairwise(corners):
        middle = table.value([*kept, ("c", "<=", (here.measure + there.measure) / 2)])
        assert middle == pytest.approx((here.value + there.value) / 2, abs=1e-5 * (1 + here.price))
        assert here.price == pytest.approx(abs(here.value - there.value) / (here.measure - there.measure))
    for place in {0, len(corners) // 2}:
        solution = frontier.solution(place)
        assert (solution.value, solution.measures()["c"].value) == pytest.approx(corners[place][:2], abs=1e-5)


def test_a_limit_that_only_rounding_makes_bind():
    """`b` is exactly at its limit under the best policy, so its bounds fall on both sides."""
    check(Table("probability", 10), [("a", "<=", 0), ("b", ">=", 3), ("c", "<=", 0.4)])
