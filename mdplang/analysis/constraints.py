"""Solves a model that has `subject to` lines, and checks a given policy against them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mdplang.analysis import solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.limits import Limit
from mdplang.analysis.measures import measures_of
from mdplang.arrays import CompiledModel, Policy, Reward
from mdplang.arrays.policy import Picks
from mdplang.arrays.states import pack
from mdplang.compiler import add_tracks, compile_program
from mdplang.ir.memory import with_plan
from mdplang.ir.program import Constraint, Program
from mdplang.solvers import NoValue, Settings
from mdplang.solvers.budget import TIME_RAN_OUT
from mdplang.solvers.constrained import Amounts, Columns, Infeasible, Optimum, StoredAmounts, Unbounded, blended
from mdplang.solvers.unstored import Uncertified
from mdplang.support.diagnostics import LimitError, ModelError, UsageError

Found = TypeVar("Found")


def constrained_answer(
    program: Program,
    compiled: CompiledModel,
    make_policy: Callable[[CompiledModel], Policy] | None,
    plans: tuple[float, ...],
    settings: Settings,
    seconds: float | None = None,
) -> Answer:
    """The optimum within the limits. Or else a given policy's values, and how it stands against them:
    `plans` has the chances of what that policy draws at the start."""
    if plans:
        program = with_plan(program, plans)
        compiled = compile_program(program, threads=settings.threads)
    deadline = time.monotonic() + (seconds or math.inf)

    def optimum(search: Search) -> Answer:
        search.columns.deadline = deadline
        answer = search.answer(search.columns.optimum(np.eye(1 + len(program.constraints))[0]))
        is_left_to_sweeps = search.compiled.engine == "generated" and settings.engine == "auto"
        if is_left_to_sweeps and answer.result.shortfall and not (search.columns.is_late or settings.max_iterations):
            raise Uncertified(answer.result.shortfall)
        return answer

    search = Search(program, compiled, program.constraints, settings)
    if make_policy is None:
        return search.run(optimum)
    if seconds is not None:
        raise UsageError("`evaluate --seconds` does not work with `subject to`", hint="raise --tolerance instead")
    answer = replace(solving.following(compiled, make_policy(compiled), settings), plans=plans)
    names = [constraint.track for constraint in program.constraints]
    finer = replace(settings, tolerance=settings.tolerance / 10, epsilon=settings.epsilon and settings.epsilon / 10)
    measures = measures_of(replace(answer, settings=finer), names, evers=program.evers)
    return replace(answer, constraints=search.limits(np.array([measures[name].answer.headline for name in names]).T))


class Search:
    """A model's objective and then the tracks of some constraints, as amounts of which more is better."""

    def __init__(
        self, program: Program, compiled: CompiledModel, constraints: Sequence[Constraint], settings: Settings
    ) -> None:
        self.program, self.compiled, self.constraints, self.settings = program, compiled, constraints, settings
        start = compiled.start
        if start.probability is None and len(start.states) > 1:
            message = f"a limit holds from the start, but the model has {len(start.states):,} starts"
            hint = "give each variable an initial value, draw the start in a `start:` block, or use --at"
            raise ModelError(message, constraints[0].span, hint)
        if settings.trace:
            raise UsageError("--trace cannot be combined with `subject to`, which takes many solves")
        self.columns = Columns(self._amounts(), [-math.inf, *(each.sign * each.limit for each in constraints)])

    def run(self, work: Callable[[Search], Found]) -> Found:
        """Does the work with this search; or, where sweeps prove no bounds, with one on the stored model."""
        try:
            with self.explained():
                return work(self)
        except Uncertified as failure:
            from mdplang.generated.solving import require_leave_to_store

            require_leave_to_store(self.settings, str(failure))
        return Search(self.program, self.compiled.stored, self.constraints, self.settings).run(work)

    def _amounts(self) -> Amounts:
        compiled = self.compiled
        if compiled.engine == "generated":
            from mdplang.generated.amounts import GeneratedAmounts

            return GeneratedAmounts(compiled, [(each.track, each.sign) for each in self.constraints], self.settings)
        assert compiled.explored
        add_tracks(self.program, compiled.explored, self.settings.threads)
        rewards = [Reward(compiled.process.reward, compiled.process.final), *map(self._reward, self.constraints)]
        return StoredAmounts(compiled.process, compiled.objective, rewards, self.settings)

    def _reward(self, constraint: Constraint) -> Reward:
        assert self.compiled.explored
        reward, process = self.compiled.explored.rewards[constraint.track], self.compiled.process
        if constraint.track in self.program.evers and (discount := self.compiled.objective.discount) < 1:
            _, steps = process.located(np.arange(process.states))  # the graph is timed, so the discount can be undone
            weights = np.repeat(discount**steps, np.diff(process.graph.first_row[: process.states + 1]))
            reward = reward._replace(choices=reward.choices / weights)
        return reward._replace(sign=reward.sign * constraint.sign)

    def limits(self, measured: np.ndarray, prices: np.ndarray | None = None) -> tuple[Limit, ...]:
        """From a row of the tracks' values, one of their lower bounds and one of their upper bounds."""
        found = []
        for place, constraint in enumerate(self.constraints):
            value, *bounds = (measured[:, place] + 0.0).tolist()
            worst = min(constraint.sign * bound for bound in bounds)
            is_met = bool(math.isinf(constraint.limit) or worst >= self.columns.least(1 + place))
            price = None if prices is None else float(prices[place])
            about = constraint.track, "<=" if constraint.is_upper else ">=", constraint.limit
            found.append(Limit(*about, value, min(bounds), max(bounds), is_met, price))
        return tuple(found)

    def answer(self, optimum: Optimum, held: Sequence[int] = ()) -> Answer:
        """That of one policy which earns the optimum's lower bound, and is as good in each `held` amount."""
        if blend := blended(self.columns, optimum, held):
            answer = solving.following(self.compiled, blend.policy, replace(self.settings, tolerance=blend.tolerance))
            earned = blend.earned
        else:
            answer, earned = self._drawn_at_the_start(optimum)
        signs = np.array([constraint.sign for constraint in self.constraints])
        is_cut_short = optimum.falls_short and self.columns.is_late
        prices = None if optimum.aim[1:].any() or is_cut_short else optimum.prices[1:]
        limits = self.limits(earned[:, 1:] * signs, prices)
        value, lower, upper = earned[:, 0].tolist()
        result = replace(answer.result, iterations=self.columns.amounts.iterations, shortfall=None, excess=0.0)
        if not optimum.aim[1:].any():
            lower, upper = min(lower, optimum.lower), optimum.upper
            if (excess := (upper - lower) / optimum.allowed) > 1:
                stalled = "the bounds on the constrained optimum stopped shrinking"
                result.shortfall, result.excess = self.columns.amounts.cut_short or stalled, excess
        if not all(limit.met for limit in limits):
            result.shortfall, result.excess = "the bounds cannot show that the policy meets the limits", math.inf
        elif is_cut_short and result.shortfall:
            value, result.shortfall, result.is_accepted = lower, TIME_RAN_OUT, True
        sign = self.compiled.objective.sign
        least, most = sorted((sign * lower, sign * upper))
        result.headline = sign * min(value, upper), least, most
        notes = (*answer.notes, *self._concessions())
        return replace(answer, result=result, settings=self.settings, constraints=limits, notes=notes)

    def _concessions(self) -> Iterator[str]:
        for place, constraint in enumerate(self.constraints, 1):
            if (floor := self.columns.floors[place]) < (asked := self.columns.asked[place]):
                yield f"the bounds are for a limit on `{constraint.track}` that is looser by {asked - floor:.0e}"

    def _drawn_at_the_start(self, optimum: Optimum) -> tuple[Answer, np.ndarray]:
        """The draw becomes one more state variable, which every report and file then shows."""
        if self.settings.engine == "generated":
            message = "the generated engine cannot give a policy that draws a plan at the start, as this one must"
            raise LimitError(message, hint="use --engine stored")
        plans, own = tuple(optimum.shares.tolist()), self.compiled
        program = with_plan(self.program, plans)
        compiled = compile_program(program, threads=self.settings.threads)
        choices = np.array([policy.choice.ravel() for policy in optimum.policies])

        def decide(states: np.ndarray, steps: np.ndarray) -> Picks:
            *codes, plan = (compiled.states.codes(place, states) for place in range(len(program.variables)))
            same = own.states.find_keys(pack(codes, own.states.fields, len(states)))
            cells = optimum.policies[0].cells(own.nodes(same, steps), steps)
            return Picks(np.arange(len(states)), own.counted(same, choices[plan - 1, cells], steps))

        policy: Policy = compiled.tabulate(decide, by_time=not optimum.policies[0].is_stationary)
        tolerance = self.columns.fine_tolerance(optimum)
        earned = Search(program, compiled, self.constraints, self.settings).columns.amounts.all_earned(
            policy, tolerance
        )
        answer = solving.following(compiled, policy, replace(self.settings, tolerance=tolerance))
        note = (
            f"the policy draws `{program.variables[-1].name}` once, at the start, from 1 to {len(plans)} with chances "
            f"{', '.join(f'{share:.6g}' for share in plans)}; no random choice at each step was found to do as well"
        )
        return replace(answer, notes=(note,), plans=plans), earned

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Words the solver's failures in the model's names."""
        try:
            yield
        except Infeasible as failure:
            constraint, earlier = self.constraints[failure.amount - 1], failure.amount > 1
            nearest = f"the {'least' if constraint.is_upper else 'most'} that `{constraint.track}` can be"
            nearest += f"{' within the limits above it' * earlier} is {constraint.sign * failure.nearest + 0.0:.7g}"
            message = f"no policy meets the limit of {constraint.limit:.15g}: {nearest}"
            raise ModelError(message, constraint.span, "loosen the limit") from None
        except Unbounded as failure:
            message = "under every policy, the objective or a limited track is infinite"
            if failure.value > 0:
                message = "limits are not supported where a policy can make the objective, or a track, infinitely good"
            hint = "add a discount or a horizon; an `until` goal then becomes a `terminal when` line"
            raise ModelError(message, self.constraints[0].span, hint) from None
        except NoValue as problem:
            notes = [f"state: {self.compiled.describe_node(problem.state)}"]
            raise ModelError(problem.message, self.constraints[0].span, problem.hint, notes) from None
