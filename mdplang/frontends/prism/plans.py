"""Any property as a plan. Each operator becomes a symbol, and `Scope` translates the expression around those."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mdplang.arrays import Criterion
from mdplang.frontends.prism import properties, rewards
from mdplang.frontends.prism.mistakes import LTL, unsupported
from mdplang.frontends.prism.parser import Property
from mdplang.frontends.prism.properties import Question
from mdplang.frontends.prism.syntax import Node, Path, Query, below
from mdplang.frontends.prism.system import System
from mdplang.frontends.prism.written import AsWritten
from mdplang.ir import properties as plan
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, Expr, apply, constant, convert, select, symbol
from mdplang.ir.operations import BOOL, INT, REAL, Type
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Check, Program
from mdplang.support.diagnostics import LimitError, ModelError, UsageError, did_you_mean

FILTERS: dict[str, tuple[Type | None, Type | None]] = {  # what each takes and gives; None is any type, and the same
    **dict.fromkeys(["min", "max", "sum"], (REAL, None)),
    **dict.fromkeys(["avg", "range"], (REAL, REAL)),
    **dict.fromkeys(["argmin", "argmax"], (REAL, BOOL)),
    **dict.fromkeys(["forall", "exists"], (BOOL, BOOL)),
    **dict.fromkeys(["first", "state", "print", "printall", "store"], (None, None)),
    "count": (BOOL, INT),
}
NOTHING = constant(0.0)


class Aim(NamedTuple):
    """How a path's probability is asked for."""

    maximize: bool
    roughly: bool = False  # only whether it is 0, or 1
    on_graph: bool = False  # for CTL: it is above 0 wherever there is a path, even one of probability 0

    @property
    def opposed(self) -> Aim:
        return self._replace(maximize=not self.maximize)


