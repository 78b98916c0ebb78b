"""The types and domains of a model's names, in words, as the translator finds them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mdplang.arrays import show_value
from mdplang.frontends.language import values as v
from mdplang.frontends.language.conversion import spelt, to_python
from mdplang.frontends.language.declarations import Declarations
from mdplang.frontends.language.names import TIME
from mdplang.frontends.language.syntax import Node, names_of
from mdplang.frontends.language.variables import StateVariable
from mdplang.ir.expressions import Expr
from mdplang.ir.operations import INT, LARGEST
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import now
from mdplang.plugins.registry import Functions
from mdplang.support.diagnostics import Error

LONGEST_SHOWN = 12  # items of a constant list


def of_global(name: Node, declarations: Sequence[Node], folder: Path) -> str | None:
    """Only the declarations that the name needs are translated, so faults elsewhere do not matter."""
    with suppress(Error, RecursionError):
        model = Declarations(_needed(name.value, declarations), Overrides(), Functions(), folder)
        if model.names.is_function(name.value):
            return "a function"
        if horizon := model.one("horizon"):
            model.start_clock(model.constant(horizon, lambda value: to_python(v.integer(value))), None)
        model.settle_all()
        if name.value in model.view:
            return _of_variable(model.view[name.value].variable)
        return of_values([model.evaluator.value(name, replace(model.scope(), next=model.view))])
    return None


def _needed(name: str, declarations: Sequence[Node]) -> list[Node]:
    wanted: list[str] = [name]
    needed: set[Node] = set()
    for word in wanted:
        for node in declarations:
            if node not in needed and word in _declared_by(node):
                needed.add(node)
                wanted += {part.value for part in node.walk() if part.kind in ("name", "primed")} - set(wanted)
    return [node for node in declarations if node in needed]


def _declared_by(node: Node) -> list[str]:
    return [TIME] if node.kind == "horizon" else [name.value for name in names_of(node)]


def _of_variable(variable: StateVariable) -> str:
    domain = variable.domain
    kind = v.kind_of(variable.holding(now).slots[0].value) if variable.parts else "a value"
    count = domain.high - domain.low + 1
    one = kind if domain.is_bool else f"{kind} in {domain} ({count:,} value{'s' * (count != 1)})"
    return one if variable.size is None else f"an array of {variable.size:,}, each {one}"


def of_values(values: Sequence[v.Value]) -> str:
    """What one name stood for, each time that it was translated."""
    kinds = " or ".join(dict.fromkeys(map(v.kind_of, values)))
    if all(isinstance(value, Expr) and value.type is INT for value in values):
        low, high = min(value.low for value in values), max(value.high for value in values)
        if -LARGEST < low < high < LARGEST:
            return f"{kinds} within {low}..{high}"
    value, *others = values
    if any(other is not value for other in others):
        return kinds
    if isinstance(value, v.Range) and value.length:
        return f"the integers {to_python(value.low)}..{to_python(value.high)}"
    if v.size_of(value) <= LONGEST_SHOWN:
        with suppress(Error):  # it is no constant
            return f"{kinds}: {show_value(to_python(value))}"
    if isinstance(value, v.Word):
        return f"{kinds} in {spelt(value.names)}"
    return f"{kinds} of {value.length:,}" if isinstance(value, v.Series) and value.length else kinds
