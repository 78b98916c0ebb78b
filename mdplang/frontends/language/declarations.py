"""A model's top level, with the user's overrides in place: its constants and variables, each after those it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdplang.arrays import Variable, show_value
from mdplang.frontends.language import enums, options
from mdplang.frontends.language import values as v
from mdplang.frontends.language.conversion import to_python
from mdplang.frontends.language.data import DataFiles
from mdplang.frontends.language.evaluation import Evaluator, Scope
from mdplang.frontends.language.limits import MOST_VARIABLES
from mdplang.frontends.language.names import TIME, Names
from mdplang.frontends.language.scoping import check_names
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.variables import Domain, Held, StateVariable, View
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, constant
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import now
from mdplang.ir.templates import Open
from mdplang.support.diagnostics import LimitError, ModelError, UsageError, did_you_mean

SHOWN_ITEMS = 10_000  # a longer `param` is reported as it was written


class Declarations:
    def __init__(self, nodes: Sequence[Node], overrides: Overrides, functions: Mapping[str, Any], folder: Path) -> None:
        self.overrides = overrides
        self.hidden = frozenset(node.args[0].value for node in nodes if node.kind == "hidden")
        nodes = [replace(node, kind="state") if node.kind == "hidden" else node for node in nodes]
        written = Names(nodes, functions).declared  # with each `param`'s own value
        self._constants = {name for name, node in written.items() if node.kind != "state"}
        self.nodes = [self.prepared(node) for node in nodes]
        self.names = Names(self.nodes, functions)
        self._refuse_unknown(overrides.parameters, "param", "parameter")
        check_names(self.names, self.nodes)
        self.evaluator = Evaluator(self.names, DataFiles(folder), written)
        self.view: dict[str, Held] = {}  # the variables so far, and the clock
        self.clock: View = {}
        self._evaluated: set[str] = set()

    def all(self, *kinds: str) -> list[Node]:
        return [node for node in self.nodes if node.kind in kinds]

    def one(self, *kinds: str) -> Node | None:
        found = self.all(*kinds)
        if len(found) > 1:
            what = "objective" if len(kinds) > 1 else f"`{kinds[0]}`"
            hint = f"the first is on line {found[0].span.line}; keep one"
            raise ModelError(f"a model has only one {what}", found[1].span, hint)
        return found[0] if found else None

    def scope(self) -> Scope:
        return Scope(Builder(), self.view)

    @property
    def variables(self) -> View:
        """In the order declared."""
        return {node.args[0].value: self.view[node.args[0].value] for node in self.all("state")}

    def constant(self, line: Node, kind: Callable[[v.Value], Any] = to_python) -> Any:
        """The value of a line such as `discount e`."""
        self._evaluate(name for name, _ in self.names.uses[line])
        return self.evaluator.constant(line.args[0], self.view, kind)

    def settle_all(self) -> None:
        self._evaluate(self.names.declared)
        used = self.names.used()
        for name, arguments, _ in (node.args for node in self.all("definition")):
            if name.value not in used and arguments is None:  # no use will show its faults
                self.evaluator.value(name, scope := replace(self.scope(), next=self.view))
                scope.builder.raise_certain_fault()

    def _evaluate(self, names: Iterable[str]) -> None:
        """Evaluates the declarations of these names, each once and after those that it needs."""
        for name in self.names.in_order(names):
            if name in self._evaluated or name not in self.names.declared:
                continue
            self._evaluated.add(name)
            node = self.names.declared[name]
            if node.kind == "state":
                self.view[name] = self._variable(node).holding(now)
            elif node.kind == "param":
                value = self.evaluator.constant(node.args[0], self.view, lambda value: value)
                if name in self.overrides.parameters and (members := self.evaluator.members_like(node.args[0])):
                    enums.check_members(node, value, members)
            elif node.kind == "definition" and node.args[1] is None:
                # Caching definitions in order keeps a long chain of them from recursing deeply.
                with suppress(ModelError):  # its faults count only where it is used
                    self.evaluator.value(node.args[0], self.scope())

    def _variable(self, node: Node) -> StateVariable:
        name, size, domain, _ = node.args
        count = size and self.size(size)
        if sum(len(held.slots) for held in self.view.values()) + (count or 1) > MOST_VARIABLES:
            raise LimitError(f"a model has at most {MOST_VARIABLES:,} variables, counting each element", node.span)
        values = self.evaluator.constant(domain, self.view, lambda value: Domain(name.value, value))
        return StateVariable(name.value, values, count)

    def size(self, node: Node) -> int:
        if (count := self.evaluator.constant(node, self.view, _whole_number)) < 0:
            raise ModelError(f"an array cannot have {count} items", node.span, "its size is 0 or more")
        return count

    def start_clock(self, horizon: int | None, at: Node | None) -> Variable | None:
        """`at` is the time at the start, if the user named it."""
        if horizon is None:
            if at:
                raise UsageError("`time` has a meaning only in a model with a horizon", at.span)
            return None
        first = self.constant(at, _whole_number) if at else 0
        if at and not 0 <= first <= horizon:
            raise UsageError(f"`time` lies in 0..{horizon}, so it cannot be {first}", at.span)
        name = self.names.unused(TIME)
        times = v.Range(constant(first), constant(horizon), constant(horizon - first + 1))
        variable = StateVariable(name, Domain(name, times), None)
        if name == TIME:
            self.clock = {TIME: variable.holding(now)}
            self.view.update(self.clock)
        return variable.parts[0]

    # Parameters

    def check_parameters(self) -> None:
        """Tests each `require` that reads no state, before anything that a wrong parameter might break."""
        for node in self.all("require"):
            if not self.names.reads_state(node) and self.constant(node, v.truth) is FALSE:
                read = self.names.in_order(name for name, _ in self.names.uses[node])
                read = [name for name in read if self.names.kind(name) == "param"]
                notes = [f"{name} = {show_value(self.reported(self.names.declared[name]))}"[:200] for name in read]
                raise ModelError(requirement_text(node, "a parameter"), node.args[0].span, notes=notes)

    def needed_without(self, *left_out: Node) -> set[str]:
        """The names that the answer depends on, but for these declarations or initial values."""
        lines = [node for node in self.nodes if node.kind not in ("param", "definition")]
        lines = [node for node in lines if node.kind != "require" or self.names.reads_state(node)]
        initial = [node.args[3] for node in self.all("state")]
        return set(self.names.needed_by(node for node in (*lines, *initial) if node not in left_out))

    def reported(self, param: Node) -> Any:
        """The value of a `param` for a report: in Python's form, or as its text if it is a range or very long."""
        value = self.evaluator.value(param.args[0], self.scope())
        if isinstance(value, Open):
            return value  # whoever fills in the template reports it
        if not isinstance(value, v.Range) and v.size_of(value) <= SHOWN_ITEMS:
            with suppress(ModelError):
                return to_python(value)
        return param.args[1].span.text

    def at(self) -> dict[str, Node] | None:
        """Each value of `--at`, as a line whose one part it is."""
        if not (given := self.overrides.at):
            return None
        self._refuse_unknown(given, "state", "state variable", also=[TIME] if TIME in given else [])
        values = {name: options.syntax_of(name, value, self._constants) for name, value in given.items()}
        lines = {name: Node("at", node.span, (node,)) for name, node in values.items()}
        check_names(self.names, lines.values())
        return lines

    def prepared(self, node: Node) -> Node:
        if node.kind == "policy":
            return replace(node, args=(node.args[0], _as_decision(node.args[1])))
        if node.kind == "param" and (name := node.args[0].value) in self.overrides.parameters:
            is_text = isinstance(node.args[1].value, str) and node.args[1].kind == "literal"
            given = options.syntax_of(name, self.overrides.parameters[name], self._constants, is_text)
            return replace(node, args=(node.args[0], given))
        return node

    def _refuse_unknown(self, given: Mapping[str, Any], kind: str, what: str, also: Sequence[str] = ()) -> None:
        known = [*(node.args[0].value for node in self.all(kind)), *also]
        for name in given:
            if name not in known:
                listing = f"its {what}s are {', '.join(known[:30])}" if known else f"it has no {what}s"
                other = {"state": "use --at for a state variable", "param": "use --set for a `param`"}
                hint = other.get(self.names.kind(name) or "") or did_you_mean(name, known)
                raise UsageError(f"the model has no {what} `{name}`", hint=hint, notes=[listing])


