"""Several amounts on a stored process."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdplang.arrays import Objective, Policy, Process, Reward
from mdplang.arrays.transforms import derandomised, following
from mdplang.solvers.constrained.amounts import Amounts, summed
from mdplang.solvers.constrained.visits import visits
from mdplang.solvers.objectives import solve
from mdplang.solvers.policies import evaluate
from mdplang.solvers.proofs.candidates import CHEAP_ENTRIES
from mdplang.solvers.proofs.duality import sum_from_above
from mdplang.solvers.result import Result, Settings
from mdplang.solvers.search.warm import Guess
from mdplang.support.native import require_memory


class StoredAmounts(Amounts):
    def __init__(self, process: Process, objective: Objective, rewards: Sequence[Reward], settings: Settings) -> None:
        """The process has one start, or a random one. The objective says how all the rewards are added up."""
        self.process, self.settings = process, settings
        self.is_cheap = process.entries * (1 if process.timed else objective.horizon or 1) <= CHEAP_ENTRIES
        self.objective = summed(objective)
        self._choices = [reward.sign * reward.choices for reward in rewards]
        self._finals = None
        if objective.horizon is not None and not process.timed:
            self._finals = [np.zeros(process.states) if r.final is None else r.sign * r.final for r in rewards]
        self.units = np.array([_least_size(choices) for choices in self._choices])
        self._latest = np.zeros((len(rewards), process.states))  # each amount's last values, to begin the next solve at
        self._choice: np.ndarray | None = None  # of the last weighted solve

    def best(self, weights: np.ndarray, tolerance: float) -> tuple[Policy, float]:
        final = None if self._finals is None else sum_from_above(weights, self._finals)
        process = replace(self.process, reward=sum_from_above(weights, self._choices), final=final)
        settings = replace(self.settings, tolerance=tolerance, epsilon=None, trace=False)
        guess = None if self._choice is None else Guess(np.einsum("i,ij", weights, self._latest), self._choice)
        result = solve(process, self.objective, settings, guess)
        self._choice = result.choice
        self.count(result)
        assert result.headline
        return self._policy(result), result.headline[2]

    def earned(self, policy: Policy, amount: int, tolerance: float) -> tuple[float, float, float]:
        final = None if self._finals is None else self._finals[amount]
        process = replace(self.process, reward=self._choices[amount], final=final)
        settings = Settings(tolerance=tolerance, threads=self.settings.threads)
        if self.objective.horizon is None:
            reduced, certain = derandomised(process, policy)
            guess = Guess(self._latest[amount], np.zeros(process.states, np.int32))
            result = solve(following(reduced, certain.at(0)), self.objective, settings, guess)
            self._latest[amount] = np.nan_to_num(result.values, posinf=0.0, neginf=0.0)
        else:
            result = evaluate(process, self.objective, policy, settings)
        assert result.headline
        return result.headline

    def visits(self, policy: Policy) -> np.ndarray:
        return visits(self.process, self.objective, policy, self.settings.threads)

    def _policy(self, result: Result) -> Policy:
        process, horizon = self.process, self.objective.horizon or 0
        if result.stages is None or horizon == 0:
            return Policy.deterministic(result.choice.clip(0))
        if process.timed:
            return Policy.deterministic(result.stages(range(horizon + 1)).choice.clip(0))
        require_memory(4 * horizon * process.states, "a policy for every time")
        choice = np.zeros((horizon, process.states), np.int32)
        for step in reversed(range(horizon)):
            choice[step, process.nodes_at(step)] = result.stages(range(step, step + 1), False).choice.clip(0)
        return Policy(choice)


def _least_size(amounts: np.ndarray) -> float:
    least = float(np.abs(amounts).min(initial=math.inf, where=amounts != 0))
    return least if least < math.inf else 1.0
