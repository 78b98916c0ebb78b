"""The compiled model of the generated engine. It answers by running the program on the states that are asked about.

Reading `process`, `label`, `sizes` or `explored` stores the whole model, with the same numbers for states and labels.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mdplang.arrays import ENDED, NO_CHOICE, CompiledModel, Objective, Start, StateSpace, Variable
from mdplang.arrays.compiled import Steps, Vicinity
from mdplang.arrays.runs import bounds_of, places
from mdplang.arrays.states import key_words, lay_out, unpack
from mdplang.arrays.timeline import at_times
from mdplang.compiler.composition import Composed
from mdplang.compiler.everywhere import explore_everywhere
from mdplang.compiler.expansion import Expander
from mdplang.compiler.exploration import Exploration
from mdplang.compiler.labels import GOAL, Labels
from mdplang.compiler.packaging import package
from mdplang.compiler.questions import add_tracks, posed
from mdplang.compiler.vicinity import one_step
from mdplang.generated.labels import LabelTable
from mdplang.generated.listing import Found, Lister, Task
from mdplang.generated.operator import GeneratedOperator
from mdplang.generated.storing import numbers_in, reordered
from mdplang.ir.program import Program

NUMBERED = 1 << 30
"""A choice is usually counted within its state, which takes a walk over the guards. So a solver's result has this plus
the choice's number instead, as `choices.py` gives it. Methods here take both kinds, and `counted` converts."""


class GeneratedStates(StateSpace):
    def __init__(self, variables: Sequence[Variable], operator: GeneratedOperator) -> None:
        self.variables, self._operator = tuple(variables), operator
        self.fields = lay_out((variable.low, variable.high) for variable in variables)

    def __len__(self) -> int:
        return self._operator.states

    def __reduce__(self) -> tuple[Any, ...]:
        return StateSpace, (self.variables, self.keys)

    @cached_property
    def keys(self) -> np.ndarray:  # type: ignore[override]
        return self.keys_of(slice(None))

    def keys_of(self, states: Any) -> np.ndarray:
        is_one = not isinstance(states, slice) and np.ndim(states) == 0
        if np.size(states) > len(self):  # some come twice, as at several times
            return self.keys[states]
        keys = self._operator.keys(np.array([states]) if is_one else states).reshape(-1, key_words(self.fields))
        return keys[0] if is_one else keys

    def find_keys(self, keys: np.ndarray) -> np.ndarray:
        if not self.fields:
            return np.zeros(len(keys), np.int64)
        return self._operator.find([unpack(keys, field) for field in self.fields]).astype(np.int64, copy=False)


