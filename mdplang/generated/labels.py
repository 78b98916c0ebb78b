"""Numbers a model's action labels without visiting each choice of each state.

With its guards left out, a program offers every label that it ever does, and perhaps more. Those depend on few
variables, and usually on none. If no label comes twice even then, no state has the same action twice.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mdplang.arrays import ENDED, StateSpace
from mdplang.arrays.keys import KeyTable, numbered
from mdplang.arrays.states import key_bits, key_words
from mdplang.compiler.labels import GOAL, Labels
from mdplang.generated.choices import radices
from mdplang.generated.errors import Unsuitable
from mdplang.generated.listing import Found, Lister
from mdplang.ir.expressions import Expr, constant
from mdplang.ir.program import Action, Guard, Parameter, Program, now, scalars

MOST_LABELS = 1 << 24


class LabelTable:
    def __init__(self, program: Program, states: StateSpace) -> None:
        self._lister = lister = Lister(_unguarded(program))
        if lister.most_choices > MOST_LABELS:
            raise Unsuitable(f"the actions' parameters have over {MOST_LABELS:,} combinations")
        endings = np.zeros((GOAL + 1, lister.coding.words), np.int64)
        endings[GOAL, 0] = GOAL
        self.keys, self.may_repeat = endings, False
        """`may_repeat` is False if no state can have the same action twice."""
        self.of_choice: np.ndarray | None = None
        """The label number of each choice, if that depends on no state."""
        read = _symbols_read(lister.model.program)
        for found in self._offers(states, read) if program.actions else ():
            known = len(self.keys)
            self.keys, numbers = numbered(np.concatenate([self.keys, found.label_keys]), lister.coding.bits)
            if len(self.keys) > MOST_LABELS:
                raise Unsuitable(f"the model may have over {MOST_LABELS:,} distinct actions")
            self.may_repeat |= len(repeating(numbers[known:], found.passed)) > 0
            if not read:
                self.of_choice = np.append(ENDED, numbers[known:]).astype(np.uint32)
        self.labels = Labels(lister.coding, self.keys)
        self._table = KeyTable.of(self.keys, lister.coding.bits)

    def _offers(self, states: StateSpace, read: frozenset[Expr]) -> Iterator[Found]:
        """The choices in one state for each combination of the values that are read."""
        keys, time = np.zeros((1, key_words(states.fields)), np.int64), self._lister.model.program.time
        masks = np.zeros(keys.shape[1], np.uint64)
        for variable, field in zip(states.variables, states.fields, strict=True):
            masks[field.word] |= np.uint64(((1 << field.bits) - 1) << field.shift if now(variable) in read else 0)
        if masks.any():
            keys, _ = numbered(states.keys & masks.view(np.int64), key_bits(states.fields))
        for step in range(time.high - time.low if time and now(time) in read else 1):
            yield from (found for _, found in self._lister.in_parts(keys, step))

    def numbers(self, label_keys: np.ndarray) -> np.ndarray:
        """A goal's is ENDED."""
        numbers = self._table.find(label_keys).astype(np.uint32)
        numbers[numbers == GOAL] = ENDED
        return numbers


def repeating(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The positions of the states that have a label twice, from the labels of one state after another."""
    pairs = np.sort(np.repeat(np.arange(len(counts)), counts) * MOST_LABELS + labels)
    return pairs[1:][pairs[1:] == pairs[:-1]] // MOST_LABELS


def _unguarded(program: Program) -> Program:
    def freed(action: Action) -> Action:
        indices = {parameter.index for parameter in action.parameters}
        is_fixed = all(scalar.expr.symbols <= indices for scalar in scalars(action.arguments))
        parameters = tuple(
            Parameter(parameter.index, constant(radix) if is_fixed else parameter.count)
            for parameter, radix in zip(action.parameters, radices(action), strict=True)
        )
        return replace(action, guard=Guard(), parameters=parameters, fallback=False)

    return replace(program, actions=tuple(map(freed, program.actions)), endings=(), checks=())


def _symbols_read(unguarded: Program) -> frozenset[Expr]:
    """The variables, and the time, that the labels depend on."""
    read: set[Expr] = set()
    for action in unguarded.actions:
        parts = [*(scalar.expr for scalar in scalars(action.arguments)), *(each.count for each in action.parameters)]
        read |= {name for part in parts for name in part.symbols} - {each.index for each in action.parameters}
    return frozenset(read)
