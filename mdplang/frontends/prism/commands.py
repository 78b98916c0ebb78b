"""Commands to actions.

A command without a label is an action. A label is one action, however many commands carry it: each module that has the
label picks one of its enabled commands, by a parameter if their guards may overlap, and by the guards alone if not. So
the code grows with the sum of the modules' commands, and their product is formed only while exploring.

A long list of commands shares its code, through `tables`. Where they make many actions, each of one module alone, one
nameless action stands for them all.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import Variable
from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.composition import Group, Placed, groups
from mdplang.frontends.prism.listing import Listed
from mdplang.frontends.prism.menus import column
from mdplang.frontends.prism.operators import expect
from mdplang.frontends.prism.ranges import Ranges, exclusive, implied, never
from mdplang.frontends.prism.system import Instance, System
from mdplang.frontends.prism.tables import Table, is_long
from mdplang.ir.builder import Builder, is_about_one, is_probability
from mdplang.ir.expressions import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Expr,
    all_of,
    any_of,
    apply,
    constant,
    convert,
    pick,
    select,
    symbol,
)
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Action, Check, Guard, Parameter, Scalar, Step
from mdplang.support.diagnostics import ModelError, Source, Span

IF_RATES = "if they are rates, declare the model as `ctmc`"

Changes = dict[str, Expr]
"""New codes, by the variables' names."""


class Bundle(NamedTuple):
    """Of an action that stands for many labels."""

    taken: Expr  # the position of the label that is taken
    positions: Mapping[str, int]  # of those that rewards name


class Move(NamedTuple):
    label: str | None  # as transition rewards name it: empty for `[]`, and None for a deadlock's self-loop
    action: Action
    racing: Mapping[str, Expr] | None = None  # a `ctmc` has one move for all labels: whether each is the one taken
    bundle: Bundle | None = None


def moves(system: System) -> list[Move]:
    """The last is the self-loop of a state that has no other."""
    found = groups(system)
    names = Counter(map(_name, found))
    rewarded = rewarded_labels(system)
    made = []
    for alike in bundles(found, lambda group: bool(group.label) if names[_name(group)] == 1 else id(group)):
        first = alike[0]
        lowering = Lowering(system, names[_name(first)] > 1)
        if len(alike) == 1:
            made.append(Move(first.label, lowering.action(_name(first), first.parties)))
            continue
        action, taken = lowering.bundle(alike)
        positions = {group.label: position for position, group in enumerate(alike) if group.label in rewarded}
        made.append(Move(first.label, action, bundle=Bundle(taken, positions) if first.label else None))
    return [*made, deadlock(system.unchanged, "deadlock" if "deadlock" not in names else "deadlock:loop")]


def rewarded_labels(system: System) -> set[str]:
    return {item.action.name for each in system.rewards for item in each.items if item.action}


def bundles(found: Sequence[Group], kind: Callable[[Group], Hashable]) -> Iterator[list[Group]]:
    """Puts together the short groups of one kind that are each a few of one module's listed commands."""
    together: dict[Hashable, list[Group]] = defaultdict(list)
    for position, group in enumerate(found):
        party = group.parties[0]
        joins = len(group.parties) == 1 and isinstance(party[0].command, Listed)
        joins = joins and (len(party) == 1 or not is_long(commands_of(party)))
        together[(party[0].module.name.text, kind(group)) if joins else position].append(group)
    for alike in together.values():
        if len(alike) == 1 or is_long([placed.command for group in alike for placed in group.parties[0]]):
            yield alike
        else:
            yield from ([group] for group in alike)


def commands_of(party: Sequence[Placed]) -> list[Any]:
    return [placed.command for placed in party]


def deadlock(unchanged: Changes, name: str) -> Move:
    return Move(None, Action(name, Step(tuple(unchanged.values())), fallback=True))


def picked(index: Expr, outcomes: Sequence[Changes], unchanged: Changes) -> Changes:
    """`outcomes[index]`, for each variable that any of them changes."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome)
    return {name: pick(index, [each.get(name, unchanged[name]) for each in outcomes]) for name in names}


def _name(group: Group) -> str:
    """The label, also a hidden one; or else the command's place."""
    first = group.parties[0][0]
    return group.label or first.module.scope.rename(first.command.action.name) or first.name


