"""A plan's operators by the solvers: each is one question, posed on the whole model."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mdplang import solvers
from mdplang.analysis import solving
from mdplang.arrays import CompiledModel, Criterion, ExploredModel, Objective, Process, Reward, Start, Threshold
from mdplang.arrays.explored import DURATION
from mdplang.arrays.questions import pose
from mdplang.checking.enclosures import Enclosure, bounded, is_close_call
from mdplang.checking.evaluation import Evaluation
from mdplang.compiler import add_structure, compile_program
from mdplang.ir import properties as plan
from mdplang.ir.expressions import Expr
from mdplang.ir.program import Program
from mdplang.solvers.proofs.levels import LEAST, MEAN, MOST, Levels, levels
from mdplang.solvers.proofs.rounding import UNDERFLOW
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import LimitError, ModelError

EARNED = "earned"
WORK_PER_STATE = 1000  # levels read this many entries in more time than it takes to unfold a state and solve for it
FEW_STATES = 4_000_000  # a larger unfolded model is not tried in place of levels
FINEST = 1e-14  # of the tolerances for one level
QUICK_WORK = 10**9  # levels that read fewer entries are not worth trying to avoid


class InDoubles(Evaluation):
    def __init__(
        self, program: Program, explored: ExploredModel, asked: plan.Plan, settings: Settings, max_states: int | None
    ) -> None:
        super().__init__(program, explored, asked)
        self.settings, self.max_states = settings, max_states
        self.had_close_call = False

    def number(self, leaf: Expr) -> Enclosure:
        written = plan.numeral_value(leaf)
        assert written is not None
        return Enclosure.around(written)

    def doubles(self, values: np.ndarray) -> Enclosure:
        return Enclosure.of(values)

    def operate(self, expr: Expr, args: Sequence[Enclosure], wanted: np.ndarray) -> Enclosure:
        self.had_close_call |= bool(self.spread(is_close_call(expr, args))[wanted].any())
        return bounded(expr, args)

    def complement(self, probability: Enclosure) -> Enclosure:
        value, lower, upper = probability
        least = np.where(upper == 0, 1.0, np.nextafter(1 - upper, 0))
        most = np.where(lower == 1, 0.0, np.nextafter(1 - lower, 1))
        return Enclosure(1 - value, least, most)

    def reach(self, asked: plan.Reach, wanted: np.ndarray) -> Enclosure:
        return self._solved(self._reaching(asked), wanted)

    def earn(self, asked: plan.Earn, wanted: np.ndarray) -> Enclosure:
        is_until = asked.criterion is Criterion.UNTIL
        objective = Objective(asked.criterion, asked.maximize, "cost" if is_until else "reward", asked.discount)
        goal = self.holds(asked.goal)
        ends = (goal, self.holds(asked.missed)) if is_until or goal.any() else ()
        return self._solved(self._posed(objective, asked.earnings, *ends), wanted)

    def steps(self, asked: plan.Steps, wanted: np.ndarray) -> Enclosure:
        if asked.earnings is None:
            compiled = self._reaching(asked)
        else:
            compiled = self._posed(Objective(maximize=asked.maximize, discount=asked.discount), asked.earnings)
        objective = replace(compiled.objective, horizon=asked.count)

        def ending_with(final: np.ndarray) -> Enclosure:
            process = replace(compiled.process, final=objective.sign * final + 0.0)
            return self._solved(replace(compiled, process=process, objective=objective), wanted)

        final = self.value(asked.final, self.everywhere)
        if (is_lost := np.isnan(final.value)).any():
            raise ModelError("a state's reward is nan", notes=[f"state: {self.space.describe(int(is_lost.argmax()))}"])
        least = ending_with(final.lower)
        if final.is_known.all():
            return least
        most = ending_with(final.upper)  # the operator is monotone
        return Enclosure(least.value / 2 + most.value / 2, least.lower, most.upper)

    def unfolded(self, asked: plan.Unfolded, wanted: np.ndarray) -> Enclosure:
        if not np.isin(wanted, self.starts).all():
            hint = "ask it at the top of a property; --at starts in any one state"
            raise ModelError("reward bounds are not supported in other states than the initial ones", hint=hint)
        if (found := self._levels(asked)) is None:
            return self._with_total(asked, self.max_states)
        if found.loops or found.work > QUICK_WORK:  # each state may occur with only a few totals
            with suppress(LimitError):
                most = min(found.work // WORK_PER_STATE, FEW_STATES)
                return self._with_total(asked, min(most, self.max_states or most))
        return self._by_levels(found, asked.reach.maximize) or self._with_total(asked, self.max_states)

    def _by_levels(self, found: Levels, maximize: bool) -> Enclosure | None:
        """None if the errors of the levels add up to too much."""
        objective = Objective(Criterion.PROBABILITY, maximize, "probability")
        tolerance = self.settings.epsilon or self.settings.tolerance
        settings = replace(self.settings, tolerance=max(tolerance / (8 * (found.budget + 1)), FINEST), epsilon=None)

        def solve(process: Process) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            result = solvers.solve(replace(process, reward=objective.sign * process.reward + 0.0), objective, settings)
            return result.values, result.lower, result.upper

        chance = Enclosure(*found.solve(solve)[:3])
        value, lower, upper = chance.at(self.starts)
        return chance if (upper - lower <= tolerance * value + UNDERFLOW).all() else None

    def _levels(self, asked: plan.Unfolded) -> Levels | None:
        """None if they do not apply, or would not be accurate enough."""
        if not asked.is_below:
            return None
        program, explored, threads = self.program, self.explored, self.settings.threads
        aim = MOST if asked.reach.maximize else LEAST
        if program.uniform_choice:  # the commands that a step mixes may differ in their rewards
            program, aim = replace(program, uniform_choice=False), MEAN
            explored = compile_program(program, threads=threads).explored or explored
        if asked.structure not in explored.rewards:
            try:
                add_structure(program, explored, asked.structure, threads)
            except ModelError:  # perhaps only where no run gets within the bound
                return None
        goal, missed = self.holds(asked.reach.goal), self.holds(asked.reach.missed)
        found = levels(explored.process, goal, missed, explored.rewards[asked.structure].choices, asked.turn - 1, aim)
        return found if found and found.error.absolute <= (self.settings.epsilon or self.settings.tolerance) else None

    def _with_total(self, asked: plan.Unfolded, max_states: int | None) -> Enclosure:
        """Explores again, with the reward's total in the state."""
        compiled = compile_program(asked.program, max_states=max_states, threads=self.settings.threads)
        compiled = replace(compiled, objective=replace(compiled.objective, threshold=_threshold(asked.reach)))
        starts = compiled.start.states
        at_starts = self._solved(compiled, starts).at(starts)
        places = self.space.find([compiled.states.codes(position, starts) for position in self.variables.values()])
        result = Enclosure(*(np.full(len(self.space), side) for side in (0.5, 0.0, 1.0)))
        for side, found in zip(result, at_starts, strict=True):
            side[places] = found
        return result

    def _reaching(self, asked: plan.Reach | plan.Steps) -> CompiledModel:
        objective = Objective(Criterion.PROBABILITY, asked.maximize, "probability", threshold=_threshold(asked))
        return self._posed(objective, None, self.holds(asked.goal), self.holds(asked.missed))

    def _posed(
        self,
        objective: Objective,
        earnings: plan.Earnings | None,
        goal: np.ndarray | None = None,
        missed: np.ndarray | None = None,
    ) -> CompiledModel:
        """Every state counts as a start, so that all are kept, with their numbers."""
        rewards = {} if earnings is None else {EARNED: self.reward(earnings)}
        process = replace(self.explored.process, start=Start(self.everywhere))
        weights, waits = dict.fromkeys(rewards, 1.0), self.program.objective.waits
        rewards |= {DURATION: self.explored.rewards[DURATION]} if waits else {}
        whole = replace(self.explored, process=process, rewards=rewards)
        return pose(whole, replace(objective, waits=waits), weights, goal, missed)

    def reward(self, earnings: plan.Earnings) -> Reward:
        explored = self.explored
        if isinstance(earnings, str):
            if earnings not in explored.rewards:
                add_structure(self.program, explored, earnings, self.settings.threads)
            return explored.rewards[earnings]
        choices = np.diff(explored.process.graph.first_row[: len(self.space) + 1])
        lasting = explored.rewards[DURATION].choices if self.program.objective.waits else 1.0
        return Reward(np.repeat(self.holds(earnings), choices) * lasting)

    def _solved(self, compiled: CompiledModel, wanted: np.ndarray) -> Enclosure:
        """The start tells the solver where its bounds must be tight."""
        process = replace(compiled.process, start=Start(wanted))
        result = solving.optimum(replace(compiled, process=process), self.settings).result
        return Enclosure(result.values, result.lower, result.upper)


def _threshold(asked: plan.Reach | plan.Steps) -> Threshold | None:
    """With this one the solvers find exactly where a probability is 0 or 1, whatever the limit on iterations."""
    return Threshold(">", 0.0) if asked.roughly else None
