"""The initial states: from the variables' declarations, from `init ... endinit`, or from `--at`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mdplang.arrays import Variable, show_value
from mdplang.frontends.prism.ranges import implied, possible
from mdplang.frontends.prism.settings import given
from mdplang.frontends.prism.system import UNBOUNDED, Declared, System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, Expr, all_of, apply, constant, substitute, symbol
from mdplang.ir.operations import BOOL, INT
from mdplang.ir.program import Action, Check, Guard, Parameter, Step, now, substituted
from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean


class InitialStates:
    def __init__(self, system: System) -> None:
        self.system, self.builder = system, Builder()
        self.variables = {name: declared.variable for name, declared in system.declared.items()}
        if system.init is None:
            codes = {name: _initial(declared) for name, declared in system.declared.items()}
            self.condition = all_of(apply("eq", now(self.variables[name]), code) for name, code in codes.items())
            self.ranges = {name: (code, code) for name, code in codes.items()}
            return
        if clash := next((each.initial for each in system.declared.values() if each.initial), None):
            hint = "move it into the block"
            raise ModelError("with an `init ... endinit` block, a variable has no initial value", clash.span, hint)
        self.condition = system.scope.value(system.init, self.builder, BOOL)
        known = implied(self.condition)
        self.ranges = {name: known.get(now(v), (v.low, v.high)) for name, v in self.variables.items()}
        if self.condition is FALSE or any(low > high for low, high in self.ranges.values()):
            raise ModelError("no state meets this condition", system.init.span, "a model needs an initial state")

    def action(self, at: Mapping[str, Any] | None) -> Action:
        return self._at(at) if at else self._all()

    def _all(self) -> Action:
        """A start action with a parameter for each variable that may take several values.

        After each parameter a guard drops the partial assignments that can no longer meet the condition.
        """
        codes: dict[Expr, Expr] = {}
        indices = []
        for name, (low, high) in self.ranges.items():
            code = constant(low)
            if low < high:
                indices.append(symbol(f"start#{name}", 0, high - low))
                code = apply("add", indices[-1], low)
            codes[now(self.variables[name])] = code
        step = Step(tuple(codes.values()))
        [condition] = substitute([self.condition], codes)
        guards = [Guard(possible(condition, frozenset(indices[known:]))) for known in range(len(indices))]
        guards.append(Guard(condition, tuple(_substituted(check, codes) for check in self.builder.checks)))
        parameters = (Parameter(i, constant(i.high + 1), guard) for i, guard in zip(indices, guards[1:], strict=True))
        return Action("start", step, self.system.init.span if self.system.init else None, guards[0], tuple(parameters))

    def _at(self, at: Mapping[str, Any]) -> Action:
        codes = {name: low for name, (low, high) in self.ranges.items() if low == high}
        for name, value in at.items():
            if name not in self.variables:
                hint = did_you_mean(str(name), self.variables) or f"the variables are {', '.join(self.variables)}"
                raise UsageError(f"there is no state variable `{name}`", hint=hint)
            codes[name] = self._code(self.variables[name], value)
        if missing := [name for name in self.variables if name not in codes]:
            hint = "name in --at every variable that `init ... endinit` leaves open: " + ", ".join(missing)
            raise UsageError(f"`{missing[0]}` has no single initial value", hint=hint)
        return Action("start", Step(tuple(constant(codes[name]) for name in self.variables)))

    def _code(self, variable: Variable, value: Any) -> int:
        found = given(self.system.scope, "--at", variable.name, value, "bool" if variable.values else "int")
        if not variable.low <= found <= variable.high:
            hint = f"its range is {variable.low}..{variable.high}"
            raise UsageError(f"`{variable.name}` cannot be {show_value(found)}", hint=hint)
        return int(found)


def _initial(declared: Declared) -> int:
    variable, _, node, scope = declared
    if node is None:
        return 0 if (variable.low, variable.high) == UNBOUNDED else variable.low
    code = int(scope.constant(node, BOOL if variable.values else INT))
    if not variable.low <= code <= variable.high:
        message = f"`{variable.name}` starts at {code}, which is outside its range {variable.low}..{variable.high}"
        raise ModelError(message, node.span, "widen the range, or change the initial value")
    return code


def _substituted(check: Check, codes: dict[Expr, Expr]) -> Check:
    [fails] = substitute([check.fails], codes)
    return replace(check, fails=fails, values=substituted(check.values, codes))