class Lowering:
    """Makes one action. If a `system` block gives others its name too, its arguments name all of its commands."""

    def __init__(self, system: System, has_namesakes: bool = False) -> None:
        self.system, self.unchanged, self.has_namesakes = system, system.unchanged, has_namesakes
        self.guards, self.step = Builder(), Builder()
        self.parameters: list[Parameter] = []
        self.arguments: list[Scalar] = []
        self.writers: dict[str, str] = {}  # for each variable that is updated, by which module

    def action(self, name: str, parties: Sequence[Sequence[Placed]]) -> Action:
        enabled, changes = [], self.unchanged.copy()
        for party in parties:
            if is_long(commands_of(party)):
                table, row = self._tabulated(party, changes)
                enabled.append(table.guards.some_hold())
                if self.has_namesakes or not self._are_exclusive(table, [len(party)])[0]:
                    self.arguments.append(Scalar(row, [placed.name for placed in party]))
                continue
            guards = [module.scope.value(command.guard, self.guards, BOOL) for _, command, module in party]
            enabled.append(any_of(guards))
            changes |= self._party(party, guards)
        return self._action(name, parties[0][0], all_of(enabled), changes)

    def bundle(self, alike: Sequence[Group]) -> tuple[Action, Expr]:
        """One action for groups of one party each, and the position of the group that is taken."""
        party, changes = [placed for group in alike for placed in group.parties[0]], self.unchanged.copy()
        table, row = self._tabulated(party, changes)
        sizes = [len(group.parties[0]) for group in alike]
        taken = column(np.repeat(np.arange(len(alike)), sizes))(row)
        self.arguments.append(Scalar(taken, list(map(_name, alike))))
        if not all(apart := self._are_exclusive(table, sizes)):
            pairs = zip(alike, apart, strict=True)
            which = [() if is_apart else (placed.name,) for group, is_apart in pairs for placed in group.parties[0]]
            self.arguments.append(Scalar(row, which))
        return self._action("", party[0], table.guards.some_hold(), changes), taken

    def _are_exclusive(self, table: Table, sizes: Sequence[int]) -> list[bool]:
        """For each run of rows, whether their label alone can name them. A chain shows no names, so it never asks."""
        if table.guards.has_one_candidate:
            return [True] * len(sizes)
        if self.system.is_chain or max(sizes) == 1:
            return [size == 1 for size in sizes]
        known, runs = table.guards.ranges(), pairwise(accumulate(sizes, initial=0))
        return [
            last - first == 1 or exclusive([r for r in known[first:last] if FALSE not in r]) for first, last in runs
        ]

    def _action(self, name: str, first: Placed, enabled: Expr, changes: Changes) -> Action:
        step, guard, span = self.step.step(changes.values()), self.guards.guard(enabled), first.command.action.span
        return Action(name, step, span, guard, tuple(self.parameters), tuple(self.arguments))

    def _party(self, party: Sequence[Placed], guards: Sequence[Expr]) -> Changes:
        """What one module does."""
        known = [implied(guard) for guard in guards]
        chosen = self._chosen(party, guards, known)
        changes: Changes = {}
        for position in self.step.alternatives(chosen):
            for name, code in self._command(party[position], known[position]).items():
                changes[name] = select(chosen[position], code, changes.get(name, self.unchanged[name]))
        return changes

    def _tabulated(self, party: Sequence[Placed], changes: Changes) -> tuple[Table, Expr]:
        """Adds what one module does to the changes. Parameters run over the rows that may be enabled."""
        module = party[0].module

        def alone(lowering: Lowering, placed: Placed) -> None:
            lowering._command(placed, implied(module.scope.value(placed.command.guard, Builder(), BOOL)))

        table = self.table(party, self.guards, alone)
        guards = table.guards
        shelf = self._parameter(guards.shelves, lambda _: TRUE) if guards.shelves is not ONE else ZERO
        row = guards.row(shelf, self._parameter(guards.count(shelf), lambda at: guards.holds(guards.row(shelf, at))))
        table.check(self.step, ~is_about_one(table.total(row)) | table.misfits(is_probability, row), row)
        changes |= table.draw(row, self.step, module.name.text)
        return table, row

    def _parameter(self, count: Expr, holds: Callable[[Expr], Expr]) -> Expr:
        index = symbol(f"command#{len(self.parameters)}", 0, max(count.high - 1, 0))
        self.parameters.append(Parameter(index, count, Guard(holds(index))))
        return index

    def table(self, party: Sequence[Placed], checks: Builder, alone: Callable[[Lowering, Placed], object]) -> Table:
        """The faults of guards go to `checks`. `alone` translates one command, with its faults in the step."""
        module = party[0].module

        def checks_of(row: int) -> Sequence[Check]:
            lowering = Lowering(self.system)
            lowering.writers = self.writers
            alone(lowering, party[row])
            return lowering.step.checks

        def variable(name: str) -> Variable:
            nowhere = Span(Source("", name), 0, 0)  # the table finds the place of a mistake
            return self.system.declared[self._target(syntax.Node("name", name, nowhere), module)].variable

        table = Table(commands_of(party), module.scope, checks_of)
        table.assign(variable)
        for row in table.guards.fallible:
            module.scope.value(party[row].command.guard, checks, BOOL)
        return table

    def _chosen(self, party: Sequence[Placed], guards: Sequence[Expr], known: Sequence[Ranges]) -> list[Expr]:
        """For each command, whether it is the one that its module runs."""
        live = [position for position, guard in enumerate(guards) if guard is not FALSE]
        names = [placed.name for placed in party]
        if len(live) > 1 and not exclusive([known[position] for position in live]):
            index = self._parameter(constant(len(party)), lambda index: pick(index, guards))
            self.arguments.append(Scalar(index, names))
            return [FALSE if guard is FALSE else apply("eq", index, position) for position, guard in enumerate(guards)]
        if self.has_namesakes and party:
            index = ZERO
            for position in live:
                index = select(guards[position], position, index)
            self.arguments.append(Scalar(index, names))
        return list(guards) if len(live) > 1 else [constant(guard is not FALSE) for guard in guards]

    def _command(self, placed: Placed, known: Ranges) -> Changes:
        step, updates, scope = self.step, placed.command.updates, placed.module.scope
        written = [(scope.value(p, step, REAL), p.span) for p, _ in updates if p]
        chances = step.probabilities(written, placed.command.span, IF_RATES) if written else [constant(1.0)]
        outcomes = []
        for update, chance in zip(updates, chances, strict=True):
            with step.assuming(apply("lt", 0, chance)):  # no check reads the draw, so none keeps a value live past it
                outcomes.append(self.update(update, placed.module, known))
        if len(outcomes) == 1:
            return outcomes[0]
        index = step.draw(constant(len(updates)), lambda index: pick(index, chances), placed.command.span)
        step.name_draw(placed.name, Scalar(apply("add", index, 1)))
        return picked(index, outcomes, self.unchanged)

    def update(self, update: syntax.Update, module: Instance, known: Ranges) -> Changes:
        changes: Changes = {}
        for target, node, span in update.assignments:
            name = self._target(target, module)
            if name in changes:
                raise ModelError(f"`{name}` is updated twice here", span, "keep one of the two")
            variable = self.system.declared[name].variable
            code = convert(
                expect(BOOL if variable.values else INT, module.scope.value(node, self.step), node.span), INT
            )
            outside = apply("or", apply("lt", code, variable.low), apply("lt", variable.high, code))
            if outside is not FALSE and not never(outside, known):
                message = f"`{name}` would become {{0}}, which is outside its range {variable.low}..{variable.high}"
                hint = "widen the range, strengthen the guard, or limit the value with min or max"
                self.step.check(outside, span, message, code, hint=hint)
            changes[name] = code
        return changes

    def _target(self, target: syntax.Node, module: Instance) -> str:
        name, own = module.scope.rename(target.text), module.name.text
        if name in module.scope.definitions:
            raise ModelError(f"`{name}` is not a variable", target.span, "a constant or a formula cannot be updated")
        if name not in self.system.declared:
            raise module.scope.unknown(name, target)
        if (owner := self.system.declared[name].owner) not in (own, None):
            hint = "a module updates only its own variables and global ones; use a shared label to move together"
            raise ModelError(f"the module `{own}` cannot update `{name}`, a variable of `{owner}`", target.span, hint)
        if (other := self.writers.setdefault(name, own)) != own:
            message = f"the modules `{other}` and `{own}` both update the global variable `{name}` under this label"
            raise ModelError(message, target.span, "let only one of the modules that move together update it")
        return name
