"""How large a model may be. Renaming and formulas multiply a text, so a short one can be too large."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from mdplang.frontends.prism.fragments import Form
from mdplang.frontends.prism.listing import Listed
from mdplang.frontends.prism.syntax import Command, Definition, Formula, Module, Node
from mdplang.support.diagnostics import LimitError, Span

MOST_MODULES, MOST_VARIABLES, MOST_COMMANDS = 1_000, 2_000, 200_000
MOST_TERMS = 10_000_000  # operators and operands in commands, each command with the formulas that it uses
MOST_STEPS = 100_000_000  # in a horizon or a step bound


def check_count(count: int, most: int, what: str, place: Span) -> None:
    if count > most:
        hint = "each renamed module counts in full, and so does each use of a formula by another command"
        raise LimitError(f"the model has more than {most:,} {what}, which is the limit", place, hint)


def check_commands(count: int, place: Span) -> None:
    check_count(count, MOST_COMMANDS, "commands", place)


def check_size(modules: Sequence[tuple[Node, Module]], shared: int, definitions: Mapping[str, Definition]) -> None:
    """`modules` has each one's name and text, and `shared` is the number of global variables."""
    formulas = {name: _size([each.value]) for name, each in definitions.items() if isinstance(each, Formula)}
    sizes: dict[str, int] = {}

    is_renamed = any(name is not body.name for name, body in modules)
    may_multiply = is_renamed or not all(name.startswith('"') for name in formulas)

    @cache
    def of_forms(forms: frozenset[Form]) -> int:
        return _expanded_size([form.node for form in forms], formulas)

    def size_of(command: Command | Listed) -> int:
        """Of a listed command, each form counts once in full. If nothing multiplies the text, its own limit will do."""
        if isinstance(command, Listed):
            return command.pieces.size + of_forms(command.pieces.forms) if may_multiply else 0
        return _expanded_size(command.expressions(), formulas)

    commands, variables, terms = 0, shared, 0
    for name, body in modules:
        commands, variables = commands + len(body.commands), variables + len(body.variables)
        check_commands(commands, name.span)
        check_count(variables, MOST_VARIABLES, "variables", name.span)
        if body.name.text not in sizes:
            sizes[body.name.text] = 0
            for command in body.commands:
                sizes[body.name.text] += size_of(command)
                check_count(terms + sizes[body.name.text], MOST_TERMS, "operators and operands", command.action.span)
        terms += sizes[body.name.text]
        check_count(terms, MOST_TERMS, "operators and operands", name.span)


def _expanded_size(roots: Iterable[Node], formulas: Mapping[str, tuple[int, set[str]]]) -> int:
    size, seen = _size(roots)
    pending = list(seen)
    while pending:
        if formula := formulas.get(pending.pop()):
            size += formula[0]
            pending += formula[1] - seen
            seen |= formula[1]
    return size


def _size(roots: Iterable[Node]) -> tuple[int, set[str]]:
    """How many nodes there are, and the names among them."""
    nodes = list(roots)
    for node in nodes:
        nodes += node.args
    return len(nodes), {node.text for node in nodes if node.kind == "name"}
