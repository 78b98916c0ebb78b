"""Cuts commands and rewards into fragments: the conjuncts of a guard, the probabilities, and the values assigned.

A generated model has very many fragments, but few *forms*, which are fragments with their numbers left open. Cutting
takes only regular expressions, and the parser reads each form once.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.syntax import Node

_DEEPEST = 12  # brackets; a statement with more is left to the parser
_LONGEST_INTEGER = 18  # digits that are sure to fit in 64 bits

_BALANCED = r"(?:[^()]++|\(" * _DEEPEST + r"[^()]*+" + r"\))*+" * _DEEPEST
_BRACKETED = re.compile(rf"\s*\(({_BALANCED})\)\s*")
_CONJUNCT = re.compile(rf"(?:[^&|?()=]++|=(?!>)|\({_BALANCED}\))++")  # with no operator that is looser than `&`
_DISJUNCT = re.compile(rf"(?:[^|?()=]++|=(?!>)|\({_BALANCED}\))++")
_ASSIGNMENT = re.compile(rf"\(\s*+([A-Za-z_][A-Za-z0-9_]*+)\s*+'\s*+=({_BALANCED})\)")
_ASSIGNED = rf"\(\s*+[A-Za-z_][A-Za-z0-9_]*+\s*+'\s*+={_BALANCED}\)"
_UPDATE = re.compile(rf"({_ASSIGNED}(?:\s*+&\s*+{_ASSIGNED})*+|true(?=\s*+(?:\+|\Z)))")
_NUMBER = re.compile(r"(?<![\w.])((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)")


class Form:
    """The first fragment of its kind, parsed. Its spans are not in the model's text, so no error may show them."""

    __slots__ = ("literals", "node")

    def __init__(self, node: Node, literals: Sequence[Node]) -> None:
        self.node, self.literals = node, literals


class Fragment:
    """A form, and a number for each of its `literals`. Those with the same text are one object."""

    __slots__ = ("form", "numbers")

    def __init__(self, form: Form, numbers: Sequence[str]) -> None:
        self.form, self.numbers = form, numbers


Assignment = tuple[str, Fragment]


class Pieces(NamedTuple):
    """A statement's fragments. A reward has one amount, and no update."""

    conjuncts: Sequence[Fragment]
    amounts: Sequence[Fragment]  # for each update, its probability or rate
    updates: Sequence[Sequence[Assignment]]

    @property
    def size(self) -> int:
        return len(self.conjuncts) + len(self.amounts) + sum(map(len, self.updates))

    @property
    def forms(self) -> frozenset[Form]:
        values = [value.form for update in self.updates for _, value in update]
        return frozenset([*values, *[each.form for each in self.conjuncts], *[each.form for each in self.amounts]])


class Unusual(Exception):
    """The statement cannot be cut, perhaps because it has a mistake."""


class _Memo(dict[Any, Any]):
    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> Any:
        self[key] = made = self._make(key)
        return made


class Cutter:
    """Cuts statements that have no label, comment or `;`. `parse` reads an expression, or raises `Unusual`."""

    def __init__(self, parse: Callable[[str], Node]) -> None:
        self._parse, self._forms = parse, dict[tuple, Form]()
        self._fragment, self._conjuncts, self._amount, self._update, self._assignment = (
            _Memo(make).__getitem__
            for make in (self._new_fragment, self._new_conjuncts, self._new_amount, self._new_update, self._assigned)
        )

    def command(self, text: str) -> Pieces:
        guard, _, effect = text.partition("->")
        parts = _UPDATE.split(effect)
        if len(parts) == 1 or parts.pop().strip():
            raise Unusual
        parts[0] = "+1:" if len(parts) == 2 and not parts[0].strip() else "+" + parts[0]
        return Pieces(self._guard(guard), (*map(self._amount, parts[::2]),), (*map(self._update, parts[1::2]),))

    def reward(self, text: str) -> Pieces:
        guard, _, value = text.partition(":")  # a guard that is cut inside `? :` fails to parse
        return Pieces(self._guard(guard), (self._fragment(value),), ())

    def disjuncts(self, text: str) -> list[Sequence[Fragment]]:
        """The conjuncts of each."""
        if bracketed := _BRACKETED.fullmatch(text):
            return self.disjuncts(bracketed[1])
        parts = _DISJUNCT.findall(text)
        if "|".join(parts) != text or len(parts) < 2:
            raise Unusual
        return list(map(self._guard, parts))

    def parsed(self, statement: syntax.Command | syntax.Reward) -> Pieces:
        """The pieces of a statement that the parser has read."""

        def whole(node: Node) -> Fragment:
            return Fragment(Form(node, ()), ())

        guard = statement.guard.span.text
        conjuncts = [whole(statement.guard)] if re.search(r'"|//|/\*', guard) else self._guard(guard)
        if isinstance(statement, syntax.Reward):
            return Pieces(conjuncts, [whole(statement.value)], ())
        amounts = [whole(chance) if chance else self._fragment("1") for chance, _ in statement.updates]
        updates = [[(name.text, whole(value)) for name, value, _ in each.assignments] for each in statement.updates]
        return Pieces(conjuncts, amounts, updates)

    def _guard(self, text: str) -> Sequence[Fragment]:
        if "&" not in text:
            return self._conjuncts(text)
        parts = _CONJUNCT.findall(text)
        if "&".join(parts) != text:
            return [self._fragment(text)]
        return [*chain.from_iterable(map(self._conjuncts, parts))]

    def _new_conjuncts(self, text: str) -> Sequence[Fragment]:
        bracketed = "(" in text and _BRACKETED.fullmatch(text)
        return self._guard(bracketed[1]) if bracketed else (self._fragment(text),)

    def _new_amount(self, text: str) -> Fragment:
        """From what stands between two updates, such as `+ 0.5 :`."""
        text = text.strip()
        if not (text.startswith("+") and text.endswith(":")):
            raise Unusual
        return self._fragment(text[1:-1])

    def _new_update(self, text: str) -> Sequence[Assignment]:
        return tuple(map(self._assignment, _ASSIGNMENT.findall(text)))

    def _assigned(self, texts: tuple[str, str]) -> Assignment:
        return texts[0], self._fragment(texts[1])

    def _new_fragment(self, text: str) -> Fragment:
        parts = _NUMBER.split(text.strip())
        numbers = tuple(parts[1::2])
        if len(text) > _LONGEST_INTEGER and any(len(each) > _LONGEST_INTEGER and each.isdigit() for each in numbers):
            return Fragment(Form(self._parse(text), ()), ())
        parts[1::2] = map(str.isdigit, numbers)
        if (form := self._forms.get(key := tuple(parts))) is None:
            node = self._parse(text)
            literals = [part for part in syntax.below(node) if part.kind == "literal" and not part.text.isalpha()]
            form = self._forms[key] = Form(node, literals)
        return Fragment(form, numbers)
