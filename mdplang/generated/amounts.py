"""Several amounts on a generated model, for `subject to` and `frontier`.

Sweeps find the policies and evaluate them. To mix a few of them, only their own choices are stored.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdplang.arrays import OWN_REWARD, CompiledModel, Policy
from mdplang.generated.following import Following
from mdplang.generated.model import NUMBERED, GeneratedModel
from mdplang.generated.narrowing import Narrowed
from mdplang.generated.operator import GeneratedOperator
from mdplang.generated.solving import PATIENCE, needs_arrays, patience_with
from mdplang.solvers.constrained.amounts import Among, Amounts, summed
from mdplang.solvers.constrained.stored import StoredAmounts
from mdplang.solvers.proofs.accuracy import AT_ROUNDING
from mdplang.solvers.result import Result, Settings
from mdplang.solvers.unstored import NOT_FINITE, Uncertified, solve_unstored
from mdplang.support.native import require_memory


class GeneratedAmounts(Amounts):
    """Its policies have numbered choices. It raises `Uncertified` where sweeps cannot bound a weighted sum."""

    is_cheap = False

    def __init__(self, model: CompiledModel, tracks: Sequence[tuple[str, float]], settings: Settings) -> None:
        """The amounts are the objective's, and then each track times its sign."""
        assert isinstance(model, GeneratedModel)
        self.model, self.settings, self.objective = model, settings, summed(model.objective)
        self._signed = [(OWN_REWARD, 1.0), *tracks]
        self._alone = [model.operator.earning({OWN_REWARD: 0.0} | {name: sign}) for name, sign in self._signed]
        sizes = [max(map(abs, operator.plan.reward_range())) for operator in self._alone]
        self.units = np.array([min(size, 1.0) or 1.0 for size in sizes])

    def best(self, weights: np.ndarray, tolerance: float) -> tuple[Policy, float]:
        if needs_arrays(self.model, self.settings):
            raise Uncertified("the method needs arrays")
        terms = [(name, sign * weight) for (name, sign), weight in zip(self._signed, weights.tolist(), strict=True)]
        by_name = {name: math.fsum(weight for other, weight in terms if other == name) for name, _ in terms}
        operator = self.model.operator.earning(by_name, from_above=True)
        settings = replace(self.settings, tolerance=tolerance, epsilon=None)
        result = self._swept(operator, settings, patience_with(self.model, settings))
        self.count(result)
        assert result.headline
        return self._policy(result), result.headline[2]

    def earned(self, policy: Policy, amount: int, tolerance: float) -> tuple[float, float, float]:
        model = self.model

        def given(step: int | None) -> np.ndarray:
            return policy.at(step or 0)[model.nodes(model.states_at(step or 0), step or 0)] - NUMBERED

        if not policy.is_random:
            try:
                following = Following(self._alone[amount], given, self.objective.horizon)
                result = self._swept(following, Settings(tolerance=tolerance, threads=self.settings.threads), PATIENCE)
                assert result.headline
                return result.headline
            except Uncertified:
                pass
        few = self.among([policy])
        return few.amounts.earned(few.policies[0], amount, tolerance)

    def visits(self, policy: Policy) -> np.ndarray:
        few = self.among([policy])
        return few.amounts.visits(few.policies[0])

    def among(self, policies: list[Policy]) -> Among:
        narrow = Narrowed(self.model, policies, [name for name, _ in self._signed[1:]])
        rewards = [reward._replace(sign=sign) for reward, (_, sign) in zip(narrow.rewards, self._signed, strict=True)]
        amounts = StoredAmounts(narrow.process, self.model.objective, rewards, self.settings)
        return Among(amounts, list(map(narrow.inward, policies)), narrow.outward)

    def _swept(self, operator: GeneratedOperator | Following, settings: Settings, patience: float) -> Result:
        result = solve_unstored(operator, self.model.start, self.objective, settings, patience)
        if result.shortfall and result.iterations != settings.max_iterations and result.shortfall != AT_ROUNDING:
            raise Uncertified(result.shortfall)
        assert result.headline
        if not all(map(math.isfinite, result.headline)) and result.iterations != settings.max_iterations:
            raise Uncertified(NOT_FINITE)  # only a graph tells why
        return result

    def _policy(self, result: Result) -> Policy:
        model, horizon = self.model, self.objective.horizon
        times = 1 if model.timed else horizon or 1
        require_memory(4 * times * model.node_count, "a policy for every time")
        choice = np.zeros((times, model.node_count), np.int32)  # 0 ends the run
        for step in reversed(range(1 if horizon is None else horizon)):
            found = result.choice if result.stages is None else result.stages(range(step, step + 1), False).choice
            states, row = model.states_at(step), 0 if model.timed else step
            choice[row] = choice[min(row + 1, times - 1)]  # a state that does not exist yet has some legal choice
            choice[row, model.nodes(states, step)] = model.or_first(states, np.asarray(found), step)
        return Policy(choice + np.int32(NUMBERED))
