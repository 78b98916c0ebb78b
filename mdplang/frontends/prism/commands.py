"""Commands to actions.

A command without a label is an action. A label is one action, however many commands carry it: each module that has the
label picks one of its enabled commands, by a parameter if their guards may overlap, and by the guards alone if not. So
the code grows with the sum of the modules' commands, and their product is formed only while exploring.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.composition import Group, Placed, groups
from mdplang.frontends.prism.operators import expect
from mdplang.frontends.prism.ranges import Ranges, exclusive, implied, never
from mdplang.frontends.prism.system import Instance, System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, ZERO, Expr, all_of, any_of, apply, constant, convert, pick, select, symbol
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.program import Action, Guard, Parameter, Scalar, Step, now
from mdplang.support.diagnostics import ModelError

IF_RATES = "if they are rates, declare the model as `ctmc`"

Changes = dict[str, Expr]
"""New codes, by the variables' names."""


class Move(NamedTuple):
    label: str | None  # as transition rewards name it: empty for `[]`, and None for a deadlock's self-loop
    action: Action
    racing: Mapping[str, Expr] | None = None  # a `ctmc` has one move for all labels: whether each is the one taken


def moves(system: System) -> list[Move]:
    """The last is the self-loop of a state that has no other."""
    unchanged = {name: now(declared.variable) for name, declared in system.declared.items()}
    found = groups(system)
    names = Counter(map(_name, found))
    made = [
        Move(group.label, Lowering(system, unchanged, names[_name(group)] > 1).action(_name(group), group.parties))
        for group in found
    ]
    return [*made, deadlock(unchanged, "deadlock" if "deadlock" not in names else "deadlock:loop")]


def deadlock(unchanged: Changes, name: str) -> Move:
    return Move(None, Action(name, Step(tuple(unchanged.values())), fallback=True))


def _name(group: Group) -> str:
    """The label, also a hidden one; or else the command's place."""
    first = group.parties[0][0]
    return group.label or first.module.scope.rename(first.command.action.name) or first.name


class Lowering:
    """Makes one action. If a `system` block gives others its name too, its arguments name all of its commands."""

    def __init__(self, system: System, unchanged: Changes, has_namesakes: bool) -> None:
        self.system, self.unchanged, self.has_namesakes = system, unchanged, has_namesakes
        self.guards, self.step = Builder(), Builder()
        self.parameters: list[Parameter] = []
        self.arguments: list[Scalar] = []
        self.writers: dict[str, str] = {}  # for each variable that is updated, by which module

    def action(self, name: str, parties: Sequence[Sequence[Placed]]) -> Action:
        enabled, changes = [], self.unchanged.copy()
        for party in parties:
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
            for name, code in self._command(party[position], known[position]).items():
                changes[name] = select(chosen[position], code, changes.get(name, self.unchanged[name]))
        return changes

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
