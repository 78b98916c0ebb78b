"""Commands to actions.

A command without a label is an action. A label is one action, however many commands carry it: each module that has the
label picks one of its enabled commands, by a parameter if their guards may overlap, and by the guards alone if not. So
the code grows with the sum of the modules' commands, and their product is formed only while exploring.

Many commands of one shape share their code, through `tables`. If each is an action of its own, one nameless action
stands for them all.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.composition import Group, Placed, groups
from mdplang.frontends.prism.operators import expect
from mdplang.frontends.prism.ranges import Ranges, exclusive, implied, never
from mdplang.frontends.prism.repeats import Repeat
from mdplang.frontends.prism.system import Instance, System
from mdplang.frontends.prism.tables import Rows, tabulated
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import (
    FALSE,
    ZERO,
    Expr,
    all_of,
    any_of,
    apply,
    constant,
    convert,
    lookup,
    pick,
    select,
    symbol,
    table,
)
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Action, Guard, Parameter, Scalar, Step, now
from mdplang.support.diagnostics import ModelError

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
    unchanged = {name: now(declared.variable) for name, declared in system.declared.items()}
    found = groups(system)
    names = Counter(map(_name, found))
    rewarded = {item.action.name for each in system.rewards for item in each.items if item.action}
    made = []
    for alike in _bundles(found, names):
        first = alike[0]
        lowering = Lowering(system, unchanged, names[_name(first)] > 1)
        if len(alike) == 1:
            made.append(Move(first.label, lowering.action(_name(first), first.parties)))
            continue
        action = lowering.action("", [[group.parties[0][0] for group in alike]], list(map(_name, alike)))
        positions = {group.label: position for position, group in enumerate(alike) if group.label in rewarded}
        bundle = Bundle(lowering.arguments[0].expr, positions) if first.label else None
        made.append(Move(first.label, action, bundle=bundle))
    return [*made, deadlock(unchanged, "deadlock" if "deadlock" not in names else "deadlock:loop")]


def _bundles(found: Sequence[Group], names: Mapping[str, int]) -> Iterable[list[Group]]:
    """Puts together a module's repeated commands that are each a whole action: those with labels, and the others."""
    bundles: dict[object, list[Group]] = defaultdict(list)
    for position, group in enumerate(found):
        first, is_alone = group.parties[0][0], len(group.parties) == len(group.parties[0]) == 1
        joins = isinstance(first.command, Repeat) and is_alone and names[_name(group)] == 1
        key = first.module.name.text, bool(group.label)
        bundles[key if joins else position].append(group)
    return bundles.values()


def deadlock(unchanged: Changes, name: str) -> Move:
    return Move(None, Action(name, Step(tuple(unchanged.values())), fallback=True))


def _name(group: Group) -> str:
    """The label, also a hidden one; or else the command's place."""
    first = group.parties[0][0]
    return group.label or first.module.scope.rename(first.command.action.name) or first.name


def _exclusive(guards: Sequence[Expr], tables: Sequence[Rows]) -> bool:
    known = [implied(guard) for guard in guards if guard is not FALSE]

    def shown(thorough: bool) -> bool:
        return exclusive([*known, *(ranges for rows in tables for ranges in rows.ranges(thorough))])

    return shown(thorough=False) or (not all(rows.is_keyed for rows in tables) and shown(thorough=True))


