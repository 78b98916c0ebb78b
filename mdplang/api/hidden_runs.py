"""`simulate` and `run_once`, for a model with hidden state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mdplang.analysis import simulation
from mdplang.analysis.beliefs.sampler import PlanSampler, sights_of, true_state
from mdplang.analysis.beliefs.tracking import Sight
from mdplang.analysis.samplers import ArraySampler, ProgramSampler, Sampler
from mdplang.api.hidden import HiddenSolution, RuleValue, evaluate, is_rule
from mdplang.api.simulation import Run, Simulation
from mdplang.output.text.beliefs import with_beliefs
from mdplang.output.text.blocks import Block, Table
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import UsageError


@dataclass(repr=False)
class HiddenRun(Run):
    """A run whose `steps` have the true states. `beliefs` has what the policy could know of each."""

    _sights: list[Sight] = field(default_factory=list)

    @property
    def beliefs(self) -> list[dict[str, float]]:
        return [sight.belief.chances() for sight in self._sights]

    def blocks(self) -> list[Block]:
        return [with_beliefs(each, self._sights) if isinstance(each, Table) else each for each in super().blocks()]

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict()
        for step, sight in zip(data["steps"], self._sights, strict=True):
            step |= {"seen": sight.name, "belief": sight.belief.chances()}
        return data


def simulate(
    model: BaseModel,
    policy: Any,
    runs: int,
    seed: int,
    steps: int | None,
    confidence: float,
    options: Mapping[str, Any],
) -> Simulation:
    simulation.check_options(runs, seed, steps, confidence)
    sampler, value = _sampler(model, policy, **options)
    made = simulation.simulate(model.name, sampler, int(runs), seed, steps, confidence, options.get("threads"))
    return Simulation(**vars(replace(made, exact=value)), _model=model, _followed=sampler)


def run_once(model: BaseModel, policy: Any, seed: int, steps: int | None, options: Mapping[str, Any]) -> HiddenRun:
    simulation.check_options(seed=seed, steps=steps)
    sampler, _ = _sampler(model, policy, **options)
    if isinstance(sampler, ArraySampler):
        raise UsageError("one run of a .pomdp file needs a plan, and not `random`", hint="ask for more --runs")
    run = simulation.run_once(model.name, sampler, seed, steps)
    sights = list(sights_of(model.compile_hidden(), run))
    run.steps = [step._replace(state=true_state(step.state)) for step in run.steps]
    run.last_state = run.last_state and true_state(run.last_state)
    return HiddenRun(**vars(run), _sights=sights)


def _sampler(
    model: BaseModel, policy: Any, max_states: int | None = None, seconds: float | None = None, **options: Any
) -> tuple[Sampler, float | None]:
    """With the value that the policy is proved to earn, if that was computed."""
    if model.program and isinstance(policy, str) and is_rule(model, policy):
        return ProgramSampler(model.program, policy), None
    if policy is None:
        policy = HiddenSolution.of(model, Settings(**options), seconds, max_states)
    elif not (isinstance(policy, HiddenSolution | RuleValue) and policy.model is model):
        policy = evaluate(model, policy, max_states=max_states, seconds=seconds, **options)
    if isinstance(policy, HiddenSolution):
        return PlanSampler(policy.answer), policy.value
    return ProgramSampler(model.program, policy.answer) if model.program else ArraySampler(policy.answer), policy.value