def requirement_text(requirement: Node, subject: str) -> str:
    return requirement.args[1].value if requirement.args[1] else f"{subject} fails this requirement"


def _whole_number(value: v.Value) -> int:
    return to_python(v.integer(value))


def _as_decision(node: Node, indices: int = 0) -> Node:
    """In a policy, a name or a call that stands where the result does is an action.

    `indices` counts the look-ups that will be made in the node. A table with none is a distribution over actions.
    """
    if node.kind in ("name", "call"):
        return Node("decision", node.span, node.args or (node,))
    parts = list(node.args)
    match node.kind:
        case "conditional":
            parts[::2] = (_as_decision(arm, indices) for arm in parts[::2])
        case "index" if parts[0].kind in ("list", "table", "index"):
            parts[0] = _as_decision(parts[0], indices + 1)
        case "table" | "table_comprehension" if not indices:
            parts = [_with_decision(part, 0, 0) if part.kind == "pair" else part for part in parts]
            return Node("lottery", node.span, (replace(node, args=tuple(parts)),))
        case "table":
            parts = [_with_decision(pair, 1, indices - 1) for pair in parts]
        case "list":
            parts = [_as_decision(item, max(indices - 1, 0)) for item in parts]
    return replace(node, args=tuple(parts))


def _with_decision(pair: Node, side: int, indices: int) -> Node:
    """A table's pair, with an action for its key (side 0) or its value (side 1)."""
    parts = list(pair.args)
    parts[side] = _as_decision(parts[side], indices)
    return replace(pair, args=tuple(parts))
