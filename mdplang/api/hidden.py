"""Solving, evaluating and explaining a model with hidden state."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdplang.analysis import solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.beliefs.plans import Naming, Node
from mdplang.analysis.beliefs.ranges import Ranges, ranges_of
from mdplang.analysis.beliefs.seen import Information, blindfolded, information
from mdplang.analysis.beliefs.tracking import first_belief, given_belief
from mdplang.analysis.deadlines import best_within, check_seconds
from mdplang.analysis.hidden import HiddenAnswer, following, optimum
from mdplang.api.agent import Agent, BeliefExplanation, parts_of
from mdplang.arrays.hidden import HiddenModel
from mdplang.output.pictures import require_matplotlib
from mdplang.output.text.beliefs import plan_blocks, ranges_blocks
from mdplang.output.text.blocks import Block
from mdplang.output.text.hidden import hidden_data, hidden_summary, rule_data, rule_summary
from mdplang.output.text.listings import heading
from mdplang.output.text.reported import Reported
from mdplang.pipeline.base import BaseModel, is_named, no_such_policy, require_certified
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import UsageError

if TYPE_CHECKING:
    from mdplang.output.pictures.canvas import Picture


class HiddenSolution(Reported):
    """What `Model.solve` returns for a model with hidden state, and `Model.evaluate` for a plan.

    `lower` and `upper` enclose the optimum, or the given plan's value. `value` is the worse of the two, which the plan
    is proved to earn.
    """

    def __init__(self, model: BaseModel, answer: HiddenAnswer, seconds: float) -> None:
        self.model, self.answer, self.seconds = model, answer, seconds
        self.value, self.lower, self.upper = answer.headline

    @classmethod
    def of(cls, model: BaseModel, settings: Settings, seconds: float | None, max_states: int | None) -> HiddenSolution:
        began = time.perf_counter()
        answer = optimum(model.compile_hidden(max_states=max_states, threads=settings.threads), settings, seconds)
        return cls(model, answer, time.perf_counter() - began)._certified()

    def _certified(self) -> HiddenSolution:
        if error := self.answer.shortfall():
            error.partial = self
            raise error
        return self

    def action(self) -> str | None:
        """The first action; None if it depends on what is seen at the start."""
        return self.answer.first_action

    def agent(self) -> Agent:
        """An object that follows the plan: it takes what is seen, and gives actions and its belief."""
        return Agent(self.answer)

    @property
    def plan(self) -> list[Node]:
        """The policy's nodes. Each has an `action`, and the `next` node for each sight. Node 0 is before the start."""
        return self._small_plan or self._whole_plan

    @cached_property
    def ranges(self) -> list[Ranges]:
        """With two hidden values, the best action for each range of the belief: one list for each thing seen."""
        return [] if self.answer.policy_name else ranges_of(self.answer.model, self.answer.settings)

    @cached_property
    def information(self) -> Information | None:
        """The optimum with everything seen, `all_seen`, and what seeing is `worth`. None for a given plan."""
        return None if self.answer.policy_name else information(self.answer, self.model.compile_seen())

    def explain(self, belief: Mapping[Any, float] | None = None, *, seconds: float | None = None) -> BeliefExplanation:
        """The Bellman equation at the first belief, or at one such as `{"tiger=left": 0.85, "tiger=right": 0.15}`."""
        return explain(self.answer.model, belief, self.answer.settings, seconds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the plan as `.json`, which `evaluate` reads, or as a `.dot` drawing."""
        from mdplang.formats import controllers
        from mdplang.formats.sheets import check_suffix

        refuse_overwriting(path, self.model.inputs)
        check_suffix(path, controllers.SUFFIXES)
        if Path(path).suffix.lower() == ".dot":
            controllers.write_drawing(self.plan, path)
        else:
            controllers.write_plan(
                self._whole_plan, {"objective": str(self.answer.model.objective), "value": self.value}, path
            )

    def plot(self, path: str | os.PathLike[str] | None = None, *, heading: bool = True) -> Picture:
        """With two hidden values, draws the value and the action against the belief. See also `Solution.plot`."""
        require_matplotlib()
        from mdplang.output.pictures.beliefs import belief_picture

        if not self.ranges:
            message = "with hidden state, a picture needs an optimal policy that decides between two hidden values"
            raise UsageError(message, hint="`--output FILE.dot` draws the plan")
        if path is not None:
            refuse_overwriting(path, self.model.inputs)
        title = self.model.name if heading else None
        return belief_picture(self.ranges, self.answer.model.objective, title).delivered(path, None)

    def blocks(self) -> list[Block]:
        title, small = heading(self.model.name, self.model.description), self._small_plan
        if self.answer.shortfall():
            return [title, hidden_summary(self.answer, self.seconds, self._size, None)]
        summary = hidden_summary(self.answer, self.seconds, self._size, self.information)
        has_horizon = self.answer.model.objective.horizon is not None
        return [title, summary, *plan_blocks(small), *ranges_blocks(self.ranges, has_horizon)]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        known = None if self.answer.shortfall() else self.information
        return hidden_data(self.answer, self.model.parameters, self.seconds, self._size, known)

    @property
    def _size(self) -> int:
        return len(self._small_plan or self.answer.found.plan.choice) - 1

    @cached_property
    def _small_plan(self) -> list[Node] | None:
        return Naming(self.answer.model, self.answer.found.views).smallest(self.answer.found.plan)

    @property
    def _whole_plan(self) -> list[Node]:
        """With the edges that no run takes, which a run of the model with other parameters may."""
        return Naming(self.answer.model, self.answer.found.views).nodes(self.answer.found.plan)


@dataclass(repr=False)
class RuleValue(Reported):
    """What `Model.evaluate` returns for a rule on what is seen: its `value`, between `lower` and `upper`."""

    model: BaseModel
    answer: Answer  # on the model with everything seen
    seconds: float

    def __post_init__(self) -> None:
        assert self.answer.headline is not None
        self.value, self.lower, self.upper = self.answer.headline

    def blocks(self) -> list[Block]:
        summary = rule_summary(self.model.compile_hidden(), self.answer, self.seconds)
        return [heading(self.model.name, self.model.description), summary]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return rule_data(self.model.compile_hidden(), self.answer, self.model.parameters, self.seconds)


def answer_for(
    model: BaseModel, policy: Any, max_states: int | None = None, seconds: float | None = None, **options: Any
) -> HiddenAnswer | Answer:
    """That of a policy, or with None of the optimum. One that this model gave is not computed again."""
    if policy is None:
        policy = HiddenSolution.of(model, Settings(**options), seconds, max_states)
    elif not (isinstance(policy, HiddenSolution | RuleValue) and policy.model is model):
        policy = evaluate(model, policy, max_states=max_states, seconds=seconds, **options)
    return policy.answer


def evaluate(
    model: BaseModel, policy: Any, *, max_states: int | None = None, seconds: float | None = None, **options: Any
) -> HiddenSolution | RuleValue:
    began, settings = time.perf_counter(), Settings(**options)
    if callable(policy) or is_named(model, policy):
        answer = _rule_answer(model, policy, settings, seconds, max_states)
        value = RuleValue(model, answer, time.perf_counter() - began)
        require_certified(answer, partial=value)
        return value
    name, nodes = _plan_of(model, policy)
    hidden = model.compile_hidden(max_states=max_states, threads=settings.threads)
    followed = following(hidden, lambda views: Naming(hidden, views).plan(nodes), settings, seconds)
    return HiddenSolution(model, replace(followed, policy_name=name), time.perf_counter() - began)._certified()


def _rule_answer(
    model: BaseModel, rule: Any, settings: Settings, seconds: float | None, max_states: int | None
) -> Answer:
    if callable(rule):
        if model.program is None:
            raise UsageError("a function cannot be the policy of a .pomdp file", hint="write it as a plan, in JSON")
        rule = blindfolded(rule, model.program.hidden)
    solving.check_settings(settings)
    seen = model.compile_seen(max_states=max_states, threads=settings.threads)
    check_seconds(seconds, seen.objective)
    return best_within(seconds, partial(solving.following, seen, model.policy_maker(rule)(seen), settings))


def _plan_of(model: BaseModel, policy: Any) -> tuple[str, list[Node]]:
    from mdplang.formats.controllers import read_plan

    if isinstance(policy, HiddenSolution):
        return "a solution's", policy._whole_plan
    if not isinstance(policy, str | os.PathLike):
        hint = "give a name, the path of a plan, a function, or a solution of a model with hidden state"
        raise UsageError(f"a {type(policy).__name__} is not a policy for hidden state", hint=hint)
    if not os.path.exists(policy):
        raise no_such_policy(model, policy, "a saved plan")
    return os.fspath(policy), read_plan(policy)


def explain(
    model: HiddenModel, belief: Mapping[Any, float] | None, settings: Settings, seconds: float | None
) -> BeliefExplanation:
    """A state of the belief is a text such as `tiger=left`; with one hidden variable, also its bare value."""
    check_seconds(seconds, model.objective)
    if belief is None:
        return BeliefExplanation(first_belief(model), settings, seconds)
    if not (isinstance(belief, Mapping) and belief):
        raise UsageError("a belief maps states to their chances", hint='write it as {"x=0": 0.2, "x=1": 0.8}')
    given = [(_values(model, state), chance) for state, chance in belief.items()]
    return BeliefExplanation(given_belief(model, given), settings, seconds)


def _values(model: HiddenModel, state: Any) -> dict[str, Any]:
    if not (isinstance(state, str) and "=" in state):
        return {min(model.hidden): state}
    values: dict[str, Any] = {}
    for name, _, value in (map(str.strip, part.partition("=")) for part in parts_of(state)):
        items = map(str.strip, value.strip("[]").split(","))
        values |= {f"{name}[{place}]": item for place, item in enumerate(items)} if value[:1] == "[" else {name: value}
    return values
