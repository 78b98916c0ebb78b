"""What the compiler knows of one version of a text. A place in the text is the number of characters before it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mdplang.editors import meanings, outline
from mdplang.editors.outline import Binding
from mdplang.editors.textmate import WORD
from mdplang.frontends.language import translate
from mdplang.frontends.language.evaluation import LOCALS_READ
from mdplang.frontends.language.keywords import phrases, signatures
from mdplang.frontends.language.names import BUILT_IN_VALUES, TIME
from mdplang.frontends.language.parser import RESERVED
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.values import Value
from mdplang.ir.overrides import Overrides
from mdplang.plugins.registry import Functions
from mdplang.support.diagnostics import Error, ModelWarning, Span
from mdplang.support.files import source_of

WIDEST_HEADING = 200
NOT_VALUES = ("action", "policy", "track")  # these have names of their own, which a value may share


class Suggestion(NamedTuple):
    text: str
    kind: str  # "keyword", "function" or "variable"
    detail: str | None = None


class Document:
    def __init__(self, text: str, name: str, folder: Path) -> None:
        """`csv` finds its files in `folder`."""
        self.source, self.folder = source_of(text, name, largest=len(text)), folder
        self.lines = self.source.text.split("\n")

    @cached_property
    def _translation(self) -> tuple[Sequence[Error | ModelWarning], list[tuple[Node, Value]]]:
        """The faults, and the value of a local name at each of its uses."""
        read: list[tuple[Node, Value]] = []
        watching = LOCALS_READ.set(read)
        try:
            source = source_of(self.source.text, self.source.name)  # this refuses a text that is too long
            return translate(source, Overrides(), Functions(), self.folder).warnings, read
        except Error as error:
            return [error, *error.others], read
        finally:
            LOCALS_READ.reset(watching)

    @property
    def faults(self) -> Sequence[Error | ModelWarning]:
        return self._translation[0]

    def definition(self, at: int) -> Span | None:
        binding = self._binding(word) if (word := self._word(at)) else None
        return binding.name.span if binding else None

    def hover(self, at: int) -> tuple[str, str | None] | None:
        """How the name at this place is declared, and its type."""
        if not (word := self._word(at)):
            return None
        if binding := self._binding(word):
            return _heading(binding), self._meaning(binding)
        signature = signatures(Functions()).get(word.text)
        return (signature, "a function") if signature else None

    def suggestions(self, at: int) -> list[Suggestion]:
        before = re.sub(rf"{WORD}$", "", self.source.text[:at].rpartition("\n")[2])
        typed = before.split()
        place = "declaration" if before[:1].strip() or not before else "statement"
        following = {words[len(typed)] for words in map(str.split, phrases(place)) if words[:-1] == typed}
        if not before:
            return [Suggestion(word, "keyword") for word in sorted(following)]
        if before.rstrip().endswith(":"):
            following.update(phrases("statement"))
        elif typed:
            following.update(phrases("clause"))
        found = [Suggestion(word, "keyword") for word in sorted(following | RESERVED)]
        found += (Suggestion(name, "function", call) for name, call in signatures(Functions()).items())
        found += (Suggestion(name, "variable") for name in (*BUILT_IN_VALUES, TIME))
        for each in reversed(self._visible(self._parsed(at))):
            if place == "declaration" or each.node.kind not in NOT_VALUES:
                found.append(Suggestion(each.name.value, "variable", _heading(each)))
        return list({each.text: each for each in found}.values())

    @cached_property
    def _tree(self) -> Node | None:
        return outline.tree_of(self.source)

    @cached_property
    def _bindings(self) -> list[Binding]:
        return list(outline.bindings(self._tree)) if self._tree else []

    @cached_property
    def _leaves(self) -> list[Node]:
        return [node for node in self._tree.walk() if not node.args] if self._tree else []

    def _parsed(self, at: int) -> int:
        """The same line and column in the text that was parsed, whose repaired lines may be longer."""
        here, parsed = Span(self.source, at, at), self._tree.span.source if self._tree else self.source
        return sum(len(line) + 1 for line in parsed.text.split("\n")[: here.line - 1]) + here.column - 1

    def _word(self, at: int) -> Span | None:
        """The name at a place. A word in a comment or a string is none, and nor is a keyword."""
        at = self._parsed(at)
        names = (node.span for node in self._leaves if node.kind in ("name", "primed", "aim"))
        return next((span for span in names if span.start <= at <= span.end), None)

    def _visible(self, at: int) -> list[Binding]:
        """Locals come first, then the other values."""
        visible = [each for each in self._bindings if each.region is None or at in each.region]
        return sorted(visible, key=lambda each: (each.region is None, each.node.kind in NOT_VALUES))

    def _binding(self, word: Span) -> Binding | None:
        name = unicodedata.normalize("NFC", word.text.removesuffix("'"))
        found = [each for each in self._visible(word.start) if each.name.value == name]
        own = [each for each in found if each.name.span == word and each.node.kind != "assignment"]
        return next(iter(own or found), None)

    def _meaning(self, binding: Binding) -> str | None:
        if binding.region is not None:
            uses = [(use, value) for use, value in self._translation[1] if use.value == binding.name.value]
            values = [value for use, value in uses if use.span.start in binding.region and value is not None]
            return meanings.of_values(values) if values else None
        if binding.node.kind in NOT_VALUES or not self._tree:
            return None
        return meanings.of_global(binding.name, self._tree.args[1:], self.folder)


def _heading(binding: Binding) -> str:
    """The first line of the declaration, with its comment."""
    span = binding.name.span
    return span.source.text[span.start - span.column + 1 :].partition("\n")[0].strip()[:WIDEST_HEADING]
