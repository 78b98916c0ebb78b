"""Solves a generated model, and evaluates its policies. What sweeps cannot certify goes to the stored engine."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from mdplang import solvers
from mdplang.arrays import NO_CHOICE, CompiledModel, Criterion, Objective, Policy
from mdplang.generated.following import Following, Given
from mdplang.generated.model import NUMBERED, GeneratedModel
from mdplang.generated.narrowing import Narrowed
from mdplang.generated.operator import GeneratedOperator
from mdplang.solvers.budget import Budget, is_out_of_time
from mdplang.solvers.lazy import column
from mdplang.solvers.policies import with_policy
from mdplang.solvers.proofs.bias import bias
from mdplang.solvers.result import Bias, Result, Settings, Stages
from mdplang.solvers.search.strategy import StoredSearch
from mdplang.solvers.unstored import Uncertified, solve_unstored
from mdplang.support.diagnostics import LimitError, UsageError
from mdplang.support.native import available_memory, default_threads

PATIENCE = 3_000  # sweeps; a model that needs more, and can be stored, is better solved by its equations
STORED_BYTES = 60  # for each entry, with what the solvers need
BIAS_UNASKED = 50_000  # states; in a larger model, reports leave the bias out
USE_STORED = "use --engine stored, which analyses the graph"


def solve(model: CompiledModel, settings: Settings) -> Result:
    assert isinstance(model, GeneratedModel)

    def stored() -> Result:
        return solvers.solve(model.process, model.objective, settings)

    if needs_arrays(model, settings):
        return stored()
    patience = patience_with(model, settings)
    try:
        result = _swept(model, model.operator, model.objective, settings, patience)
    except Uncertified as failure:
        require_leave_to_store(settings, str(failure))
        return stored()
    is_infinite = not np.isfinite(result.values[model.start.states]).all()  # only a graph tells why
    return stored() if patience < math.inf and (is_infinite or _gave_up(result, settings)) else result


def needs_arrays(model: GeneratedModel, settings: Settings) -> bool:
    """Whether the method does. That is an error if the generated engine was asked for."""
    is_needed = settings.method == "gauss-seidel" and model.objective.horizon is None
    if is_needed and settings.engine == "generated":
        raise UsageError("gauss-seidel needs a model whose transitions are stored", hint="use --engine stored")
    return is_needed


def patience_with(model: GeneratedModel, settings: Settings) -> float:
    """How many sweeps a solve may take before the model is stored instead."""
    return PATIENCE if settings.engine != "generated" and _fits(model) else math.inf


def require_leave_to_store(settings: Settings, reason: str) -> None:
    if settings.engine == "generated":
        raise LimitError(f"the generated engine proves no bounds here: {reason}", hint=USE_STORED) from None


def evaluate(model: CompiledModel, policy: Policy, settings: Settings) -> Result:
    assert isinstance(model, GeneratedModel)

    def stored() -> Result:
        return solvers.evaluate(model.process, model.objective, policy, settings)

    def given(step: int | None) -> np.ndarray:
        states = model.states_at(step or 0)
        return model.numbered(states, policy.at(step or 0)[model.nodes(states, step or 0)], step or 0)

    if len(policy.lotteries.cells) > policy.choice.size:  # it makes so many choices that little would be saved
        return stored()
    if policy.is_random:
        return narrowly(model, None, model.objective, policy, settings)
    if policy.is_stationary and not model.timed and model.objective.horizon:
        given = _once_for_all(model, given(model.objective.horizon - 1))  # type: ignore[assignment]
    try:
        return replace(_followed(model, None, model.objective, given, settings), policy=policy)
    except Uncertified:
        return stored()


def narrowly(
    model: CompiledModel, track: str | None, objective: Objective, policy: Policy, settings: Settings
) -> Result:
    """A policy's value, or a track's under it, on the graph of its own choices."""
    assert isinstance(model, GeneratedModel)
    narrow = Narrowed(model, [policy], [] if track is None else [track])
    process = narrow.process if track is None else narrow.earning(0)
    result = solvers.evaluate(process, objective, narrow.inward(policy), settings)
    return replace(with_policy(result, process, objective, policy), engine="generated")


def measure(
    model: CompiledModel, name: str, objective: Objective, stages: Callable[[range], Stages], settings: Settings
) -> Result:
    """A track's value under the policy that made the stages. It is `Uncertified` if that needs the stored model."""
    assert isinstance(model, GeneratedModel)

    def given(step: int | None) -> np.ndarray:
        step = step or 0
        return model.numbered(model.states_at(step), np.asarray(stages(range(step, step + 1)).choice), step)

    return _followed(model, name, objective, given, settings)


