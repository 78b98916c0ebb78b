"""Gymnasium environments, in and out."""

from __future__ import annotations

from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel, Start, StateSpace
from mdplang.diagnostics import ModelError
from mdplang.extras import import_extra
from mdplang.formats.assembly import assemble
from mdplang.formats.functions import END, Recorder
from mdplang.formats.matrices import numbered_labels
from mdplang.formats.questions import goal_states, parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Program

TABULAR = "tabular environments, such as FrozenLake, Taxi and CliffWalking, list their transitions in `P`"


def from_gymnasium(env: Any, overrides: Overrides) -> CompiledModel:
    """From the table `P` of an environment, or of the one with this id. Wrappers, a time limit too, are left out."""
    env = make(env) if isinstance(env, str) else env
    env = getattr(env, "unwrapped", env)
    table = getattr(env, "P", None)
    if not table:
        raise ModelError(f"{type(env).__name__} has no table of transitions", hint=TABULAR)
    if getattr(env, "fickle_passenger", False):
        raise ModelError("the table of transitions leaves out the fickle passenger", hint="set fickle_passenger=False")
    states, recorder = StateSpace.numbered(len(table)), Recorder()
    named = parse_objective(overrides.objective or "maximize reward")[0].goal
    goal = np.zeros(len(table), bool) if named is None else goal_states(named, states, {})
    for state in range(len(table)):
        try:
            for action in range(len(table[state])):
                for probability, target, reward, terminated in table[state][action]:
                    if not 0 <= target < len(table):
                        raise ValueError(f"there is no state {target}")
                    recorder.outcome(probability, END if terminated and not goal[target] else target, reward)
                recorder.close(state, action + 1)
        except (LookupError, TypeError, ValueError) as problem:
            hint = "`P[state][action]` must list (probability, next state, reward, terminated), all numbered from 0"
            raise ModelError(f"cannot read the transitions of state {state}: {problem!r}", hint=hint) from None
    shares = getattr(env, "initial_state_distrib", None)
    start = None if shares is None else Start(np.arange(len(table)), np.asarray(shares, float).reshape(-1))
    labels = numbered_labels(max(recorder.label, default=0))
    return assemble(recorder.listing(states, labels, "reward", start), overrides)


def make(name: str, **options: Any) -> Any:
    """A registered environment. `Taxi` is the latest version of it."""
    gymnasium = import_extra("gymnasium", "gymnasium", "a Gymnasium environment")
    versions = [spec for spec in gymnasium.registry.values() if (spec.namespace, spec.name) == (None, name)]
    if ":" in name:  # Gymnasium would import the module that this names
        raise ModelError(f"`{name}` is not the id of an environment", hint="import its module yourself")
    try:
        return gymnasium.make(max(versions, key=lambda spec: spec.version or 0).id if versions else name, **options)
    except (gymnasium.error.Error, ImportError, LookupError, TypeError) as problem:
        raise ModelError(f"cannot make the environment `{name}`: {problem}", hint=TABULAR) from None


def to_gymnasium(compiled: CompiledModel, program: Program | None) -> Any:
    import_extra("gymnasium", "gymnasium", "a Gymnasium environment")
    from mdplang.formats.simulator import ModelEnv
    from mdplang.formats.stepping import Stepper

    return ModelEnv(Stepper(compiled, program))
