"""Takes one step of a model by chance, and gives the reward that was drawn."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from mdplang.arrays import CompiledModel
from mdplang.arrays.runs import bounds_of
from mdplang.arrays.sampling import draw_entries
from mdplang.compiler.sampling import GOES_ON, Simulator
from mdplang.formats.exporting import with_time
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
        process, horizon = compiled.process, compiled.objective.horizon
        self._model = model
        self._original = compiled
        self._program = program
        self._simulator = None if program is None else Simulator(program, timed=process.timed)
        self.compiled = compiled
        self._first_state = None  # the first state at each time, if the time has to be added to the states
        if horizon is not None and not process.timed:
            self.compiled = with_time(compiled)
            self._first_state = bounds_of([process.states_at(time) for time in range(horizon + 1)])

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
        steps, first, following = 0, 0, 0
        if self._first_state is not None:
            steps = int(np.searchsorted(self._first_state, state, "right")) - 1
            first, following = self._first_state[steps : steps + 2].tolist()
        key, time = self._original.states.keys[[state - first]], self._original.first_time + steps
        if self._program.uniform_choice and not self.compiled.ended[state]:
            choice = int(random.integers(self._simulator.choose(key, time)[1][0]))
        move = self._simulator.move(key, np.array([choice]), random, time)
        goes_on = move.outcome[0] == GOES_ON
        target = following + int(self._original.states.find_keys(move.keys)[0]) if goes_on else process.end
        return target, float(move.amounts[0, 0])