class Lowering:
    """Makes one action. If a `system` block gives others its name too, its arguments name all of its commands."""

    def __init__(self, system: System, unchanged: Changes, has_namesakes: bool) -> None:
        self.system, self.unchanged, self.has_namesakes = system, unchanged, has_namesakes
        self.guards, self.step = Builder(), Builder()
        self.parameters: list[Parameter] = []
        self.arguments: list[Scalar] = []
        self.writers: dict[str, str] = {}  # for each variable that is updated, by which module

    def action(self, name: str, parties: Sequence[Sequence[Placed]], names: Sequence[str] = ()) -> Action:
        """With `names`, one for each command of the only party, the action's argument is the one taken."""
        enabled, changes = [], self.unchanged.copy()
        for party in parties:
            alone, tables = (
                tabulated([placed.command for placed in party], party[0].module.scope) if party else ([], [])
            )
            if tables or names:
                enabled.append(self._tabulated_party(party, alone, tables, names, changes))
                continue
            guards = [module.scope.value(command.guard, self.guards, BOOL) for _, command, module in party]
            enabled.append(any_of(guards))
            changes |= self._party(party, guards)
        step, guard = self.step.step(changes.values()), self.guards.guard(all_of(enabled))
        span = parties[0][0].command.action.span
        return Action(name, step, span, guard, tuple(self.parameters), tuple(self.arguments))

    def _party(self, party: Sequence[Placed], guards: Sequence[Expr]) -> Changes:
        """What one module does."""
        known = [implied(guard) for guard in guards]
        chosen = self._chosen(party, guards, known)
        changes: Changes = {}
        for position in self.step.alternatives(chosen):
            self._merge(changes, chosen[position], self._command(party[position], known[position]))
        return changes

    def _merge(self, changes: Changes, chosen: Expr, own: Changes) -> None:
        for name, code in own.items():
            changes[name] = select(chosen, code, changes.get(name, self.unchanged[name]))

    def _tabulated_party(
        self,
        party: Sequence[Placed],
        alone: Sequence[int],
        tables: Sequence[Rows],
        names: Sequence[str],
        changes: Changes,
    ) -> Expr:
        """Adds what one module does to the changes, and returns whether it is enabled.

        A parameter runs over the enabled commands that stand alone, and then over each table's candidates.
        """
        module = party[0].module
        guards = [module.scope.value(party[position].command.guard, self.guards, BOOL) for position in alone]
        counts = [*(convert(guard, INT) for guard in guards), *(rows.count for rows in tables)]
        starts = list(accumulate(counts, initial=ZERO))
        index = symbol(f"command#{len(self.parameters)}", 0, max(starts[-1].high - 1, 0))
        chosen = [apply("le", start, index) & apply("lt", index, end) for start, end in pairwise(starts)]
        at = {number: (rows, rows.row(index - starts[number])) for number, rows in enumerate(tables, len(alone))}
        for number, (rows, row) in at.items():
            chosen[number] &= rows.guard(row)
        self.parameters.append(Parameter(index, starts[-1], Guard(any_of(chosen))))

        position = ZERO
        for number in self.step.alternatives(chosen):
            if number in at:
                rows, row = at[number]
                own, place = self._row(rows, row, module), lookup(rows.positions, row)
            else:
                own, place = self._command(party[alone[number]], implied(guards[number])), constant(alone[number])
            self._merge(changes, chosen[number], own)
            position = select(chosen[number], place, position)
        if names or self.has_namesakes or not _exclusive(guards, tables):
            self.arguments.append(Scalar(position, names or [placed.name for placed in party]))
        return any_of([*guards, *(rows.enabled() for rows in tables)])

    def _row(self, rows: Rows, row: Expr, module: Instance) -> Changes:
        placed = Placed(module.name.text, rows.first, module._replace(scope=rows.scope(row)))
        line = lookup(table(each.action.line for each in rows.statements if each.action), row)
        with rows.placing_faults(self.step, row):
            return self._command(placed, implied(rows.guard(row)), line)

    def _chosen(self, party: Sequence[Placed], guards: Sequence[Expr], known: Sequence[Ranges]) -> list[Expr]:
        """For each command, whether it is the one that its module runs."""
        live = [position for position, guard in enumerate(guards) if guard is not FALSE]
        names = [placed.name for placed in party]
        if len(live) > 1 and not exclusive([known[position] for position in live]):
            index = symbol(f"command#{len(self.parameters)}", 0, len(party) - 1)
            self.parameters.append(Parameter(index, constant(len(party)), Guard(pick(index, guards))))
            self.arguments.append(Scalar(index, names))
            return [FALSE if guard is FALSE else apply("eq", index, position) for position, guard in enumerate(guards)]
        if self.has_namesakes and party:
            index = ZERO
            for position in live:
                index = select(guards[position], position, index)
            self.arguments.append(Scalar(index, names))
        return list(guards) if len(live) > 1 else [constant(guard is not FALSE) for guard in guards]

    def _command(self, placed: Placed, known: Ranges, line: Expr | None = None) -> Changes:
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
        taken = Scalar(apply("add", index, 1))
        step.name_draw(placed.name, (Scalar(line), taken) if line else taken)
        names = dict.fromkeys(name for outcome in outcomes for name in outcome)
        return {name: pick(index, [each.get(name, self.unchanged[name]) for each in outcomes]) for name in names}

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