class GeneratedModel(CompiledModel):
    engine = "generated"
    program: Program
    operator: GeneratedOperator
    threads: int
    label_table: LabelTable
    lister: Lister
    lock: threading.RLock  # simulations ask from several threads, and the operator serves one at a time
    entries_per_state: float | None  # an estimate for the stored model, if exploring began
    again: Callable[[], CompiledModel]  # makes it anew, in another process

    def __new__(cls, **stored: Any) -> Any:
        """`dataclasses.replace` passes every field, and gets a stored model."""
        return CompiledModel(**stored)

    @classmethod
    def of(
        cls,
        program: Program,
        operator: GeneratedOperator,
        threads: int,
        again: Callable[[], CompiledModel],
        entries_per_state: float | None,
    ) -> GeneratedModel:
        states = GeneratedStates(program.variables, operator)
        table = LabelTable(program, states)
        return cls._with(
            {"entries_per_state": entries_per_state, "again": again},
            program=program,
            operator=operator,
            threads=threads,
            objective=program.objective,
            states=states,
            label_table=table,
            labels=table.labels,
            lister=Lister(program),
            lock=threading.RLock(),
            first_time=program.time.low if program.time else 0,
        )

    @classmethod
    def _with(cls, attributes: dict[str, Any], **changes: Any) -> GeneratedModel:
        model = object.__new__(cls)
        vars(model).update(attributes | changes)
        return model

    def describe_node(self, node: int) -> str:
        return self.stored.describe_node(node) if self.timed else self.states.describe(node)

    def asking(self, objective: Objective) -> GeneratedModel:
        return self._with(vars(self), objective=objective)

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code belongs to its process."""
        return _made_again, (self.again, self.objective)

    def __repr__(self) -> str:
        return f"<generated model: {len(self.states):,} states, {self.objective}>"

    # Which states exist when.

    @property
    def start(self) -> Start:
        return self.operator.start

    @property
    def timed(self) -> bool:
        return self.objective.horizon is not None and self.operator.reached.reach.exact is not None

    @property
    def node_count(self) -> int:
        return int(self._first_node[-1]) if self.timed else len(self.states)

    @cached_property
    def _first_node(self) -> np.ndarray:
        """Of each step, were the timed graph stored."""
        return bounds_of([self.operator.count_at(step) for step in range((self.objective.horizon or 0) + 1)])

    def listed(self, steps: range) -> tuple[np.ndarray, np.ndarray]:
        if self.objective.horizon is None:
            return np.arange(len(self.states)), np.broadcast_to(0, len(self.states))
        parts = [np.asarray(self.operator.states_at(step), np.int64) for step in steps]
        if len(parts) == 1:
            return parts[0], np.broadcast_to(steps.start, len(parts[0]))
        return np.concatenate(parts), np.repeat(np.arange(steps.start, steps.stop), list(map(len, parts)))

    def count(self, steps: range) -> int:
        return len(self.states) if self.objective.horizon is None else sum(map(self.operator.count_at, steps))

    def positions(self, states: np.ndarray, step: int) -> np.ndarray:
        with self.lock:
            return states if self.objective.horizon is None else self.operator.positions(states, step)

    def exist(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        if self.objective.horizon is None:
            return states < len(self.states)
        return _by_step(self.operator.exist, states, steps, bool)

    def nodes(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        if not self.timed:
            return states
        return self._first_node[steps] + _by_step(self.positions, states, steps, np.int64)

    def located(self, nodes: np.ndarray, steps: Steps = 0) -> tuple[np.ndarray, np.ndarray]:
        if not self.timed:
            return nodes, np.full(np.shape(nodes), steps)
        steps = self._first_node.searchsorted(nodes, "right") - 1
        positions = nodes - self._first_node[steps]
        return _by_step(lambda at, step: self.operator.states_at(step)[at], positions, steps, np.int64), steps

    # The choices of some states.

    def _find(self, task: Task, states: np.ndarray, steps: Steps, wanted: np.ndarray | int = NO_CHOICE) -> Found:
        return self.lister.find(task, self.states.keys_of(states), steps, wanted)

    def ends(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        ended = (
            self._find("ending", states, steps).choices == 0 if self.program.endings else np.zeros(len(states), bool)
        )
        return ended | (steps == self.objective.horizon)

    def at_goal(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray | None:
        if not any(ending.goal for ending in self.program.endings):
            return None
        return self._find("ending", states, steps).label_keys[:, 0] == GOAL

    def choice_counts(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        return self._find("position", states, steps).passed

    def have_several(self, states: np.ndarray, steps: Steps = 0) -> np.ndarray:
        return self._find("position", states, steps, 1).choices != NO_CHOICE

    def _have_one_choice(self) -> np.ndarray:
        horizon, has_one = self.objective.horizon, np.ones(self.node_count, bool)
        steps = range(1 if horizon is None else horizon)
        for states, times in self._deciding(steps if self.timed else steps[-1:]):
            has_one[self.nodes(states, times)] = ~self.have_several(states, times)
        return has_one

    def offered(self, states: np.ndarray, steps: Steps = 0) -> tuple[np.ndarray, np.ndarray]:
        found = self.lister.listed(self.states.keys_of(states), steps)
        return self.label_table.numbers(found.label_keys), found.passed.astype(np.int64)

    def labels_of(self, states: np.ndarray, choices: np.ndarray, steps: Steps = 0) -> np.ndarray:
        table, is_numbered = self.label_table, choices.max(initial=0) >= NUMBERED
        if is_numbered and table.of_choice is not None:
            return table.of_choice.take(choices - NUMBERED, mode="clip")  # NO_CHOICE is clipped to the ending
        task: Task = "choice" if is_numbered else "position"
        labels, made = np.full(len(states), ENDED, np.uint32), np.flatnonzero(choices >= 0)
        found = self._find(task, states[made], np.broadcast_to(steps, len(states))[made], choices[made] % NUMBERED)
        labels[made] = table.numbers(found.label_keys)
        return labels

    def counted(self, states: np.ndarray, choices: np.ndarray, steps: Steps = 0) -> np.ndarray:
        if choices.max(initial=0) < NUMBERED:
            return choices
        positions = self._find("choice", states, steps, np.maximum(choices - NUMBERED, NO_CHOICE)).passed
        return np.where(choices < 0, np.int32(NO_CHOICE), positions)

    def numbered(self, states: np.ndarray, choices: np.ndarray, steps: Steps = 0) -> np.ndarray:
        """The choices as the operator knows them."""
        if choices.max(initial=0) >= NUMBERED:
            return np.maximum(choices - NUMBERED, NO_CHOICE)
        return self._find("position", states, steps, choices).choices

    def or_first(self, states: np.ndarray, numbers: np.ndarray, step: int = 0) -> np.ndarray:
        """Choices as the operator knows them, with a state's first in place of `NO_CHOICE`."""
        numbers, missing = numbers.copy(), numbers < 0
        if missing.any():
            numbers[missing] = self._find("position", states[missing], step, 0).choices
        return numbers

    def choices_labelled(self, states: np.ndarray, labels: np.ndarray, steps: Steps, alike: np.ndarray) -> np.ndarray:
        table, choices = self.label_table, np.full(len(states), NO_CHOICE, np.int32)
        if table.of_choice is not None and len(np.unique(alike[table.of_choice])) == len(table.of_choice):
            choice_of = np.full(len(alike) + 1, NO_CHOICE, np.int32)  # the last is for labels that are unknown
            choice_of[alike[table.of_choice]] = np.arange(len(table.of_choice))
            found = self._find("choice", states, steps, choice_of[np.maximum(labels, -1)])
            return np.where(found.choices == NO_CHOICE, choices, found.passed)
        for part, found in self.lister.in_parts(self.states.keys_of(states), steps):
            owner = np.repeat(np.arange(len(found.passed)), found.passed)
            rows = np.flatnonzero(alike[table.numbers(found.label_keys)] == labels[part][owner])[::-1]  # the first wins
            choices[part][owner[rows]] = places(found.passed)[rows]
        return choices

    # Arrays, for a part of the model or for all of it.

    @cached_property
    def _expander(self) -> Expander:
        return Expander(Composed(self.program))

    def around(self, states: np.ndarray, steps: Steps = 0) -> Vicinity:
        expander, each = self._expander, np.broadcast_to(steps, len(states))
        keys = at_times(self, states, each).keys if expander.model.timed else self.states.keys_of(states)
        distinct, nodes = np.unique(keys, axis=0, return_inverse=True)
        process, keys, label_keys, _ = one_step(expander, distinct, self.threads)
        numbers = numbers_in(self.states, expander.model.variables, keys)
        return Vicinity(process, nodes.ravel(), self.label_table.numbers(label_keys), numbers)

    @cached_property
    def stored(self) -> CompiledModel:
        """It has the tracks too, as whoever needs arrays may measure on them."""
        composed = Composed(self.program, timed=self.timed)
        if self.program.all_states:
            explored = explore_everywhere(composed, None, self.threads)
        else:
            exploration = Exploration(Expander(composed), None, self.threads)
            exploration.run()
            explored = package(exploration)
        assert isinstance(explored.labels, Labels)
        label = self.label_table.numbers(explored.labels.keys)[explored.label]
        states = numbers_in(self.states, composed.variables, explored.states.keys)
        steps = explored.states.codes(-1) - self.first_time if self.timed else 0
        explored = reordered(replace(explored, labels=self.labels, label=label), self.nodes(states, steps), self.start)
        add_tracks(self.program, explored, self.threads)
        compiled = posed(self.program, explored, explored.stopped)
        copy_of = self.located(np.arange(self.node_count))[0] if self.timed else None
        space = StateSpace(self.states.variables, self.states.keys)
        return replace(compiled, process=replace(compiled.process, copy_of=copy_of), states=space)

    process = property(lambda self: self.stored.process)
    label = property(lambda self: self.stored.label)
    sizes = property(lambda self: self.stored.sizes)
    explored = property(lambda self: self.stored.explored)


def _made_again(again: Callable[[], CompiledModel], objective: Objective) -> CompiledModel:
    return again().asking(objective)


def _by_step(ask: Callable[[np.ndarray, int], np.ndarray], items: np.ndarray, steps: Steps, kind: type) -> np.ndarray:
    """Asks about the items of one step at a time."""
    if np.ndim(steps) == 0:
        return ask(items, int(steps))
    answers: np.ndarray = np.empty(len(items), kind)
    order = np.argsort(steps, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(np.take(steps, order))) + 1) if len(order) else ():
        answers[group] = ask(items[group], int(np.take(steps, group[0])))
    return answers
