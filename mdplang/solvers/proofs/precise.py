"""The last resort for a small stopping process that doubles cannot certify: policy iteration in long decimals.

As in `certificates`, only the final inequalities are believed, and here they are checked with no rounding at all.
A chance node is treated as a state with one choice, no reward and no discount.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal, localcontext
from typing import NamedTuple

import numpy as np

from mdplang.solvers.proofs.accuracy import Bounds
from mdplang.solvers.proofs.candidates import Solver
from mdplang.solvers.proofs.components import sequence

MOST_ENTRIES = 50_000
DIGITS = (80, 800)  # the second covers the whole range of doubles
MOST_PRODUCTS = 3_000_000  # at each precision: a few seconds
EXACT = Context(MAX_PREC)  # for sums and products only
ZERO, ONE = Decimal(0), Decimal(1)

Policy = dict[int, int]  # a row for each open node, in the order of elimination
Values = dict[int, Decimal]


class _Defeated(Exception):
    """The work is over its budget, or a policy never ends."""


class _Row(NamedTuple):
    reward: Decimal
    discount: Decimal
    entries: list[tuple[int, Decimal]]
    total: Decimal  # of the probabilities, which are meant to be divided by it


def precise_bounds(solver: Solver, candidate: Bounds) -> Iterator[Bounds]:
    """Proven bounds at one precision after another, for as long as that is affordable."""
    if solver.process.entries <= MOST_ENTRIES:
        with suppress(_Defeated):
            model = _Model(solver, candidate.values)
            for digits in DIGITS:
                if bounds := model.bounds(candidate, digits):
                    yield bounds


class _Model:
    def __init__(self, solver: Solver, values: np.ndarray) -> None:
        process, graph = solver.process, solver.process.graph
        self.solver, self.products = solver, 0
        fixed = [] if solver.fixed is None else np.flatnonzero(solver.fixed[: process.states]).tolist()
        self.known = {process.end: ZERO} | {state: Decimal(values[state]) for state in fixed}
        entries = list(zip(graph.target.tolist(), map(Decimal, graph.probability.tolist()), strict=True))

        def read(row: int) -> _Row:
            own = entries[graph.first_entry[row] : graph.first_entry[row + 1]]
            reward, discount = (process.reward[row], solver.discount) if row < process.choices else (0, 1)
            return _Row(Decimal(reward), Decimal(discount), own, sum((chance for _, chance in own), ZERO))

        usable = solver.analysis.rows(process.reward > -math.inf)
        with localcontext(EXACT):
            self.rows = {
                node: {row: read(row) for row in range(*graph.first_row[node : node + 2]) if usable[row]}
                for node in sequence(process).tolist()
                if node not in self.known
            }

    def bounds(self, candidate: Bounds, digits: int) -> Bounds | None:
        """Each step earns a little `slack` more for the upper bound, and less for the lower, to outweigh rounding."""
        self.products, slack, states = 0, ONE.scaleb(-digits // 2), len(candidate.policy)
        policy = {n: int(candidate.policy[n]) if n < states else min(rows) for n, rows in self.rows.items()}
        with localcontext(Context(digits)):
            self._improve(policy, ZERO, slack)
            lower = self._values(policy, -slack)
            upper = self._improve(policy.copy(), slack, ZERO)
        with localcontext(EXACT):
            if any(_advantage(self.rows[node][row], node, lower) < 0 for node, row in policy.items()):
                return None
            if any(_advantage(row, node, upper) > 0 for node, rows in self.rows.items() for row in rows.values()):
                return None
        low = np.array([_rounded(lower[state], -1) for state in range(states)])
        high = np.array([_rounded(upper[state], 1) for state in range(states)])
        chosen = np.array([policy.get(state, row) for state, row in enumerate(candidate.policy)], np.uint32)
        middle = np.clip(low / 2 + high / 2, low, high)
        return Bounds(middle, low, high, chosen) if np.isfinite(middle).all() else None

    def _improve(self, policy: Policy, bonus: Decimal, bar: Decimal) -> Values:
        """Changes the policy until no choice has an advantage above `bar` against its values with the `bonus`."""
        while True:
            values, before = self._values(policy, bonus), policy.copy()
            self._spend(self.solver.process.entries)
            for node, rows in self.rows.items():
                gain, best = max((_advantage(row, node, values), number) for number, row in rows.items())
                if gain > bar:
                    policy[node] = best
            if policy == before:
                return values

    def _values(self, policy: Policy, bonus: Decimal) -> Values:
        """Gaussian elimination whose pivots are sums, as in `elimination`."""
        nodes, place = list(policy), {node: number for number, node in enumerate(policy)}
        solved: list[tuple[Decimal, Decimal, dict[int, Decimal]]] = []  # worth, leak, and weights on later nodes
        for own, node in enumerate(nodes):
            row = self.rows[node][policy[node]]
            worth, leak = (row.reward + bonus) * row.total, (1 - row.discount) * row.total
            weights: defaultdict[int, Decimal] = defaultdict(Decimal)
            for target, chance in row.entries:
                if target in place:
                    weights[place[target]] += row.discount * chance
                else:
                    worth += row.discount * chance * self.known[target]
                    leak += row.discount * chance
            earlier = sorted(other for other in weights if other < own)
            while earlier:
                weight = weights.pop(other := heapq.heappop(earlier))
                its_worth, its_leak, onward = solved[other]
                worth, leak = worth + weight * its_worth, leak + weight * its_leak
                for later, share in onward.items():
                    if later < own and later not in weights:
                        heapq.heappush(earlier, later)
                    weights[later] += weight * share
                self._spend(len(onward) + 2)
            weights.pop(own, None)
            if (pivot := leak + sum(weights.values())) == 0:
                raise _Defeated
            solved.append((worth / pivot, leak / pivot, {later: weight / pivot for later, weight in weights.items()}))
            self._spend(2 * len(weights) + 4)
        values = self.known.copy()
        for node, (worth, _, onward) in zip(nodes[::-1], solved[::-1], strict=True):
            values[node] = worth + sum(share * values[nodes[later]] for later, share in onward.items())
        return values

    def _spend(self, products: int) -> None:
        self.products += products
        if self.products > MOST_PRODUCTS or self.solver.budget.stop[0]:
            raise _Defeated


def _advantage(row: _Row, node: int, values: Values) -> Decimal:
    """Times the row's `total`, so that it needs no division."""
    later = sum(chance * values[target] for target, chance in row.entries)
    return (row.reward - values[node]) * row.total + row.discount * later


def _rounded(number: Decimal, direction: int) -> float:
    nearest = float(number)
    return math.nextafter(nearest, direction * math.inf) if number.compare(Decimal(nearest)) == direction else nearest
