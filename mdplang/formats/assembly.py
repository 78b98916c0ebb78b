"""The one way in: every reader makes a `Listing`, and `assemble` checks it and gives it its objective."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Criterion, Graph, Label, Process, Start, StateSpace
from mdplang.arrays.flatten import flatten
from mdplang.arrays.runs import bounds_of, owners
from mdplang.formats.outcomes import transition_rewards
from mdplang.formats.questions import check_options, goal_states, start_at
from mdplang.formats.rounding import allowance, precision_of, rescaling_notes
from mdplang.formats.rows import Rows, gather
from mdplang.ir.objectives import Parsed, parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean
from mdplang.support.tables.cells import number_in

UNNAMED = ""
"""Names amounts that are rewards or costs, whichever the objective says."""


def _unplaced(state: int, label: int | None, message: str, hint: str | None) -> ModelError:
    return ModelError(message, hint=hint)


@dataclass(frozen=True)
class Listing:
    """A flat model as a reader found it, unchecked. Choices are in order of their states."""

    states: StateSpace
    labels: Sequence[Label]  # the first is `ENDED`
    first_choice: np.ndarray  # for each state and one past the last
    label: np.ndarray  # for each choice
    blocks: Sequence[Rows]
    amounts: Mapping[str, np.ndarray]  # for each choice, by name: "reward", "cost", `UNNAMED` or the file's own
    start: Start | None = None  # by default every state
    sets: Mapping[str, np.ndarray] = field(default_factory=dict)  # masks of states, for a goal to name
    error: Callable[[int, int | None, str, str | None], ModelError] = _unplaced  # places a state's action
    how_to_end: str = "give it an action that stays there and earns 0"  # the hint for a state with no action
    notes: Sequence[str] = ()  # for the user
    by_transition: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """Where an amount is a mean: by its name, the amounts of each block's entries."""

    @cached_property
    def state(self) -> np.ndarray:
        """For each choice."""
        return owners(self.first_choice)


def assemble(listing: Listing, overrides: Overrides) -> CompiledModel:
    """Without an objective in `overrides`, costs are minimized, and anything else is maximized."""
    usual = "minimize cost" if list(listing.amounts) == ["cost"] else "maximize reward"
    asked = parse_objective(overrides.objective or usual)
    objective = asked.objective
    check_options(overrides, objective.criterion)
    count = len(listing.states)
    goal = None if asked.goal is None else goal_states(asked.goal, listing.states, listing.sets)
    name, sign, notes = _chosen_amount(listing.amounts, asked)
    reward = np.zeros(len(listing.label)) if name is None else sign * np.asarray(listing.amounts[name], np.float64)
    by_transition = () if name is None else listing.by_transition.get(name, ())
    marks_absence = UNNAMED in listing.amounts or objective.reward_sign > 0  # otherwise -inf is a best value
    listing = _pruned(listing, reward, (reward == -np.inf) & marks_absence, goal)

    def blame(choice: int, message: str, hint: str | None) -> ModelError:
        state, label = int(listing.state[choice]), listing.label[choice]
        action = "" if label == ENDED else f" for the action `{listing.labels[label]}`"
        return listing.error(state, int(label), f"{message},{action} in {listing.states.describe(state)}", hint)

    if (idle := listing.first_choice[1:] == listing.first_choice[:-1]).any():
        state = int(np.argmax(idle))
        message = f"there is no action in {listing.states.describe(state)}"
        raise listing.error(state, None, message, listing.how_to_end)
    entries, rescaled = gather(listing.blocks, len(listing.label), count, blame)
    reward = listing.amounts["reward"]
    if not reward.max() < np.inf:
        choice = int(np.argmin(reward < np.inf))
        amount = -reward[choice] if objective.unit == "cost" else reward[choice]
        raise blame(choice, f"the {objective.unit} is {amount}", "only a reward of -inf, or a cost of inf, is allowed")
    reward *= objective.reward_sign
    reward += 0.0  # no -0
    if objective.criterion is Criterion.PROBABILITY and goal is not None:
        reward[goal[listing.state]] = objective.sign
    graph = Graph(np.append(listing.first_choice, listing.first_choice[-1:]).astype(np.uint32), *entries)
    start, rescaled_start = checked_start(listing.start or Start(np.arange(count)), count)
    process = Process(graph, count, reward, start, goal=goal)
    label = listing.label.astype(np.uint32, copy=False)
    notes = [*listing.notes, *notes, *rescaled, *rescaled_start]
    own = transition_rewards(process, listing.blocks, by_transition, sign * objective.reward_sign)
    compiled = CompiledModel(
        process, objective, listing.states, listing.labels, label, notes=notes, transition_reward=own
    )
    return overridden(compiled, replace(overrides, objective=None))


def _chosen_amount(amounts: Collection[str], asked: Parsed) -> tuple[str | None, float, list[str]]:
    """The amount that the objective adds up; the sign that makes it a reward, a cost being negative; and notes."""
    name = asked.name
    sign = -1.0 if asked.objective.unit == "cost" else 1.0
    notes: list[str] = []
    if name is not None and name not in amounts:
        if name not in ("reward", "cost") or len(amounts) != 1:
            known = ", ".join(f"`{one}`" for one in amounts if one)
            hint = f"name one of {known} in the objective" if known else "a table needs a column `reward` or `cost`"
            raise UsageError(f"the model has no `{name}` to add up", asked.amount, did_you_mean(name, amounts) or hint)
        (only,) = amounts
        if only in ("reward", "cost"):
            notes, sign = [f"the model gives a {only}, so the {name} is its negative"], -sign
        name = only
    return name, sign, notes


