"""The rows of a solution that a report looks at, and which variables matter in them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from mdplang.analysis.answer import Answer, Rows
from mdplang.arrays import show_value
from mdplang.arrays.states import named_values
from mdplang.output.text.spelling import Spelling, shortened

MOST_ROWS = 2_000_000  # of all times together; past this or MOST_STEPS, only the first time is looked at
MOST_STEPS = 5_000
SAMPLE = 2_000  # rows on which a guess is tried first, as most guesses fail
NO_ACTION = "-"
HEADINGS = {"up": 1, "north": 1, "down": -1, "south": -1}


class Selection:
    """Some rows of a solution, with helpers to describe them. A variable is given by its position in `variables`."""

    def __init__(self, answer: Answer, parts: list[Rows] | None = None, is_partial: bool = False) -> None:
        """`parts` are the rows to look at, in order of time, in place of the usual ones.
        If `is_partial`, they are only the first of those."""
        self.is_partial = is_partial
        self.answer, self.variables = answer, answer.variables
        self.spelling = Spelling(answer.compiled)
        self.has_all_times = answer.is_within(MOST_STEPS, MOST_ROWS)
        parts = parts or [answer.rows(answer.steps if self.has_all_times else range(1))]
        self.rows = parts[0] if len(parts) == 1 else Rows.joined(parts)
        compiled = answer.compiled
        going = ~compiled.ends(self.rows.states, self.rows.steps)
        self.deciding = self.rows if going.all() else self.rows.take(going)
        """The rows where the run has not ended. Rows with one action are left out too, if that leaves a grid."""
        self.varying = self._varying(self.deciding)
        """The variables that take several values in the deciding rows."""
        sample = self.deciding.take(slice(None, None, len(self.deciding.states) // SAMPLE + 1))
        if len(self.varying) > 2 and len(self._varying(self._choosing(sample))) <= 2:
            choosing = self._choosing(self.deciding)
            if len(varying := self._varying(choosing)) in (1, 2):
                self.deciding, self.varying = choosing, varying

    def _choosing(self, rows: Rows) -> Rows:
        return rows.take(self.answer.compiled.have_several(rows.states, rows.steps))

    def _varying(self, rows: Rows) -> list[int]:
        states = self.answer.compiled.states
        if not len(rows.states):
            return []
        keys = states.keys_of(rows.states)
        changing = (np.bitwise_or.reduce(keys) ^ np.bitwise_and.reduce(keys)).tolist()
        masks = [((1 << field.bits) - 1) << field.shift for field in states.fields]
        found = [position for position, field in enumerate(states.fields) if changing[field.word] & masks[position]]
        return found if rows.steps[0] == rows.steps[-1] else [*found, len(states.fields)]  # the time comes last

    @cached_property
    def fixed(self) -> dict[int, int]:
        """The code of each variable that does not vary, by its position."""
        first = self.deciding.take(slice(1))
        others = [position for position in range(len(self.variables)) if position not in self.varying]
        return {position: int(code) for position in others for code in self.answer.codes(first, position)}

    @property
    def where(self) -> str:
        """What the deciding rows have in common, as the end of a title."""
        fixed = [f"{self.variables[n].title}={self.word(n, code)}" for n, code in self.fixed.items()]
        return f", where {', '.join(fixed)}" if 0 < len(fixed) <= 6 and not self.is_partial else ""

    def is_time(self, position: int) -> bool:
        return self.answer.compiled.objective.horizon is not None and position == len(self.variables) - 1

    def levels(self, position: int, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The codes that a variable takes in some rows, in order, and each row's place among them."""
        codes = self.answer.codes(rows, position)
        low, high = int(codes.min()), int(codes.max())
        if high - low > 4 * len(codes):
            return np.unique(codes, return_inverse=True)
        present, offsets = np.zeros(high - low + 1, bool), codes - low
        present[offsets] = True
        return np.flatnonzero(present) + low, offsets if present.all() else np.cumsum(present)[offsets] - 1

    def actions_by(self, position: int) -> tuple[np.ndarray, np.ndarray] | None:
        """A variable's codes and the label number for each, if that variable alone settles the action."""
        stride = len(self.deciding.states) // SAMPLE
        for step in (stride, 1) if stride > 1 else (1,):
            rows = self.deciding.take(slice(None, None, step))
            codes, places = self.levels(position, rows)
            labels = np.empty(len(codes), rows.labels.dtype)
            labels[places] = rows.labels
            if not np.array_equal(labels[places], rows.labels):
                return None
        return codes, labels

    def rises_upward(self, position: int) -> bool:
        """Whether a variable grows toward the top of a map: it does unless actions such as `move(down)` raise it."""
        compiled, votes = self.answer.compiled, 0
        states, steps = self.deciding.states[:50], self.deciding.steps[:50]
        labels = (compiled.labels[number] for number in np.unique(compiled.offered(states, steps)[0]).tolist())
        if not any(str(arguments[0] if arguments else name) in HEADINGS for name, arguments in labels):
            return True
        near = compiled.around(states, steps)
        process, graph = near.process, near.process.graph
        for state in near.nodes.tolist():
            for row in process.choices_of(state)[:10]:
                name, arguments = compiled.labels[near.label[row]]
                heading, node = HEADINGS.get(str(arguments[0] if arguments else name), 0), state
                while heading:  # to the likeliest next state
                    entries = slice(graph.first_entry[row], graph.first_entry[row + 1])
                    node = int(graph.target[entries][np.argmax(graph.probability[entries])])
                    if node <= process.end:
                        break
                    row = graph.first_row[node]
                if node != process.end:
                    before, after = compiled.states.codes(position, near.states_of(np.array([state, node]))).tolist()
                    votes += heading * ((after > before) - (after < before))
        return votes >= 0

    def word(self, position: int, code: int) -> str:
        return show_value(shortened(self.variables[position], code))

    def span(self, position: int, codes: np.ndarray) -> str:
        """Neighbouring values: `3..7`, or `sunny, rainy`."""
        if len(codes) > 1 and self._is_ordered(position):
            return f"{self.word(position, codes[0])}..{self.word(position, codes[-1])}"
        if len(codes) > 6:
            return f"{self.word(position, codes[0])}, {self.word(position, codes[1])} and {len(codes) - 2:,} more"
        return ", ".join(self.word(position, code) for code in codes)

    def action(self, label: int) -> str:
        action = self.answer.named(int(label))
        return self.spelling.action(action) if action else NO_ACTION

    def describe(self, rows: Rows, row: int) -> str:
        one = rows.take(slice(row, row + 1))
        codes = [int(self.answer.codes(one, position)[0]) for position in range(len(self.variables))]
        return self.spelling.state(named_values(self.variables, codes))

    def _is_ordered(self, position: int) -> bool:
        return self.variables[position].values is None or position in self._sorted_lists

    @cached_property
    def _sorted_lists(self) -> set[int]:
        return {
            position
            for position, variable in enumerate(self.variables)
            if variable.values
            and type(variable.values[0]) in (int, float)
            and (numbers := np.asarray(variable.values, object)).ndim == 1
            and all(type(number) in (int, float) for number in numbers)
            and np.all(numbers[1:] > numbers[:-1])
        }