class Planner:
    """Plans the properties of one model. `program` makes the program of a question."""

    def __init__(
        self, system: System, listed: Sequence[Property], overrides: Overrides, program: Callable[[Question], Program]
    ) -> None:
        self.system, self.scope, self.listed = system, system.scope, listed
        self.overrides, self.program = overrides, program
        self.written = AsWritten(system, overrides.parameters)
        self._titles = properties.titles(listed, self.scope)
        self._symbols: dict[plan.Operator, Expr] = {}
        self._operators: dict[Expr, plan.Operator] = {}
        self._named: dict[str, Expr | None] = {}  # None while it is being planned
        self._stand_ins = 0

    def plan_of(self, asked: Property) -> plan.Plan:
        for option in ("horizon", "discount"):
            if getattr(self.overrides, option) is not None:
                hint = "it applies to one plain property; write the bound or the discount in the property"
                raise UsageError(f"--{option} does not apply to this property", asked.span, hint)
        self._named = {title: known for title, known in self._named.items() if known}
        node = asked.parse(self.scope)
        try:
            if node.kind == "filter" and node.text == "range":
                return plan.Plan(self._filter(node), self._operators)
            if node.kind == "multi":
                return plan.Plan(self._multi(node), self._operators)
            return plan.Plan(self._value(node, as_written=False), self._operators)
        except RecursionError:
            raise LimitError("this property is nested too deeply", asked.span, "name some of its parts") from None

    # ---- Expressions

    def _value(self, node: Node, kind: Type | None = None, as_written: bool = True) -> Expr:
        builder = Builder()
        if as_written or not properties.is_condition(node, self._titles):
            node = self._with_symbols(node)
        value = self.scope.value(node, builder, kind)
        checks = builder.guard(TRUE).checks
        return self._symbol(plan.Guarded(value, checks), value.type) if checks else value

    def _with_symbols(self, node: Node) -> Node:
        """The expression with a name in place of each operator, and of each double that an operator meets."""
        if properties.is_condition(node, self._titles):
            builder = Builder()
            if self.scope.value(node, builder).type is not REAL:
                return node
            return self._stand_in(node, self.written.number(node), builder.checks)
        match node.kind:
            case "name":
                value = self._reference(node)
            case "query":
                value = self._query(node.detail)
            case "quantifier":
                value = self._quantified(node)
            case "filter" if node.text == "range":
                raise ModelError("a range cannot be part of an expression", node.span, "use `min` and `max` filters")
            case "filter":
                value = self._filter(node)
            case "multi":
                raise unsupported("expressions around `multi`", node.span, "ask it as a property of its own")
            case "path":
                hint = "put it in brackets after an operator, as in `P=? [F x=1]`"
                raise ModelError(f"`{node.text}` is about a path, but here there is none", node.detail.span, hint)
            case _:
                return node._replace(args=tuple(map(self._with_symbols, node.args)))
        return self._stand_in(node, value)

    def _stand_in(self, node: Node, value: Expr, checks: Sequence[Check] = ()) -> Node:
        self._stand_ins += 1
        self.scope.bind(name := f"#{self._stand_ins}", value, checks)
        return Node("name", name, node.span)

    def _symbol(self, operator: plan.Operator, kind: Type = REAL) -> Expr:
        if operator not in self._symbols:
            self._symbols[operator] = symbol(f"result#{len(self._symbols)}", kind=kind)
            self._operators[self._symbols[operator]] = operator
        return self._symbols[operator]

    def _reference(self, name: Node) -> Expr:
        if name.text not in self._named:
            self._named[name.text] = None
            other = properties.titled(self.listed, name.text[1:-1])
            assert other
            self._named[name.text] = self._value(other.parse(self.scope))
        if (value := self._named[name.text]) is None:
            raise ModelError(f"{name.text} is defined in terms of itself", name.span, "break the cycle of properties")
        return value

    def _filter(self, node: Node) -> Expr:
        if node.text not in FILTERS:
            hint = did_you_mean(node.text, FILTERS) or f"the filters are {', '.join(FILTERS)}"
            raise ModelError(f"there is no filter `{node.text}`", node.span, hint)
        takes, gives = FILTERS[node.text]
        value = convert(self._value(node.args[0], takes), REAL if gives is REAL else BOOL)
        states = TRUE if len(node.args) == 1 else None if node.args[1].text == '"init"' else self._holds(node.args[1])
        return self._symbol(plan.Filter(node.text, value, states, node.span), gives or value.type)

    def _holds(self, node: Node | None) -> Expr:
        return self._value(node, BOOL) if node else TRUE

    def _decided(self, node: Node) -> Expr:
        condition = self._holds(node)
        return condition if condition.is_constant else self._symbol(plan.Decided(condition), BOOL)

    # ---- P, R, S, E and A

    def _query(self, query: Query) -> Expr:
        maximize, threshold = properties.maximizes(query, self.system), properties.threshold(query, self.system)
        if query.operator == "P":
            roughly = threshold is not None and threshold.bound in (0, 1)
            value = self._chance(query.path, Aim(maximize, roughly))
            value = self._symbol(plan.Roughly(value)) if roughly else value
        elif query.operator == "S":
            value = self._symbol(plan.Earn(Criterion.AVERAGE, self._holds(query.path), maximize))
            value = apply("min", apply("max", value, 0.0), 1.0)
        else:
            value = self._expectation(query, maximize)
        if query.threshold is None:
            return value
        relation, bound = query.threshold[0], self.written.number(query.threshold[1])
        smaller, larger = (value, bound) if relation in ("<", "<=") else (bound, value)
        return apply("le" if "=" in relation else "lt", smaller, larger)

    def _expectation(self, query: Query, maximize: bool) -> Expr:
        items, title = properties.earned(query, self.system)
        earnings = title if query.operator == "R" else TRUE
        if not properties.is_reward_path(query.path):
            return self._cost(query.path, earnings, maximize)
        path = properties.reward_path(query, self.system)
        if path.target and _has_path(path.target):
            raise unsupported(f"rewards over {LTL}", query.path.span)
        discount = properties.discount(path, self.system)
        _, last = properties.window(path, self.system)
        if path.operator == "I":
            at_end = NOTHING
            for _, guard, amount in (item for item in items if item.action is None):
                at_end += self._value(Node("conditional", "?", amount.span, (guard, amount, _zero(amount))), REAL)
            return self._symbol(plan.Steps(last or 0, at_end, maximize, earnings=FALSE))
        if last is not None:
            return self._symbol(plan.Steps(last, NOTHING, maximize, earnings=earnings, discount=discount))
        if path.operator == "S":
            return self._symbol(plan.Earn(Criterion.AVERAGE, earnings, maximize))
        goal = self._holds(path.target) if path.target else FALSE
        criterion = Criterion.UNTIL if path.target and discount == 1 else Criterion.SUM
        return self._symbol(plan.Earn(criterion, earnings, maximize, goal, discount=discount))

    def _cost(self, node: Node, earnings: plan.Earnings, maximize: bool, negated: bool = False) -> Expr:
        """The reward until a run is known to match a path formula, or its negation. It is infinite if it may not."""

        def of_operator(path: Path, negated: bool) -> Expr:
            if path.steps or path.discount:
                raise unsupported("bounds and discounts in a reward's path", path.span, "bound `C`, as in C<=10")
            assert path.target
            if path.operator == "X":
                later = self._cost(path.target, earnings, maximize, negated)
                return self._symbol(plan.Steps(1, later, maximize, earnings=earnings))
            a, b, is_negation = self._as_until(path)
            if negated != is_negation:
                hint = "it must be known after some step that the path holds, as with F, U and X"
                raise unsupported("rewards over paths that may last for ever", node.span, hint)
            return self._symbol(plan.Earn(Criterion.UNTIL, earnings, maximize, goal=b, missed=~a & ~b))

        return self._by_first_state(node, negated, of_operator, matched=0.0, failed=math.inf)

    def _quantified(self, node: Node) -> Expr:
        """All paths have a property if none has its opposite."""
        is_universal = node.text == "A"
        chance = self._chance(node.args[0], Aim(maximize=True, roughly=True, on_graph=True), is_universal)
        exists = apply("lt", 0.0, self._symbol(plan.Roughly(chance)))
        return ~exists if is_universal else exists

    # ---- Paths

    def _chance(self, node: Node, aim: Aim, negated: bool = False) -> Expr:
        """The probability of a path formula, or of its negation."""
        return self._by_first_state(node, negated, partial(self._temporal, aim), matched=1.0, failed=0.0)

    def _by_first_state(
        self, node: Node, negated: bool, of_operator: Callable[[Path, bool], Expr], matched: float, failed: float
    ) -> Expr:
        """A path formula's value: that of its one operator, or of its negation, unless the first state settles it."""
        paths = _paths(node)
        if not paths:
            return select(self._decided(node), *((failed, matched) if negated else (matched, failed)))
        if len(paths) > 1:
            raise unsupported(LTL, paths[1].detail.span)
        if node.kind == "path":
            return of_operator(node.detail, negated)
        # The conditions around the operator tell, in each state, whether it must hold, must not, or neither.
        if_so, if_not = (self._decided(_assuming(node, paths[0], truth)) for truth in ("true", "false"))
        if negated:
            if_so, if_not = ~if_so, ~if_not
        holds = NOTHING if if_so & ~if_not is FALSE else of_operator(paths[0].detail, False)
        fails = NOTHING if if_not & ~if_so is FALSE else of_operator(paths[0].detail, True)
        return select(if_so, select(if_not, matched, holds), select(if_not, fails, failed))

    def _temporal(self, aim: Aim, path: Path, negated: bool) -> Expr:
        properties.check_probability_path(path)
        assert path.target
        if path.operator == "X":
            return self._symbol(
                plan.Steps(1, self._chance(path.target, aim, negated), aim.maximize, roughly=aim.roughly)
            )
        a, b, is_negation = self._as_until(path)
        negated ^= is_negation
        if path.steps and path.steps.structure:
            return self._within_reward(path, a, b, aim, negated)
        first, last = properties.window(path, self.system)
        chance = self._until(a, b, None if last is None else last - first, aim, negated)
        if first == 0:
            return chance
        goal, missed = (~a, FALSE) if negated else (FALSE, ~a)
        return self._symbol(plan.Steps(first, chance, aim.maximize, goal, missed, aim.roughly))

    def _as_until(self, path: Path) -> tuple[Expr, Expr, bool]:
        """The two sides of an until, and whether the path is its negation."""
        if inner := [each for side in (path.meanwhile, path.target) if side for each in _paths(side)]:
            raise unsupported(LTL, inner[0].detail.span)
        if path.operator == "W" and path.steps and path.steps.relation not in ("<", "<="):
            raise unsupported("lower bounds on `W`", path.span, "`U` and `R` take them")
        a, b = self._holds(path.meanwhile), self._holds(path.target)
        negations = {"G": (TRUE, ~b), "R": (~a, ~b), "W": (a & ~b, ~a & ~b)}
        return *negations.get(path.operator, (a, b)), path.operator in negations

    def _until(self, a: Expr, b: Expr, steps: int | None, aim: Aim, negated: bool) -> Expr:
        goal, missed = (~a & ~b, b) if negated else (b, ~a & ~b)
        if steps is not None:
            final = convert(self._symbol(plan.Decided(~b if negated else b), BOOL), REAL)
            return self._symbol(plan.Steps(steps, final, aim.maximize, goal, missed, aim.roughly))
        if not negated:
            return self._symbol(plan.Reach(goal, missed, aim.maximize, aim.roughly))
        if aim.on_graph:
            return convert(self._symbol(plan.Avoid(goal, missed), BOOL), REAL)
        if not (aim.maximize or self.system.is_chain):
            return self._symbol(plan.Complement(self._until(a, b, None, aim.opposed, False)))
        # To fail is to get to a state from which failure can be made certain. This loses no digits to a subtraction.
        least = self._symbol(plan.Roughly(self._until(a, b, None, Aim(maximize=False, roughly=True), False)))
        return self._symbol(plan.Reach(apply("eq", least, 0.0), missed, True, aim.roughly))

    def _within_reward(self, path: Path, a: Expr, b: Expr, aim: Aim, negated: bool) -> Expr:
        if aim.on_graph or any(name in self._operators for name in a.symbols | b.symbols):
            raise unsupported("reward bounds in CTL, and around nested properties,", path.span)
        asked = properties.reaching(path, self.system, self.overrides, (a, b))
        objective = replace(asked.objective, maximize=aim.maximize != negated)
        assert asked.counter and path.steps
        title = rewards.title_of(self.system, rewards.structure(self.system, path.steps.structure, path.span))
        program, reach = (
            self.program(asked._replace(objective=objective)),
            plan.Reach(b, ~a, objective.maximize, aim.roughly),
        )
        is_below = path.steps.relation in ("<", "<=")
        chance = self._symbol(plan.Unfolded(program, reach, title, asked.counter.variable.high, is_below))
        return self._symbol(plan.Complement(chance)) if negated else chance

    # ---- Several objectives

    def _multi(self, node: Node) -> Expr:
        concerns = tuple(map(self._concern, node.args))
        if sum(each.bound is None for each in concerns) > 2:
            raise unsupported("Pareto curves of more than two objectives", node.span, "give the others thresholds")
        return self._symbol(plan.Multi(concerns))

    def _concern(self, node: Node) -> plan.Concern:
        refusal = unsupported(
            "objectives like this in `multi`", node.span, "it takes P with F, G, U, W or R, and R with C"
        )
        if node.kind != "query" or node.detail.operator not in ("P", "R"):
            raise refusal
        query = node.detail
        threshold = properties.threshold(query, self.system)
        if threshold and (query.direction or "=" not in threshold.relation):
            raise unsupported("thresholds other than `>=` and `<=` in `multi`", node.span, "write it as in P>=0.5")
        maximize = threshold.relation == ">=" if threshold else properties.maximizes(query, self.system)
        bound = threshold.bound if threshold else None
        if len(paths := _paths(query.path)) > 1:
            raise unsupported(LTL, paths[1].detail.span)
        if query.operator == "R":
            path = properties.reward_path(query, self.system)
            if path.operator != "C" or path.discount:
                raise refusal
            _, steps = properties.window(path, self.system)
            last = None if steps is None else steps - 1
            return plan.Concern(maximize, bound, 0, last, properties.earned(query, self.system)[1])
        node, negated = query.path, False
        if not paths:  # a condition on the first state
            return plan.Concern(maximize, bound, 0, 0, None, self._holds(node))
        while node.text == "!":
            node, negated = node.args[0], not negated
        if node.kind != "path" or (path := node.detail).operator == "X" or (path.steps and path.steps.structure):
            raise refusal
        properties.check_probability_path(path)
        a, b, is_negation = self._as_until(path)
        return plan.Concern(maximize, bound, *properties.window(path, self.system), None, b, ~a, negated != is_negation)


def _paths(node: Node) -> list[Node]:
    """The outermost path operators, but for those of nested properties."""
    return [each for each in below(node) if each.kind == "path"]


def _has_path(node: Node) -> bool:
    return bool(_paths(node))


def _assuming(node: Node, path: Node, truth: str) -> Node:
    if node is path:
        return Node("literal", truth, node.span)
    return node._replace(args=tuple(_assuming(each, path, truth) for each in node.args)) if _has_path(node) else node


def _zero(place: Node) -> Node:
    return Node("literal", "0.0", place.span)