def shares(model: CompiledModel, policy: Policy, threads: int | None) -> solvers.Shares | None:
    assert isinstance(model, GeneratedModel)
    narrow = Narrowed(model, [policy])
    return solvers.long_run_shares(narrow.process, narrow.inward(policy), threads)


def _once_for_all(model: GeneratedModel, last: np.ndarray) -> Given:
    """From the choices at the last decision, where every state exists that ever has one."""
    choices = np.full(len(model.states), NO_CHOICE, np.int32)
    choices[model.states_at((model.objective.horizon or 0) - 1)] = last
    return lambda step: choices[model.states_at(step or 0)]


def _followed(
    model: GeneratedModel, track: str | None, objective: Objective, given: Given, settings: Settings
) -> Result:
    """By sweeps if they will do, and otherwise on the policy's chain. A horizon has none, and is `Uncertified`."""
    choices = None if objective.horizon is not None else given(None)
    is_swept = (objective.criterion is Criterion.AVERAGE) == (model.objective.criterion is Criterion.AVERAGE)
    if choices is None or (is_swept and choices.min() >= 0 and settings.method != "gauss-seidel"):
        operator = model.operator if track is None else model.operator.earning({track: 1.0})
        following = Following(operator, given if choices is None else lambda _: choices, objective.horizon)
        try:
            result = _swept(model, following, objective, settings, PATIENCE)
            if not _gave_up(result, settings):
                return result
        except Uncertified:
            pass
    if choices is None:
        raise Uncertified("the policy has no value that sweeps can prove")
    result = narrowly(model, track, objective, Policy.deterministic(_marked(choices)), settings)
    return replace(result, policy=None)


def _swept(
    model: GeneratedModel,
    operator: GeneratedOperator | Following,
    objective: Objective,
    settings: Settings,
    patience: float,
) -> Result:
    result = solve_unstored(operator, model.start, objective, settings, patience)
    own_stages, own_choice = result.stages, result.choice
    result.choice = column(len(own_choice), lambda states: _marked(own_choice[states]))
    if objective.horizon == 0:
        result.choice = np.full(len(own_choice), NO_CHOICE, np.int32)

    def stages(times: range, keep: bool = True) -> Stages:
        assert own_stages is not None
        with model.lock:
            values, choice = own_stages(times, keep)
        choice = _marked(choice)
        if times[-1] == objective.horizon:
            choice[len(choice) - model.count(times[-1:]) :] = NO_CHOICE
        return Stages(values, choice)

    result.stages = stages if own_stages else None
    if objective.criterion is Criterion.AVERAGE:
        result.find_bias = partial(_bias, model, result.choice, result.values, settings.threads)
        result.bias_is_costly = len(model.states) > BIAS_UNASKED
    return result


def _bias(model: GeneratedModel, choice: np.ndarray, gain: np.ndarray, threads: int | None) -> Bias:
    chain = Narrowed(model, [Policy.deterministic(np.asarray(choice))]).process
    search = StoredSearch(Budget(threads or default_threads()))
    return bias(chain, np.zeros(len(gain), np.int32), gain, model.objective.sign, search)


def _marked(choices: np.ndarray) -> np.ndarray:
    return np.where(choices < 0, np.int32(NO_CHOICE), choices + np.int32(NUMBERED)).astype(np.int32, copy=False)


def _gave_up(result: Result, settings: Settings) -> bool:
    return result.shortfall is not None and result.iterations != settings.max_iterations and not is_out_of_time()


def _fits(model: GeneratedModel) -> bool:
    return STORED_BYTES * (model.entries_per_state or 0) * model.node_count < available_memory() / 2
