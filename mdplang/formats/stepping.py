"""Takes one step of a model by chance, and gives the reward that was drawn."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from mdplang.arrays import CompiledModel
from mdplang.arrays.sampling import draw_entries
from mdplang.arrays.timeline import by_node
from mdplang.compiler.sampling import GOES_ON, Simulator
from mdplang.formats.exporting import refuse_durations, with_time
from mdplang.ir.program import Program


class Steppable(Protocol):
    """A `Model`, which can be pickled though its program cannot."""

    @property
    def program(self) -> Program | None: ...

    def compile(self) -> CompiledModel: ...


class Stepper:
    """Draws steps between the states of `compiled`: the model with the time in its states, if it has a horizon.

    A program's arrays hold only expected rewards, so a program is simulated to get the reward that was drawn.
    """

    def __init__(self, model: Steppable) -> None:
        compiled, program = model.compile(), model.program
        self._model = model
        self._original = compiled
        self._program = program
        self._simulator = None if program is None else Simulator(program)
        refuse_durations(compiled)
        self.compiled = by_node(compiled) if compiled.process.final is None else with_time(compiled)
        self._states, self._steps = compiled.listed(range((compiled.objective.horizon or 0) + 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return Stepper, (self._model,)

    def __deepcopy__(self, memo: Any) -> Stepper:
        return self  # it never changes

    def step(self, state: int, choice: int, random: np.random.Generator) -> tuple[int, float]:
        """The next state or the end node, and the signed reward, of a choice counted within its state."""
        process = self.compiled.process
        if self._program is None or self._simulator is None:
            choices = np.array([process.choices_of(state)[choice]])
            entries = draw_entries(process, choices, random)
            return int(process.graph.target[entries[0]]), float(self.compiled.drawn_reward(choices, entries)[0])
        original, step = self._original, int(self._steps[state])
        key, time = original.states.keys[[self._states[state]]], original.first_time + step
        if self._program.uniform_choice and not self.compiled.ended[state]:
            choice = int(random.integers(self._simulator.choose(key, time)[1][0]))
        move = self._simulator.move(key, np.array([choice]), random, time)
        target = process.end
        if move.outcome[0] == GOES_ON:
            position = original.positions(original.states.find_keys(move.keys), step + 1)[0]
            target = process.nodes_at(step + 1).start + int(position)
        return target, float(move.amounts[0, 0])
