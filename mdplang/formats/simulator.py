"""A model as a Gymnasium environment. Importing this needs Gymnasium."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from mdplang.analysis import solving
from mdplang.analysis.policies import Actions
from mdplang.arrays import Criterion, Policy
from mdplang.arrays.runs import owners
from mdplang.formats.exporting import numbered_actions
from mdplang.formats.stepping import Stepper
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import LimitError, ModelError, UsageError


class ModelEnv(gymnasium.Env):
    """Observations number the states, with their time if there is a horizon; one more stands for a run that stopped.

    Actions number `action_names`. `info["action_mask"]` and `action_masks()` say which are available; any other is
    replaced by the state's first, so no learner can beat the optimum. A step's reward is the one that was drawn, signed
    so that more is better, plus the discounted value of a terminal state that it reaches. The learner should discount
    by `discount`. A run that ends short of an `until` goal pays `miss_cost`, in place of the model's infinite cost.
    """

    metadata = {"render_modes": []}

    def __init__(self, stepper: Stepper, miss_cost: float | None = None) -> None:
        self.spec = EnvSpec("mdplang/Model-v0", partial(ModelEnv, stepper, miss_cost))
        compiled = stepper.compiled
        self._stepper = stepper
        self._compiled, self._process = compiled, compiled.process
        self._action, self.action_names = numbered_actions(compiled, compiled.label)
        self._ended = np.append(compiled.ended, True)
        self._on_ending = self._penalties(miss_cost)
        self._state: int | None = None
        self.discount = compiled.objective.discount
        self.observation_space = gymnasium.spaces.Discrete(self._process.states + 1)
        self.action_space = gymnasium.spaces.Discrete(len(self.action_names))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """Starts as the model does. Several start states without probabilities are equally likely."""
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(self._process.start.states, p=self._process.start.probability))
        return self._state, {"action_mask": self._mask(self._state)}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call `reset` before `step`")
        self._check(np.asarray(action))
        reward, replaced = 0.0, False
        if self._state != self._process.end:
            choices = self._process.choices_of(self._state)
            offered = self._action[choices.start : choices.stop].tolist()
            replaced = action not in offered
            choice = 0 if replaced else offered.index(action)
            before = self._state
            self._state, reward = self._stepper.step(before, choice, self.np_random)
            if self._ended[self._state]:
                reward += float(self._on_ending[before if self._state == self._process.end else self._state])
            if self.discount and self._state != self._process.end and self._ended[self._state]:
                reward += self.discount * self._stepper.step(self._state, 0, self.np_random)[1]
        state = self._state
        if self._ended[state]:
            self._state = self._process.end  # its value is paid
        return state, reward, bool(self._ended[state]), False, {"action_mask": self._mask(state), "replaced": replaced}

    def action_masks(self, observation: int | None = None) -> np.ndarray:
        """Which actions are available: now, or at the observation given."""
        state = self._state if observation is None else observation
        return self._mask(self._process.end if state is None else state).astype(bool)

    def state_of(self, observation: int) -> dict[str, Any] | None:
        """The state's values by name, or None for a run that stopped."""
        return None if observation == self._process.end else self._compiled.states.values(observation)

    def evaluate(self, actions: Any) -> float:
        """The exact value at the start, in the model's own unit, of taking `actions[observation]` everywhere.

        It is an error if the policy can reach a state where its action is not available.
        """
        process, actions = self._process, np.asarray(actions)
        if actions.shape not in ((process.states,), (process.states + 1,)):
            raise UsageError(f"give one action for each of the {process.states + 1:,} observations")
        self._check(actions)
        state = owners(process.graph.first_row[: process.states + 1])
        taken = np.flatnonzero(self._action == actions[state])
        policy = np.where(self._compiled.ended, np.int32(0), np.int32(-1))
        policy[state[taken]] = taken - process.graph.first_row[state[taken]]

        def fault(place: int, step: int) -> ModelError:
            name, where = self.action_names[int(actions[place])], self._compiled.states.describe(place)
            message = f"the policy picks `{name}`, which is not available, at the observation {place} ({where})"
            return ModelError(message, hint=f"{Actions(self._compiled).hint(place)}; see `action_masks({place})`")

        answer = solving.following(self._compiled, Policy(policy[None], name="the actions", fault=fault), Settings())
        if reason := solving.shortfall(answer):
            raise LimitError(reason)
        return float(np.average(answer.result.values[process.start.states], weights=process.start.probability))

    def _penalties(self, miss_cost: float | None) -> np.ndarray:
        """For each state, the extra reward of a run that ends there: the penalty for missing the goal, or 0."""
        process, objective, graph = self._process, self._compiled.objective, self._process.graph
        if objective.criterion is not Criterion.UNTIL or process.goal is None:
            if miss_cost is not None:
                raise UsageError("`miss_cost` is for an objective with `until`")
            return np.zeros(process.states)
        if miss_cost is None and np.count_nonzero(graph.target == process.end) > np.count_nonzero(process.goal):
            raise UsageError(
                "a run can end short of the goal, which costs infinitely much, and a learner needs finite rewards",
                hint="say what it pays instead, as in `to_gymnasium(miss_cost=1000)`",
            )
        if miss_cost is not None and not (isinstance(miss_cost, Real) and 0 <= miss_cost < math.inf):
            raise UsageError(f"`miss_cost` must be a finite number, 0 or more, not {miss_cost!r}")
        return np.where(process.goal, 0.0, math.copysign(miss_cost or 0.0, objective.missed_goal))

    def _check(self, actions: np.ndarray) -> None:
        count = len(self.action_names)
        is_number = actions.dtype.kind in "biuf"
        wrong = actions[(actions < 0) | (actions >= count) | (actions % 1 != 0)] if is_number else actions.reshape(-1)
        if len(wrong):
            hint = "an action is a position in `action_names`"
            raise UsageError(f"there is no action {wrong[0]}: they run from 0 to {count - 1}", hint=hint)

    def _mask(self, state: int) -> np.ndarray:
        """Where the run has ended every action is allowed, so that a maximum over the mask is always defined."""
        if self._ended[state]:
            return np.ones(len(self.action_names), np.int8)
        mask, choices = np.zeros(len(self.action_names), np.int8), self._process.choices_of(state)
        mask[self._action[choices.start : choices.stop]] = 1
        return mask
