"""Action parameters as columns: the `units` of `order(units)`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mdplang.arrays import Label, Variable
from mdplang.ir.program import Program, Shown
from mdplang.support.tables.cells import folded

OWN_COLUMNS = ("time", "action", "probability", "value", "bias", "run", "reward", "cost")

Place = tuple[int, ...]
"""An argument's position in a label, and then the positions within it if it is a list."""


class Arguments:
    """A column for each parameter's name, which actions share. Each element of a list has its own, `amounts[0]`.

    A parameter that could be taken for another column is called `action.NAME`. Only `.mdp` models name theirs.
    """

    def __init__(self, program: Program | None) -> None:
        self._places: dict[str, dict[tuple[str, int], Place]] = {}  # by column, then by action and argument count
        if program is None:
            return
        taken = {folded(name) for name in (*OWN_COLUMNS, *program.tracks, *(each.name for each in program.variables))}
        for action in program.actions:
            for position, (name, argument) in enumerate(zip(action.argument_names, action.arguments, strict=False)):
                stem = f"action.{name}" if folded(name) in taken else name
                for inner in _elements(argument):
                    places = self._places.setdefault(stem + "".join(f"[{index}]" for index in inner), {})
                    places.setdefault((action.name, len(action.arguments)), (position, *inner))

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def value(self, name: str, label: Label) -> Any:
        """None if the action has no such parameter."""
        place = self._places[name].get((label.name, len(label.arguments)))
        if place is None:
            return None
        value: Any = list(label.arguments)
        for position in place:
            if not isinstance(value, list) or position >= len(value):  # another declaration of the action has it
                return None
            value = value[position]
        return None if isinstance(value, list) else value


def distinct_names(variables: Sequence[Variable], words: Iterable[str]) -> list[str]:
    """The variables' titles, then the words. A word is put in brackets if its name is taken."""
    names = [variable.title for variable in variables]
    taken = {variable.name for variable in variables}
    for word in words:
        while word in taken:
            word = f"({word})"
        taken.add(word)
        names.append(word)
    return names


def _elements(shown: Shown) -> Iterator[Place]:
    if isinstance(shown, tuple):
        yield from ((index, *inner) for index, item in enumerate(shown) for inner in _elements(item))
    else:
        yield ()
