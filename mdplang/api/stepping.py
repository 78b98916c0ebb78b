"""`Model.iterate`, and the steps that it yields."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.analysis import solving, steps
from mdplang.analysis.answer import Answer
from mdplang.analysis.steps import Frame
from mdplang.api.explanation import Explanation
from mdplang.api.solution import AnyModel, Solution
from mdplang.arrays import Policy
from mdplang.output.text.blocks import Block, Facts
from mdplang.output.text.data import plain
from mdplang.output.text.numbers import column
from mdplang.output.text.steps import step_facts, step_title
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.methods import METHODS
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import UsageError

if TYPE_CHECKING:
    from mdplang.analysis.gaps import Gap

FINER = 0.01  # the optimum is asked for within this share of the steps' tolerance


def iterate(model: AnyModel, start: Any, max_states: int | None, settings: Settings) -> Iterator[Step[AnyModel]]:
    solving.check_settings(settings)
    if settings.method == "auto":
        raise UsageError("`auto` has no steps to show", hint=f"use {', '.join(list(METHODS)[1:])}")
    _check_model(model)
    options: dict[str, Any] = {"max_states": max_states, "threads": settings.threads, "engine": "stored"}
    optimum = model.answer(tolerance=FINER * settings.tolerance, **options)  # its bounds hold even if it falls short
    steps.check_optimum(optimum)
    frames = steps.frames(optimum, settings, *_start(model, optimum, start, settings.method, options))
    return (Step(model, optimum, frame) for frame in frames)


def _check_model(model: BaseModel) -> None:
    """What can be refused before exploring."""
    if model.has_hidden_state:
        raise steps.refusal("hidden state")
    if model.properties and model.properties.is_planned:
        raise steps.refusal("a property that is more than one objective")
    if model.program:
        steps.check_objective(model.program.objective)
        if model.program.constraints:
            raise steps.refusal("`subject to`")


def _start(
    model: BaseModel, optimum: Answer, start: Any, method: str, options: dict[str, Any]
) -> tuple[np.ndarray, Policy | None]:
    """The first values, and the policy whose they are, if any."""
    count, policy = len(optimum.result.values), None
    if isinstance(start, Solution):
        start = start.answer if METHODS[method].sweeps is None else _by_state(start, optimum)
    if isinstance(start, str | os.PathLike | Answer) or callable(start):
        followed = Solution(model, model.answer(start, **options), 0.0)
        if reason := solving.shortfall(followed.answer):
            raise UsageError(f"the starting policy's values were not found: {reason}")
        start, policy = followed.values, followed.answer.policy
    try:
        values = np.broadcast_to(np.array(start, float), count)
    except (TypeError, ValueError):
        raise UsageError(f"the start must be a policy, a number, or one number for each of {count:,} states") from None
    if not np.isfinite(values).all():
        place = optimum.compiled.describe_node(int(np.argmin(np.isfinite(values))))
        hint = "start from a policy that acts in every state, and whose runs end" if policy else None
        raise UsageError(f"the start has no finite value at {place}", hint=hint)
    return values, policy


def _by_state(solution: Solution[Any], optimum: Answer) -> np.ndarray:
    """A solution's values. Another model may number the same states differently."""
    if solution.answer.compiled is optimum.compiled:
        return solution.values
    own = Solution(solution.model, optimum, 0.0)
    return np.array([solution.value_at(own.state(index)) for index in range(len(own.values))])


class Step(Solution[AnyModel]):
    """The values and policy after `number` iterations. No value is further than `error` from the optimum.

    `change` is the largest since the step before. `lower`, `upper` and `bounds_at` give an interval that holds both the
    step's value and the optimum.
    """

    def __init__(self, model: AnyModel, optimum: Answer, frame: Frame) -> None:
        super().__init__(model, steps.answer_of(optimum.compiled, frame), 0.0)
        self._optimum, self._frame = optimum, frame
        self.number, self.change, self.error = frame.number, frame.change, frame.error

    def __reduce__(self) -> tuple[Any, ...]:
        return Step, (self.model, self._optimum, self._frame)

    def _headline(self, position: int) -> float | None:
        own, best = self.answer.headline, self._optimum.headline
        return None if own is None or best is None else (own[0], min(own[0], best[1]), max(own[0], best[2]))[position]

    def bounds_at(self, state: Any = None, /, **variables: Any) -> tuple[float, float]:
        number, best = self.index(state, **variables), self._optimum.result
        value = self.values[number]
        return float(min(value, best.lower[number])), float(max(value, best.upper[number]))

    def explain(self, state: Any = None, /, **variables: Any) -> Explanation:
        """Each action's Q-value at a state, from this step's values: the sums that the next step compares."""
        explanation = _Backup(self._title, self.answer, *self._find(state, variables))
        explanation.error = self.error
        return explanation

    def gap(self) -> Gap:
        """What this step's policy loses against the optimum, if it is followed for ever."""
        return Solution.of(self.model, self, engine="stored").gap()

    @property
    def _title(self) -> str:
        return f"{self.model.name}: {step_title(self._frame)}"

    def to_dict(self) -> dict[str, Any]:
        own = {"lower": self.lower, "upper": self.upper, "largest_error": self.error, "change": self.change}
        return super().to_dict() | plain(own)

    def _summary(self) -> list[Block]:
        return [self._title, step_facts(self.answer, self._frame)]

    def _outline(self) -> list[Block]:
        return []

    def __repr__(self) -> str:
        return f"<mdplang.Step of {self._title}, error {self.error:.3g}>"


class _Backup(Explanation):
    """A step's values need not satisfy the Bellman equation, so this leaves out the claim that they do."""

    error: float

    def blocks(self, *, actions: int | None = None, outcomes: int | None = None) -> list[Block]:
        summary, *rest = super().blocks(actions=actions, outcomes=outcomes)
        assert isinstance(summary, Facts)
        facts: Mapping[str, str] = dict(summary.pairs) | {"value": f"{column([self.value])[0]} at this step"}
        pairs = [(name, text.partition("where ")[2] if name == "equation" else text) for name, text in facts.items()]
        return [replace(summary, pairs=pairs), *rest]

    def to_dict(self, *, outcomes: int | None = None) -> dict[str, Any]:
        return super().to_dict(outcomes=outcomes) | plain({"largest_error": self.error})
