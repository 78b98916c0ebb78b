"""A plan's operators in fractions, with the model's numbers as they were written. It is for small models.

Values with no bound on the steps come from policy iteration, which stops only where Bellman's equation holds exactly.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import Criterion, ExploredModel
from mdplang.checking.enclosures import Enclosure, Inexact, exactly, fractions_of
from mdplang.checking.evaluation import Evaluation
from mdplang.checking.exact_model import Choice, Row, Work, as_array, choices_of, solved
from mdplang.ir import properties as plan
from mdplang.ir.expressions import FALSE, Expr
from mdplang.ir.program import Program

MOST_STATES = 5_000
ZERO, ONE = Fraction(0), Fraction(1)


class Option(NamedTuple):
    reward: Any
    outcomes: Row


Options = dict[int, list[Option]]
"""Those of the states whose values are still open."""


class InFractions(Evaluation):
    """Raises `Inexact` where it cannot go on."""

    def __init__(self, written: plan.WrittenModel, program: Program, explored: ExploredModel, asked: plan.Plan) -> None:
        super().__init__(program, explored, asked)
        self.written, self.work = written, Work()
        self._listed = cache(lambda expr: self.value(expr, self.everywhere).value.tolist())

    @cached_property
    def choices(self) -> list[list[Choice]]:
        return choices_of(self.written, self.space, self._listed, self.work)

    def number(self, leaf: Expr) -> Enclosure:
        return Enclosure.of(as_array([plan.numeral_value(leaf)]))

    def doubles(self, values: np.ndarray) -> Enclosure:
        return Enclosure.of(fractions_of(values))

    def operate(self, expr: Expr, args: Sequence[Enclosure], wanted: np.ndarray) -> Enclosure:
        self.work.spend(max(len(arg.value) for arg in args))
        return Enclosure.of(exactly(expr, [arg.value for arg in args]))

    def complement(self, probability: Enclosure) -> Enclosure:
        return Enclosure.of(1 - probability.value)

    def unfolded(self, asked: plan.Unfolded, wanted: np.ndarray) -> Enclosure:
        """The states are numbered on from the model's own, with a copy of those for each total."""
        count, turn = len(self.space), asked.turn
        self.work.spend(4 * count * (turn + 1))
        goal, missed = self.holds(asked.reach.goal), self.holds(asked.reach.missed)
        known: dict[int, Any] = {}
        options: Options = {}
        earning = self._earning(asked.structure)
        for spent, state in product(range(turn + 1), range(count)):
            if goal[state] and (spent < turn) == asked.is_below:
                known[spent * count + state] = ONE
            elif missed[state] or (spent == turn and asked.is_below):
                known[spent * count + state] = ZERO
            else:
                options[spent * count + state] = self._offered(
                    [_moved(each, spent + earning(state, each), turn, count) for each in self.choices[state]]
                )
        return self._reached(options, known, asked.reach.maximize).at(self.everywhere)

    def steps(self, asked: plan.Steps, wanted: np.ndarray) -> Enclosure:
        ended = self._ended(asked.goal, asked.missed)
        options, best = self._options(asked.earnings, ended), max if asked.maximize else min
        values, discount = self._listed(asked.final), Fraction(repr(asked.discount))
        for _ in range(asked.count):
            earlier = ended | {
                state: best(reward + discount * self.work.mean(outcomes, values) for reward, outcomes in each)
                for state, each in options.items()
            }
            self.work.spend(len(values))
            values = [earlier[state] for state in range(len(values))]
        return Enclosure.of(as_array(values))

    def reach(self, asked: plan.Reach, wanted: np.ndarray) -> Enclosure:
        known = self._ended(asked.goal, asked.missed)
        return self._reached(self._options(None, known), known, asked.maximize)

    def _reached(self, options: Options, known: dict[int, Any], maximize: bool) -> Enclosure:
        failed = {state for state, value in known.items() if value == 0}
        hopeless = self._staying(options, failed, all if maximize else any)
        return self._optimal(options, known | dict.fromkeys(hopeless, ZERO), maximize)

    def earn(self, asked: plan.Earn, wanted: np.ndarray) -> Enclosure:
        known = self._ended(asked.goal, asked.missed, worth=(ZERO, math.inf))
        options = self._options(asked.earnings, known)
        if asked.criterion is Criterion.AVERAGE:
            return self._gain(options, asked.maximize)
        if asked.discount < 1:  # as if each step might end the run
            end, discount = len(self.space), Fraction(repr(asked.discount))
            for each in options.values():
                each[:] = [
                    Option(reward, {target: discount * p for target, p in outcomes.items()} | {end: 1 - discount})
                    for reward, outcomes in each
                ]
            return self._optimal(options, known | {end: ZERO}, asked.maximize).at(self.everywhere)
        if any(option.reward < 0 for each in options.values() for option in each):
            raise Inexact
        if asked.criterion is Criterion.SUM:
            idle = self._staying(options, set(known), all if asked.maximize else any, lambda reward: reward == 0)
            known |= dict.fromkeys(idle, ZERO)
        elif asked.maximize:  # a loop misses the goal, and so is worth infinity
            known |= dict.fromkeys(self._staying(options, set(), any), math.inf)
        return self._optimal(options, known, asked.maximize)

    def _ended(self, goal: Expr, missed: Expr, worth: tuple[Any, Any] = (ONE, ZERO)) -> dict[int, Any]:
        ended = dict.fromkeys(np.flatnonzero(self.holds(missed)).tolist(), worth[1])
        return ended | dict.fromkeys(np.flatnonzero(self.holds(goal)).tolist(), worth[0])

    def _options(self, earnings: plan.Earnings | None, ended: dict[int, Any]) -> Options:
        earning = self._earning(earnings)
        return {
            state: self._offered([Option(earning(state, each), each.outcomes) for each in choices])
            for state, choices in enumerate(self.choices)
            if state not in ended
        }

    def _earning(self, earnings: plan.Earnings | None) -> Callable[[int, Choice], Fraction]:
        amounts = self.written.rewards(earnings) if isinstance(earnings, str) else [(None, earnings or FALSE)]

        def earning(state: int, choice: Choice) -> Fraction:
            reward = sum((self._listed(each)[state] for label, each in amounts if label in (None, choice.label)), ZERO)
            if not isinstance(reward, Fraction):
                raise Inexact
            return reward

        return earning

    def _offered(self, options: list[Option]) -> list[Option]:
        """A chain takes each with the same probability."""
        if not self.program.uniform_choice or len(options) == 1:
            return options
        outcomes: Row = defaultdict(Fraction)
        for target, probability in (pair for option in options for pair in option.outcomes.items()):
            outcomes[target] += probability / len(options)
        return [Option(sum(option.reward for option in options) / len(options), outcomes)]

    def _staying(
        self, options: Options, exits: set[int], under: Callable[..., bool], allows: Any = lambda reward: True
    ) -> set[int]:
        """The states from which a run stays among them or takes an exit, `under` all policies or under any one."""
        kept, size = set(options) | exits, None
        while size != (size := len(kept)):
            self.work.spend(size // 4)
            for state in sorted(kept - exits, reverse=True):
                if not under(allows(reward) and outcomes.keys() <= kept for reward, outcomes in options[state]):
                    kept.remove(state)
        return kept - exits

    def _optimal(self, options: Options, known: dict[int, Any], maximize: bool) -> Enclosure:
        """The best total among the policies that get to a known state. Where none does, it is infinite."""
        options = {state: each for state, each in options.items() if state not in known}
        policy = self._ending_policy(options, {state for state in known if known[state] < math.inf}, maximize)
        values = dict.fromkeys(options, math.inf) | known

        def worth(option: Option) -> Any:
            return option.reward + self.work.mean(option.outcomes, values)

        while True:
            equations = (_equation(state, policy[state], values, policy) for state in sorted(policy, reverse=True))
            found = solved(equations, self.work)
            values.update((state, found[state]) for state in policy)
            if not _improve(policy, options, worth, maximize):
                return Enclosure.of(as_array(values[state] for state in range(len(values))))

    def _ending_policy(self, options: Options, ends: set[int], maximize: bool) -> dict[int, Option]:
        """It gets to an end with probability 1, from each state that can. One who maximizes has no way to miss."""
        able = set(options)
        while True:
            policy: dict[int, Option] = {}
            inside, reached, size = able | ends, set(ends), None
            while size != (size := len(reached)):
                self.work.spend(len(able) // 4)
                for state in sorted(able - reached, reverse=True):
                    safe = [option for option in options[state] if option.outcomes.keys() <= inside]
                    nearer = [option for option in safe if not reached.isdisjoint(option.outcomes)]
                    if nearer and not (maximize and len(safe) < len(options[state])):
                        policy[state] = nearer[0]
                        reached.add(state)
            if len(policy) == len(able):
                return policy
            able = set(policy)

    def _gain(self, options: Options, maximize: bool) -> Enclosure:
        """Howard's method for several chains. A state has three unknowns: its gain, its bias, and one to fix that."""
        policy, count = {state: each[0] for state, each in options.items()}, len(options)
        while True:
            equations = []
            for order in range(3):
                for state, (reward, outcomes) in sorted(policy.items(), reverse=True):
                    row = {order * count + target: -p for target, p in outcomes.items()}
                    row[order * count + state] = row.get(order * count + state, ZERO) + 1
                    if order:
                        row[(order - 1) * count + state] = ONE
                    equations.append((row, reward if order == 1 else ZERO))
            found = solved(equations, self.work)
            gain, bias = ([found[order * count + state] for state in range(count)] for order in range(2))

            def worth(option: Option, gain: Any = gain, bias: Any = bias) -> tuple[Any, Any]:
                return self.work.mean(option.outcomes, gain), option.reward + self.work.mean(option.outcomes, bias)

            if not _improve(policy, options, worth, maximize):
                return Enclosure.of(as_array(gain))


def _moved(choice: Choice, spent: Fraction, turn: int, count: int) -> Option:
    """The choice, leading into the copy for a new total."""
    if spent.denominator != 1 or spent < 0:
        raise Inexact
    return Option(ZERO, {min(int(spent), turn) * count + target: p for target, p in choice.outcomes.items()})


def _improve(policy: dict[int, Option], options: Options, worth: Callable[[Option], Any], maximize: bool) -> bool:
    """Changes each choice that another beats, and tells whether there was any."""
    best = max if maximize else min
    better = {state: best(chosen, *options[state], key=worth) for state, chosen in policy.items()}
    has_changed = any(better[state] is not policy[state] for state in policy)
    policy.update(better)
    return has_changed


def _equation(state: int, option: Option, values: dict[int, Any], unknowns: dict[int, Option]) -> tuple[Row, Fraction]:
    row, right = defaultdict(Fraction, {state: ONE}), option.reward
    for target, probability in option.outcomes.items():
        if target in unknowns:
            row[target] -= probability
        else:
            right += probability * values[target]
    return row, right
