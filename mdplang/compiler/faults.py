"""The cold path: from a fault code to a message with the state, the action, the draws and a shortest path.

Generated code only notes where its loops stood. Here the IR is evaluated at that point, to see which check failed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from mdplang.arrays import Label, show_value
from mdplang.arrays.states import describe, named_values, unpack
from mdplang.compiler import frame
from mdplang.compiler import search as s
from mdplang.compiler.composition import Composed
from mdplang.compiler.expansion import CHANCES, STATES, TO_CHANCE, Batch, Expander
from mdplang.ir.expressions import MOST_TURNS, Expr
from mdplang.ir.interpreter import evaluate
from mdplang.ir.program import Action, Check, Step, python_value, scalars
from mdplang.support.diagnostics import Error, LimitError, ModelError

SHOWN_STEPS = 8
SHOWN_GUARDS = 30


class Replay:
    """One state, and in it one way through an action: the place and the trail that a frame holds."""

    def __init__(self, model: Composed, key: np.ndarray | None, place: int, time: int | None = None) -> None:
        self.model, self.place = model, place
        self.codes = None if key is None else [int(unpack(key, field)) for field in model.fields]
        self.inputs: dict[Expr, Any] = {} if model.time is None or time is None else {model.time: time}
        self.inputs.update(zip(model.state, self.codes or (), strict=False))
        if key is None or place >= 0:
            self.action = model.start if key is None else model.program.actions[place]
            self.step = self.action.step if key is None else model.whole_step(self.action)
        elif place == frame.IN_STATE:
            self.action, self.step = Action("", Step()), Step(checks=model.program.checks)
        else:
            ending = (*model.endings, model.final)[frame.ending_code(place)]
            self.action, self.step = Action("", Step(), ending.span, ending.guard), model.ending_step(ending)

    def follow(self, trail: Iterable[int]) -> Check | None:
        """Gives the indices their values, up to the first check that fails."""
        positions = iter(trail)
        if failed := self._failed(self.action.guard.checks):
            return failed
        for parameter in self.action.parameters:
            self.inputs[parameter.index] = next(positions)
            if failed := self._failed(parameter.guard.checks):
                return failed
        for draw in self.step.draws:
            if failed := self._failed(self.step.checks):
                return failed
            self.inputs[draw.index] = next(positions)
        return self._failed(self.step.checks)

    def _knows(self, expr: Expr) -> bool:
        return expr.symbols <= self.inputs.keys()

    def _failed(self, checks: Sequence[Check]) -> Check | None:
        return next((c for c in checks if self._knows(c.fails) and evaluate(c.fails, self.inputs)), None)

    @property
    def state(self) -> str:
        values = named_values(self.model.variables, self.codes or ())
        if self.model.reads_time and self.model.time in self.inputs:
            values["time"] = self.inputs[self.model.time]
        return describe(values)

    @property
    def label(self) -> Label:
        try:
            return self.action.label(tuple(python_value(value, self.inputs) for value in self.action.arguments))
        except KeyError:  # the fault came before the parameters had values
            return Label(self.action.name)

    @property
    def draws(self) -> list[tuple[str, Any]]:
        made = []
        for drawn in self.step.drawn:
            try:
                made += [(drawn.name, python_value(drawn.value, self.inputs))] * evaluate(drawn.when, self.inputs)
            except KeyError:  # it comes after the fault
                continue
        return made

    @property
    def guards(self) -> list[str]:
        """Why each action is not available, in a state that has none."""
        lines = []
        conditions = [action.condition for action in self.model.program.actions if action.condition]
        for condition in conditions[:SHOWN_GUARDS]:
            known = [(name, x) for name, x in condition.values if all(self._knows(part.expr) for part in scalars(x))]
            values = [f"{name}={show_value(python_value(value, self.inputs))}" for name, value in known]
            lines.append(condition.text + f"  (here {', '.join(values)})" * bool(values))
        if len(conditions) > SHOWN_GUARDS:
            lines.append(f"... {len(conditions) - SHOWN_GUARDS:,} more ...")
        return [f"{'' if at else 'guards:':8}{line}" for at, line in enumerate(lines)]

    def error(self, status: int, trail: Iterable[int], path: Sequence[str] = ()) -> Error:
        program = self.model.program
        if status == frame.NO_ACTION:
            span = program.actions[0].span if program.actions else None
            hint = "give it an action, or end the run there with `terminal when ...`"
            return ModelError(f"no action is available in the state {self.state}", span, hint, [*self.guards, *path])
        if status == frame.ENDLESS:
            what = "start states" if self.codes is None else f"values of the parameters in the state {self.state}"
            limits = f"{frame.MOST_CANDIDATES:,} to try, and {frame.MOST_STEP_OUTCOMES:,} to keep"
            message = f"there are too many {what}: the limits are {limits}"
            return LimitError(message, self.action.span, "narrow the ranges, or give the variables initial values")
        if status == frame.SPINNING:
            where = "at the start" if self.codes is None else f"in the state {self.state}"
            message = f"nested loops take over {MOST_TURNS:,} turns {where}, which is the limit"
            return LimitError(message, self.action.span, "shorten them", path)
        failed = self.follow(trail)
        notes = ["at the start"] if self.codes is None else [f"state:  {self.state}"]
        if self.place >= 0 and (label := str(self.label)):  # a table of commands has no name until a row is chosen
            notes.append(f"action: {label}")
        if draws := self.draws:
            notes.append("draws:  " + ", ".join(f"{name}={show_value(value)}" for name, value in draws))
        if failed is None:
            return ModelError("this step has a fault that depends on rounding", self.action.span, notes=[*notes, *path])
        later = {draw.index: 0 for draw in self.step.draws}  # a message may show a value from a branch not taken
        return failed.error(later | self.inputs, [*notes, *path])


def start_error(expander: Expander, batch: Batch, status: int) -> Error:
    return Replay(expander.model, None, frame.IN_STATE).error(status, batch.frame[frame.TRAIL :].tolist())


def search_error(history: History, status: int) -> Error:
    """The fault of the node at which the search stopped."""
    expander, search, choices, chances = history.expander, history.search, history.choices, history.chances
    function = int(search.tally[s.FUNCTION])
    if function == CHANCES:
        state, place, trail = history.way_to(int(chances.tally[s.NODES]))
    else:
        state = int(choices.tally[s.NODES])
        rows = int(search.tally[s.REPEATED]) if status == s.SAME_LABEL else None
        place, trail = history.rerun(function, state, rows=rows)
    replay = Replay(expander.model, search.states.keys[state], place)
    if status != s.SAME_LABEL:
        return replay.error(status, trail, history.path_to(state))
    replay.follow(trail[: len(replay.action.parameters)] + [0] * len(replay.step.draws))
    message = f"the action {replay.label} is available twice in the state {replay.state}"
    hint = "make the `when` conditions exclude each other, or give the actions different names"
    return ModelError(message, replay.action.span, hint, history.path_to(state))


class History:
    """How the search came to each node. Being breadth-first, it came by a shortest way."""

    def __init__(
        self, expander: Expander, search: s.Search, choices: s.Store, chances: s.Store, room: int, starts: int
    ) -> None:
        self.batch, self.starts = expander.batch(room), starts  # each node so far fits in this room
        self.expander, self.search, self.choices, self.chances = expander, search, choices, chances
        self.states = int(search.tally[s.STATES_FOUND])
        # For the states, the end and the chance nodes: the first choice that leads there.
        self.origin = np.full(self.states + 1 + search.tally[s.CHANCES_FOUND], np.iinfo(np.uint32).max, np.uint32)
        np.minimum.at(self.origin, *self._edges(choices))
        targets, rows = self._edges(chances)
        for _ in range(max((site.layer + 1 for site in expander.factoring.sites), default=0)):
            np.minimum.at(self.origin, targets, self.origin[self.states + 1 + rows])
        self.first_row = choices.first_row[: choices.tally[s.NODES] + 1]

    def _edges(self, store: s.Store) -> tuple[np.ndarray, np.ndarray]:
        _, rows, entries = store.tally.tolist()
        target = store.target[:entries]
        nodes = np.where(target >= s.END, target - np.uint32(s.END - self.states), target)
        return nodes, np.repeat(np.arange(rows, dtype=np.uint32), np.diff(store.first_entry[: rows + 1]))

    def _owner(self, rows: Any) -> Any:
        return np.searchsorted(self.first_row, rows, side="right") - 1

    def rerun(self, function: int, node: int, rows: int | None = None, entries: int | None = None) -> tuple[int, list]:
        """Expands one node again, with room for only so many rows or entries, to see where it stops."""
        room = len(self.batch.key)
        self.batch.frame[[frame.ROW_ROOM, frame.ENTRY_ROOM]] = [
            room if most is None else most for most in (rows, entries)
        ]
        table = self.search.chances if function == CHANCES else self.search.states
        self.expander.expand(function, table.keys[node : node + 1], self.batch)
        return int(self.batch.frame[frame.ACTION]), self.batch.frame[frame.TRAIL :].tolist()

    def way_to(self, chance: int) -> tuple[int, int, list[int]]:
        """The state, the action and the trail that lead to a chance node, and on to its fault."""
        origin, trail = self.origin[self.states + 1 + chance], self._own_trail(chance)
        targets, rows = self._edges(self.chances)
        while len(
            parents := rows[(targets == self.states + 1 + chance) & (self.origin[self.states + 1 + rows] == origin)]
        ):
            chance, trail = int(parents[0]), self._own_trail(int(parents[0]), chance) + trail
        state = int(self._owner(origin))
        place, own = self.rerun(STATES, state, entries=self._entry_of(STATES, state, chance))
        if place < 0:  # an ending, which makes all its draws in chance nodes
            return state, place, trail
        action, segment = self.expander.model.program.actions[place], self.expander.factoring.actions[place]
        return state, place, own[: len(action.parameters) + len(segment.draws)] + trail

    def _own_trail(self, chance: int, child: int | None = None) -> list[int]:
        site = self.expander.factoring.sites[unpack(self.search.chances.keys[chance], self.expander.site_field)]
        entries = None if child is None else self._entry_of(CHANCES, chance, child)
        return self.rerun(CHANCES, chance, entries=entries)[1][: len(site.segment.draws)]

    def _entry_of(self, function: int, node: int, child: int) -> int:
        """The first of a node's entries that leads to a chance node."""
        self.rerun(function, node)
        key, entries = self.search.chances.keys[child], self.batch.entries_end[self.batch.rows_end[0] - 1]
        same = (self.batch.key[:entries, : len(key)] == key).all(axis=1)
        return int(np.argmax(same & (self.batch.leads[:entries] == TO_CHANCE)))

    def path_to(self, state: int) -> list[str]:
        parent, way = self._owner(self.origin[: self.states]), [state]
        while way[-1] >= self.starts:
            way.append(int(parent[way[-1]]))
        way.reverse()

        def state_at(at: int) -> str:
            return Replay(self.expander.model, self.search.states.keys[way[at]], frame.IN_STATE).state

        def action_to(at: int) -> Label:
            return self.expander.labels.label(self.search.labels.keys[self.choices.label[self.origin[way[at]]]])

        return path_lines(len(way), state_at, action_to)


def path_lines(length: int, state_at: Callable[[int], str], action_to: Callable[[int], Label]) -> list[str]:
    """The notes that show a path of so many states. The middle of a long one is left out."""
    if length == 1:
        return ["path:   this is a start state"]

    def line(at: int) -> str:
        return f"        -> {action_to(at)} -> {state_at(at)}" if at else f"path:   {state_at(at)}"

    hidden = length - SHOWN_STEPS
    if hidden <= 1:
        return [line(at) for at in range(length)]
    start, end = range(SHOWN_STEPS // 2), range(length - SHOWN_STEPS // 2, length)
    return [*map(line, start), f"        ... {hidden:,} more steps ...", *map(line, end)]