def _pruned(listing: Listing, reward: np.ndarray, dropped: np.ndarray, goal: np.ndarray | None) -> Listing:
    """The listing with `reward` as its one amount, without unavailable actions, and with the run ending at the goal.

    `dropped` marks the unavailable ones, as array formats do by a reward of -inf. A state with no other keeps them.
    """
    if dropped.any():
        dropped &= np.bincount(listing.state[~dropped], minlength=len(listing.states))[listing.state] > 0
    elif goal is None:
        return replace(listing, amounts={"reward": reward})
    ends = np.empty(0, np.int64) if goal is None else np.flatnonzero(goal)
    kept = np.flatnonzero(~dropped if goal is None else ~dropped & ~goal[listing.state])
    before = np.searchsorted(listing.state[kept], ends)
    renumbered = np.full(len(reward), -1, np.int32)
    renumbered[kept] = np.arange(len(kept)) + np.searchsorted(ends, listing.state[kept])
    blocks = [block._replace(choice=renumbered[block.choice]) for block in listing.blocks]
    choices = np.bincount(np.append(listing.state[kept], ends), minlength=len(listing.states))
    to_end = np.arange(len(ends) + 1), np.full(len(ends), len(listing.states)), np.ones(len(ends))
    return replace(
        listing,
        first_choice=bounds_of(choices),
        label=np.insert(listing.label[kept], before, ENDED),
        amounts={"reward": np.insert(reward[kept], before, 0.0)},
        blocks=[*blocks, Rows.sparse(*to_end, before + np.arange(len(ends)), can_end=True)],
    )


def checked_start(start: Start, count: int) -> tuple[Start, list[str]]:
    """The start with its rounding scaled away, and notes for the user."""
    states, shares = np.asarray(start.states), start.probability
    is_list = states.ndim == 1 and len(states) and states.dtype.kind in "iu"
    if not is_list or states.min() < 0 or states.max() >= count or np.bincount(states.astype(np.int64)).max() > 1:
        raise ModelError("the start must be one or more distinct states of the model")
    if shares is None:
        return Start(states.astype(np.uint32)), []
    shares = np.asarray(shares).astype(np.float64, casting="safe")
    error = abs(shares.sum() - 1)
    is_valid = shares.shape == states.shape and (shares >= 0).all()
    if not is_valid or error > allowance(shares, 0, len(shares), precision_of(start.probability)):
        raise ModelError(f"the start's probabilities must be 0 or more and sum to 1; they sum to {shares.sum():.12g}")
    states, shares = states[shares > 0].astype(np.uint32), shares[shares > 0] / shares.sum()
    return Start(states, shares if len(states) > 1 else None), rescaling_notes(error, "the start's probabilities")


def overridden(compiled: CompiledModel, overrides: Overrides) -> CompiledModel:
    """A finished model with another objective, discount, horizon or start."""
    if overrides.objective is not None:
        return _with_objective(compiled, overrides)
    process, objective, first_time = compiled.process, compiled.objective, compiled.first_time
    check_options(overrides, objective.criterion)
    if overrides.discount is not None:
        objective = replace(objective, discount=float(overrides.discount))
    if overrides.at or overrides.horizon not in (None, objective.horizon):
        if process.reached is not None:
            raise UsageError("this model holds only what is reached from its own start within its own horizon")
        if overrides.horizon is not None:
            objective, first_time = replace(objective, horizon=int(overrides.horizon)), 0
    if objective.horizon is not None and process.final is None and not process.timed:
        process = replace(process, final=compiled.on_ending(process.reward))
    at = dict(overrides.at or {})
    if objective.horizon is not None and "time" in at:
        time, last = number_in(str(at.pop("time"))), first_time + objective.horizon
        if not isinstance(time, int) or not 0 <= time <= last:
            raise UsageError(f"`time` must be a whole number from 0 to {last}")
        objective, first_time = replace(objective, horizon=last - time), time
    if at:
        process = replace(process, start=start_at(at, compiled.states, process.start))
    return replace(compiled, process=process, objective=objective, first_time=first_time)


def _with_objective(compiled: CompiledModel, overrides: Overrides) -> CompiledModel:
    process, old = compiled.process, compiled.objective
    new = parse_objective(overrides.objective or "").objective
    if (new.criterion, new.maximize, new.unit) == (old.criterion, old.maximize, old.unit) and new.goal == old.goal:
        return overridden(compiled, replace(overrides, objective=None))
    if old.goal is not None or process.goal is not None or old.horizon is not None:
        raise UsageError(f"this model was built for the objective `{old}`, and holds only what that needs")
    graph = flatten(process) if process.layers else process.graph
    amounts = {"reward": process.reward * old.reward_sign}
    blocks = [Rows.sparse(*graph[1:], can_end=True)]
    first_choice = graph.first_row[:-1]
    listing = Listing(compiled.states, compiled.labels, first_choice, compiled.label, blocks, amounts, process.start)
    if compiled.transition_reward is not None:
        listing = replace(listing, by_transition={"reward": [compiled.transition_reward * old.reward_sign]})
    if overrides.discount is None and new.criterion is Criterion.SUM:
        overrides = replace(overrides, discount=old.discount)
    return assemble(listing, overrides)
