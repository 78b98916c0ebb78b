"""Gymnasium environments, in and out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import index
from typing import Any

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Start, StateSpace
from mdplang.formats.assembly import UNNAMED, Listing, assemble
from mdplang.formats.finals import final_among, with_final
from mdplang.formats.functions import END, Recorder
from mdplang.formats.layouts import STATE_FIRST, transposing
from mdplang.formats.matrices import numbered_labels, real_array, state_first
from mdplang.formats.questions import goal_states
from mdplang.formats.stepping import Steppable, Stepper
from mdplang.formats.wrappers import UNKNOWN_LIMIT, unwrap
from mdplang.ir.objectives import parse_objective, takes
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, Span
from mdplang.support.extras import import_extra

TABULAR = "tabular environments, such as FrozenLake, Taxi and CliffWalking, list their transitions in `P`"
STARTS = ("initial_state_distrib", "isd", "initial_state_distribution")  # Gymnasium's name, and older ones
REWARDS = ("R", "rewards", "r")  # beside an array `P`

Transition = tuple[float, int, float, bool]  # probability, next state, reward, terminated
Table = dict[int, dict[int, list[Transition]]]  # by state and available action


@dataclass(frozen=True)
class Snapshot:
    """A copy of what an environment says about itself."""

    transitions: Table | tuple[np.ndarray, np.ndarray]  # or the arrays `P` and `R`
    start: np.ndarray | None
    time_limit: int | None
    notes: list[str]


def snapshot_of(env: Any) -> Snapshot:
    """Of an environment, or of the one with this id."""
    env, time_limit, notes = unwrap(make(env) if isinstance(env, str) else env)
    P = getattr(env, "P", None)
    if not isinstance(P, Mapping | list | tuple | np.ndarray) or not len(P):
        raise ModelError(f"{type(env).__name__} has no table of transitions", hint=TABULAR)
    if getattr(env, "fickle_passenger", False):
        raise ModelError("the table of transitions leaves out the fickle passenger", hint="set fickle_passenger=False")
    shares = _attribute(env, STARTS)
    start = None if shares is None else real_array(shares, "the start distribution").flatten()
    return Snapshot(_arrays(P, _attribute(env, REWARDS)) if _is_array(P) else _table(P), start, time_limit, notes)


def from_gymnasium(snapshot: Snapshot, overrides: Overrides) -> CompiledModel:
    """With neither a discount nor a horizon, the time limit is the horizon, if the objective can have one."""
    final, overrides = final_among(overrides)
    asked, notes = parse_objective(overrides.objective or "maximize reward"), [*snapshot.notes]
    if (limit := snapshot.time_limit) not in (None, overrides.horizon):
        is_open = overrides.discount is None and overrides.horizon is None
        if is_open and takes(asked.objective.criterion, "horizon"):
            if limit == UNKNOWN_LIMIT:
                raise ModelError("the environment has a time limit, but does not say what it is", hint="give `horizon`")
            overrides = replace(overrides, horizon=limit)
            notes.append(f"the horizon is the environment's time limit of {limit} steps")
        else:
            steps = "a number of" if limit == UNKNOWN_LIMIT else limit
            notes.append(f"the environment ends a run after {steps} steps, but that time limit is not in this model")
    if isinstance(snapshot.transitions, dict):
        listing = _listing(snapshot.transitions, asked.goal)
    else:
        listing = state_first(*snapshot.transitions, "P")
        rewards, by_transition = listing.amounts[UNNAMED], listing.by_transition[UNNAMED]
        listing = replace(listing, amounts={"reward": rewards}, by_transition={"reward": by_transition})
        notes.append("an array `P` does not say where a run terminates, so in this model no run does")
    start = None if snapshot.start is None else Start(np.arange(len(snapshot.start)), snapshot.start)
    return with_final(assemble(replace(listing, start=start, notes=notes), overrides), final)


def _attribute(env: Any, names: tuple[str, ...]) -> Any:
    return next((value for name in names if (value := getattr(env, name, None)) is not None), None)


def _is_array(P: Any) -> bool:
    """Whether `P[state][action]` holds numbers, and not transitions."""
    try:
        return not isinstance(P, Mapping) and np.isscalar(P[0][0][0])
    except (LookupError, TypeError):
        return isinstance(P, np.ndarray) and P.dtype != object


def _arrays(P: Any, R: Any) -> tuple[np.ndarray, np.ndarray]:
    P, hint = real_array(P, "P").copy(), "`Model.from_arrays` takes the arrays themselves"
    if P.ndim != 3 or P.shape[0] != P.shape[2]:
        message = f"an environment's array P must be S x A x S, but has the shape {P.shape}"
        raise ModelError(message, hint=transposing(P, "P", STATE_FIRST) or hint)
    if R is None or (R := real_array(R, "R").copy()).shape not in (P.shape[:1], P.shape[:2], P.shape):
        message = f"with an array P of the shape {P.shape}, the environment needs an `R` of S, S x A or S x A x S"
        raise ModelError(message, hint=hint)
    return P, np.broadcast_to(R[:, None], P.shape[:2]) if R.ndim == 1 else R


def _table(P: Any) -> Table:
    """An action with no transitions is left out."""

    def numbered(items: Any) -> list[tuple[int, Any]]:
        pairs = items.items() if isinstance(items, Mapping) else enumerate(() if items is None else items)
        return [(_number(key), item) for key, item in pairs]

    table: Table = {}
    place = "P"
    try:
        for state, actions in numbered(P):
            table[state], place = {}, f"P[{state}]"
            for action, outcomes in numbered(actions):
                place = f"P[{state}][{action}]"
                if outcomes is not None and len(outcomes):
                    table[state][action] = [(float(p), _number(t), float(r), bool(end)) for p, t, r, end in outcomes]
    except (TypeError, ValueError, OverflowError) as problem:
        hint = "`P[state][action]` must list (probability, next state, reward, terminated), all numbered from 0"
        raise ModelError(f"cannot read the transitions in {place}: {problem}", hint=hint) from None
    return table


def _number(value: Any) -> int:
    """Of a state or an action. In an array of transitions it is a float."""
    number = int(value) if isinstance(value, float | np.floating) and value == int(value) else index(value)
    if not 0 <= number < 1 << 24:
        raise ValueError(f"no state or action has the number {number}")
    return number


def _listing(table: Table, named_goal: Span | None) -> Listing:
    """A state may lack actions if every transition into it terminates."""
    every = [one for actions in table.values() for outcomes in actions.values() for one in outcomes if one[0]]
    count = 1 + max([*table, *(target for _, target, _, _ in every)], default=0)
    lived_in = {target for _, target, _, terminated in every if not terminated}
    states, recorder = StateSpace.numbered(count), Recorder()
    goal = np.zeros(count, bool) if named_goal is None else goal_states(named_goal, states, {})
    for state in range(count):
        for action, outcomes in sorted(table.get(state, {}).items()):
            for probability, target, reward, terminated in outcomes:
                ends = not probability or (terminated and not goal[target])
                recorder.outcome(probability, END if ends else target, reward)
            recorder.close(state, action + 1)
        if not table.get(state) and state not in lived_in:
            recorder.outcome(1.0, END, 0.0)
            recorder.close(state, ENDED)
    listing = recorder.listing(states, numbered_labels(max(recorder.label, default=0)), "reward", None)
    return replace(listing, how_to_end="if the run ends there, mark the transitions into it as terminated")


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


def to_gymnasium(model: Steppable, miss_cost: float | None = None) -> Any:
    import_extra("gymnasium", "gymnasium", "a Gymnasium environment")
    from mdplang.formats.simulator import ModelEnv

    return ModelEnv(Stepper(model), miss_cost)
