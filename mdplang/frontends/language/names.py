"""The top-level names of a model, and what each depends on."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from mdplang.frontends.language.densities import CONTINUOUS
from mdplang.frontends.language.distributions import DISTRIBUTIONS
from mdplang.frontends.language.functions import FUNCTIONS
from mdplang.frontends.language.syntax import Node, names_of
from mdplang.support.diagnostics import ModelError, together

BUILT_IN_VALUES = {"pi": math.pi, "bool": [False, True]}
BUILT_IN_FUNCTIONS = frozenset([*FUNCTIONS, *DISTRIBUTIONS, *CONTINUOUS, "csv"])
TIME = "time"


class Names:
    """`declared` maps each top-level name to its `param`, `definition`, `enum` or `state`."""

    def __init__(self, declarations: Iterable[Node], functions: Mapping[str, Any]) -> None:
        self.functions = functions
        self.declared: dict[str, Node] = {}
        self.actions: dict[str, set[int]] = {}  # how many arguments each takes
        self.uses: dict[Node, dict[tuple[str, bool], Node]] = {}  # of top-level names, and whether primed
        self._twice: list[ModelError] = []
        self._lines = list(declarations)
        for node in self._lines:
            for position, name in enumerate(names_of(node)):
                self._declare(name, node, is_member=position > 0)
            if node.kind == "action":
                self.actions.setdefault(node.args[0].value, set()).add(len(node.args[1].args) if node.args[1] else 0)
        if self._twice:
            raise together(self._twice[0], self._twice[1:])
        self._reads: dict[str, dict[tuple[str, bool], None]] = {TIME: {(TIME, False): None}}

    def _declare(self, name: Node, node: Node, is_member: bool) -> None:
        earlier = self.declared.get(name.value)
        shared = is_member and earlier is not node and self.is_member(name.value)  # two enums may share a string
        if earlier and not shared:
            hint = f"the first is on line {earlier.span.line}; rename one of them"
            self._twice.append(ModelError(f"`{name.value}` is declared twice", name.span, hint))
            return
        self.declared[name.value] = node

    @cached_property
    def tracks(self) -> list[str]:
        nodes = (node for line in self._lines for node in line.walk())
        return list(dict.fromkeys(node.args[0].value for node in nodes if node.kind in ("track", "ever")))

    def kind(self, name: str) -> str | None:
        return self.declared[name].kind if name in self.declared else None

    def is_member(self, name: str) -> bool:
        return self.kind(name) == "enum" and self.declared[name].args[0].value != name

    def is_function(self, name: str) -> bool:
        return self.kind(name) == "definition" and self.declared[name].args[1] is not None

    def unused(self, name: str) -> str:
        """This name, or one like it that the model does not declare."""
        while name in self.declared:
            name += "_"
        return name

    def used(self) -> set[str]:
        return {name for uses in self.uses.values() for name, _ in uses}

    def needed_by(self, nodes: Iterable[Node]) -> list[str]:
        """The names that these declarations or initial values use, directly or not."""
        return self.in_order(name for node in nodes for name, _ in self.uses.get(node, ()))

    def find_reads(self) -> None:
        """Follows `uses` through the definitions to the state variables."""
        for name in self.in_order(self.declared):
            if self.kind(name) in ("state", None):
                self._reads[name] = {(name, False): None}
                continue
            reads = self._reads[name] = {}
            for used, primed in self.uses[self.declared[name]]:
                if self.kind(name) == "param" and self._reads[used]:
                    raise self.not_constant("a `param`", self.declared[name])
                reads.update(((variable, primed or was), None) for variable, was in self._reads[used])

    def reads(self, name: str) -> Collection[tuple[str, bool]]:
        """The state variables, and `time`, that a name reads, and whether it is their next value."""
        return self._reads[name]

    def reads_state(self, node: Node) -> bool:
        return any(self._reads[name] for name, _ in self.uses[node])

    def not_constant(self, what: str, node: Node) -> ModelError:
        name, use = next((name, use) for (name, _), use in self.uses[node].items() if self._reads[name])
        return ModelError(f"{what} is a constant, but `{name}` depends on the state", use.span, "use `let` for this")

    def in_order(self, roots: Iterable[str]) -> list[str]:
        """The names and all that they depend on, each after what it needs."""
        needs: dict[str, list[str]] = {}
        waiting = list(roots)[::-1]
        while waiting:
            if (name := waiting.pop()) not in needs:
                needs[name] = [used for used, _ in self.uses[self.declared[name]]] if name in self.declared else []
                waiting += needs[name]
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as circle:
            first, *rest = circle.args[1][::-1]
            use = next(use for (name, _), use in self.uses[self.declared[first]].items() if name == rest[0])
            way = " -> ".join([first, *rest] if len(rest) < 9 else [first, *rest[:4], "...", *rest[-2:]])
            hint = "a definition cannot be recursive; use `sum` or `for`, or another state variable"
            raise ModelError(f"`{first}` is defined in terms of itself: {way}", use.span, hint) from None


def arguments(count: int) -> str:
    return f"{count or 'no'} argument{'s' * (count != 1)}"
