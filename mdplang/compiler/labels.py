"""Action labels as keys: a *form* (a name and the shape of its arguments), then the arguments' codes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from mdplang.arrays import Label
from mdplang.arrays.states import Field, key_bits, key_words, lay_out, unpack
from mdplang.compiler.liveness import Encoding, encoding
from mdplang.ir.expressions import Expr, constant, convert, lookup, table
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Action, Scalar, Shown, scalars

BLOCK = 16  # labels that are decoded together
GOAL = 1
"""While exploring, goal states have this label in place of ENDED. The two are forms 0 and 1, with no arguments."""


class Form(NamedTuple):
    action: Action  # the first that has it
    fields: list[Field]
    encodings: list[Encoding]


class LabelKeys:
    def __init__(self, actions: Sequence[Action]) -> None:
        self._words: dict[Hashable, int] = {}
        alike: dict[tuple, list[int]] = {}
        for number, action in enumerate(actions):
            alike.setdefault((action.name, shape(action.arguments)), []).append(number)
        self.forms: list[Form] = []
        self.codes: dict[int, tuple[list[Expr], list[Field]]] = {}  # for each action's number
        for form, numbers in enumerate(alike.values(), GOAL + 1):
            arguments = [self.comparable(actions[number].arguments) for number in numbers]
            columns = [_common_encodings(column) for column in zip(*arguments, strict=True)]
            ranges = [(min(e.range[0] for e in column), max(e.range[1] for e in column)) for column in columns]
            fields = lay_out([(0, len(alike) + GOAL), *ranges])
            self.forms.append(Form(actions[numbers[0]], fields, [column[0] for column in columns]))
            for position, number in enumerate(numbers):
                self.codes[number] = [constant(form), *(column[position].code for column in columns)], fields
        self._spellings = list(self._words)
        self.words = max((key_words(form.fields) for form in self.forms), default=1)
        self.bits = max((key_bits(form.fields) for form in self.forms), default=1)

    def comparable(self, arguments: tuple[Shown, ...]) -> list[Expr]:
        """The arguments as numbers that are equal when the values are, whichever table a string came from."""
        return [
            scalar.expr
            if scalar.names is None
            else lookup(table(self._words.setdefault(n, len(self._words)) for n in scalar.names), scalar.expr)
            for scalar in scalars(arguments)
        ]

    def form_of(self, keys: np.ndarray) -> np.ndarray:
        """Positions in `forms`; negative where the run ends."""
        return unpack(keys, lay_out([(0, len(self.forms) + GOAL)])[0]) - (GOAL + 1)

    def label(self, key: np.ndarray) -> Label:
        return self.labels(key[None])[0]

    def labels(self, keys: np.ndarray) -> list[Label]:
        labels, forms = [Label("")] * len(keys), self.form_of(keys)
        for number in set(forms[forms >= 0].tolist()):
            action, fields, encodings = self.forms[number]
            places = np.flatnonzero(forms == number)
            pairs = zip(fields[1:], encodings, strict=True)
            columns = [_decoded(unpack(keys[places], field), stored) for field, stored in pairs]
            for place, *row in zip(places.tolist(), *columns, strict=True):
                values = iter(row)
                labels[place] = action.label(tuple(self._filled(argument, values) for argument in action.arguments))
        return labels

    def _filled(self, shown: Shown, values: Iterator[Any]) -> Any:
        if isinstance(shown, tuple):
            return [self._filled(item, values) for item in shown]
        return next(values) if shown.names is None else self._spellings[next(values)]


class Labels(Sequence[Label]):
    """A model's labels, decoded when asked for, as there can be millions."""

    def __init__(self, coding: LabelKeys, keys: np.ndarray) -> None:
        self._coding, self.keys = coding, keys
        self._decoded: dict[int, list[Label]] = {}  # by block

    def __reduce__(self) -> tuple[Any, ...]:
        """Decoding needs expressions, which belong to this process, so a pickle holds the labels themselves."""
        return list, (list(self),)

    def __len__(self) -> int:
        return len(self.keys)

    @overload
    def __getitem__(self, number: int) -> Label: ...
    @overload
    def __getitem__(self, number: slice) -> list[Label]: ...
    def __getitem__(self, number: int | slice) -> Label | list[Label]:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        block, place = divmod(range(len(self.keys))[number], BLOCK)
        if block not in self._decoded:
            self._decoded[block] = self._coding.labels(self.keys[block * BLOCK : (block + 1) * BLOCK])
        return self._decoded[block][place]


def shape(shown: Shown) -> Any:
    if isinstance(shown, Scalar):
        return shown.expr.type if shown.names is None else str
    return tuple(map(shape, shown))


def _common_encodings(values: Sequence[Expr]) -> list[Encoding]:
    """Encodings of one argument in several declarations, such that equal values get equal codes."""
    if len(values) == 1 or values[0].type is BOOL:
        return [encoding(value) for value in values]
    return [Encoding(convert(value, INT)) for value in values]


def _decoded(codes: np.ndarray, stored: Encoding) -> list[Any]:
    if stored.values:
        return stored.values.array[codes].tolist()
    return (codes.view(np.float64) if stored.code.type is REAL else codes).tolist()
