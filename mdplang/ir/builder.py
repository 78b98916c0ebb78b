"""Records a step's effects while a front end walks its source: checks, draws, rewards and `stop`.

Each effect is recorded under `path`, the condition under which the code being walked runs. So a fault on a branch
that is not taken does not count, although the branch's expressions are computed all the same.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mdplang.ir.expressions import FALSE, TRUE, ZERO, Expr, all_of, any_of, apply, clamp, convert, select, symbol
from mdplang.ir.operations import INT, REAL, SMALLEST
from mdplang.ir.program import Check, Draw, Drawn, Guard, Scalar, Shown, Step, scalars
from mdplang.ir.templates import Open
from mdplang.support.diagnostics import LimitError, Span

MOST_OUTCOMES = 10_000_000  # of one draw
MOST_DRAWS = 500  # one after another, in one block
ROUNDING = 1e-9  # how far a probability, or a sum of them, may be off

_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "mod", "**": "pow"}
_PLUS, _MINUS = convert(1.0), convert(-1.0)
_OVERFLOW_HINT = "integers have 64 bits; multiply by 1.0 first to compute with reals"


class Builder:
    def __init__(self, stopped: Expr = FALSE) -> None:
        self.branch = TRUE
        self.stopped = stopped
        self.checks: list[Check] = []
        self.draws: list[Draw] = []
        self.drawn: list[Drawn] = []
        self.rewards: list[Expr] = []
        self.tracks: list[tuple[str, Expr]] = []
        self._depth = 0  # the most draws on any path to this point

    @property
    def path(self) -> Expr:
        return apply("and", self.branch, apply("not", self.stopped))

    @contextmanager
    def assuming(self, condition: Expr) -> Iterator[None]:
        outer, self.branch = self.branch, apply("and", self.branch, condition)
        try:
            yield
        finally:
            self.branch = outer

    def alternatives(self, conditions: Iterable[Expr]) -> Iterator[int]:
        """Walks branches that exclude each other, assuming each condition in turn. Run it to its end.

        Their draws share indices, so a step with many branches has only as many draws as its deepest.
        """
        depth, stopped = self._depth, self.stopped
        deepest, stops = depth, [stopped]
        for position, condition in enumerate(conditions):
            with self.assuming(condition):
                yield position
            deepest = max(deepest, self._depth)
            stops.append(self.stopped)
            self._depth, self.stopped = depth, stopped
        self._depth, self.stopped = deepest, any_of(dict.fromkeys(stops))

    def check(
        self, fails: Expr, span: Span | None, message: str, *values: Expr | Shown, hint: str | None = None
    ) -> None:
        if fails is not FALSE:
            shown = tuple(Scalar(value) if isinstance(value, Expr) else value for value in values)
            self.include([Check(fails, span, message, shown, hint)])

    def limit(self, size: Expr, most: int, span: Span | None, message: str, hint: str) -> None:
        """`{0}` in the message stands for the size."""
        message += f", and the limit is {most:,}"
        self.include([Check(apply("lt", most, size), span, message, (Scalar(size),), hint, LimitError)])

    def include(self, checks: Iterable[Check]) -> None:
        """Adds checks that another builder recorded, such as those of a definition that was translated once."""
        for check in checks:
            if (fails := apply("and", self.path, check.fails)) is not FALSE:
                self.checks.append(replace(check, fails=fails))

    def raise_certain_fault(self) -> None:
        """Raises the first fault that happens whatever the state is. It is for expressions that must be constant."""
        for check in self.checks:
            if check.fails is TRUE and not any(value.expr.symbols for value in scalars(check.values)):
                raise check.error({})

    def draw(self, count: Expr, weight: Callable[[Expr], Expr], span: Span | None) -> Expr:
        """Draws an index below `count`, with probability `weight(index)`, which must record nothing itself."""
        self.limit(count, MOST_OUTCOMES, span, "this draw has {0} outcomes", "count in a larger unit")
        count = clamp(count, 1, MOST_OUTCOMES)
        if count.high == 1 or self.path is FALSE:
            return ZERO
        if self._depth == MOST_DRAWS:
            hint = "draw their total at once, as `binomial` does, or spread them over several steps"
            raise LimitError(f"this block makes more than {MOST_DRAWS} draws in a row", span, hint)
        if self._depth == len(self.draws):
            unused = Draw(symbol(f"draw#{self._depth}", 0, MOST_OUTCOMES - 1), convert(1), convert(1.0), span)
            self.draws.append(unused)
        other = self.draws[self._depth]  # what other branches draw at this depth
        index = apply("min", other.index, count.high - 1)
        count = select(self.path, count, other.count)
        chance = select(self.path, weight(index), other.weight)
        self.draws[self._depth] = replace(other, count=count, weight=chance)
        self._depth += 1
        return index

    def probabilities(
        self, chances: Sequence[tuple[Expr, Span | None]], span: Span | None, if_rates: str | None = None
    ) -> list[Expr]:
        """Checks the probabilities of one distribution, and returns them with their rounding scaled away.

        `if_rates` is the hint for numbers that are not negative, and sum to far more than 1.
        """
        total = sum((chance for chance, _ in chances), convert(0.0))
        if if_rates:
            look_like_rates = all_of(
                [
                    apply("le", 1.5, total),
                    apply("lt", total, math.inf),
                    *(apply("le", 0, chance) for chance, _ in chances),
                ]
            )
            self.check(
                look_like_rates, span, "these probabilities sum to {0}", total, hint=f"they must sum to 1; {if_rates}"
            )
        checked = [self.probability(chance, place) for chance, place in chances]
        scale = self.total_probability(total, span)
        return [apply("div", chance, scale) for chance in checked]

    def total_probability(self, total: Expr, span: Span | None) -> Expr:
        """Checks the sum of a distribution's probabilities, and returns what to divide them by."""
        hint = "they must sum to 1; write a fraction such as 1/3 in place of a rounded decimal"
        self.check(~is_about_one(total), span, "these probabilities sum to {0}", total, hint=hint)
        return convert(1.0) if total.is_number and apply("lt", apply("abs", total - 1.0), 1e-15) is TRUE else total

    def probability(self, chance: Expr, span: Span | None) -> Expr:
        """Checks that a number is a probability, and returns it within 0 and 1."""
        hint = "a probability lies between 0 and 1"
        self.check(~is_probability(chance), span, "this probability is {0}", chance, hint=hint)
        return apply("min", apply("max", chance, 0.0), 1.0)

    def name_draw(self, name: str, value: Shown) -> None:
        self.drawn.append(Drawn(self.path, name, value))

    def reward(self, amount: Expr, span: Span | None, is_cost: bool = False) -> None:
        """Each term is kept apart, so that it can be earned as soon as its own inputs are known."""
        message = "this gives a cost of {0}" if is_cost else "this gives a reward of {0}"
        hint = "a reward is a finite number or -inf, and a cost is a finite number or inf"
        for term in _terms(amount):
            gain = term * -1.0 if is_cost else term
            self.check(apply("not", apply("lt", gain, math.inf)), span, message, term, hint=hint)
            self.rewards.append(select(self.path, gain, 0.0))

    def track(self, name: str, amount: Expr) -> None:
        self.tracks += [(name, select(self.path, term, 0.0)) for term in _terms(amount) or [convert(0.0)]]

    def stop(self) -> None:
        self.stopped = apply("or", self.stopped, self.branch)

    def guard(self, holds: Expr) -> Guard:
        return Guard(holds, _distinct(self.checks))

    def step(self, next_codes: Iterable[Expr] = ()) -> Step:
        draws, rewards, tracks, drawn = tuple(self.draws), tuple(self.rewards), tuple(self.tracks), tuple(self.drawn)
        return Step(tuple(next_codes), draws, _distinct(self.checks), rewards, tracks, self.stopped, drawn)

    def arithmetic(self, sign: str, a: Expr, b: Expr, span: Span | None) -> Expr:
        """`+ - * / // % **` as the language means them, with their faults."""
        op, a, b = _NAMES[sign], convert(a, INT), convert(b, INT)
        if op in ("div", "floordiv", "mod"):
            self.check(apply("eq", b, 0), span, "division by zero", hint="test the divisor first, with `if` or `when`")
        if a.type is REAL or b.type is REAL or op == "div":
            return self._real_arithmetic(op, convert(a, REAL), convert(b, REAL), span)
        result = apply(op, a, b)
        if op == "pow":
            hint = "write the base as a real, such as 2.0"
            self.check(apply("lt", b, 0), span, "an integer cannot be raised to the negative power {0}", b, hint=hint)
            safe = result.low > SMALLEST and not result.is_constant
            overflows = FALSE if safe else wrapped(result, apply("pow", convert(a, REAL), b))
        elif op in ("floordiv", "mod"):
            overflows = all_of([convert(op == "floordiv"), apply("eq", a, SMALLEST), apply("eq", b, -1)])
        else:
            overflows = apply(f"{op}_overflows", a, b)
        self.check(overflows, span, f"{{0}} {sign} {{1}} overflows", a, b, hint=_OVERFLOW_HINT)
        return result

    def _real_arithmetic(self, op: str, a: Expr, b: Expr, span: Span | None) -> Expr:
        if op in ("floordiv", "mod"):
            rest = apply("fmod", a, b)
            opposed = apply("not", any_of([apply("eq", rest, 0), apply("eq", apply("lt", rest, 0), apply("lt", b, 0))]))
            rest = select(opposed, apply("add", rest, b), rest)
            quotient = apply("div", apply("sub", a, rest), b)
            whole = select(apply("lt", apply("abs", quotient), 2.0**53), apply("round", quotient), quotient)
            return rest if op == "mod" else whole
        if op == "pow":
            self.check(all_of([apply("eq", a, 0), apply("lt", b, 0)]), span, "division by zero: 0 to the power {0}", b)
            complex_result = all_of([apply("lt", a, 0), apply("lt", 0, apply("abs", apply("fmod", b, 1)))])
            self.check(complex_result, span, "{0} to the power {1} is not a real number", a, b)
        return apply(op, a, b)

    def function(self, name: str, x: Expr, span: Span | None) -> Expr:
        """`abs floor ceil round sqrt exp log sin cos` as the language means them. `log(0)` is `-inf`."""
        x = convert(x, INT)
        if name in ("floor", "ceil", "round"):
            if x.type is INT:
                return x
            fits = apply("lt", apply("abs", x), 2.0**63)
            self.check(apply("not", fits), span, f"{name}({{0}}) is not a 64-bit integer", x)
        elif name in ("sqrt", "log"):
            self.check(apply("lt", x, 0), span, f"{name}({{0}}) is not a real number", x)
        elif name == "abs" and x.type is INT:
            self.check(apply("eq", x, SMALLEST), span, "abs({0}) overflows", x, hint=_OVERFLOW_HINT)
        return apply(name, x)


def is_probability(chance: Expr) -> Expr:
    return apply("le", -ROUNDING, chance) & apply("le", chance, 1 + ROUNDING)


def is_about_one(total: Expr) -> Expr:
    return apply("le", apply("abs", total - 1.0), ROUNDING)


def wrapped(integer: Expr, real: Expr) -> Expr:
    """Whether an integer result has overflowed, given the same computed with reals."""
    return apply("lt", 2.0**62, apply("abs", real - integer))


def _distinct(checks: list[Check]) -> tuple[Check, ...]:
    first: dict[Expr, Check] = {}
    for check in checks:
        first.setdefault(check.fails, check)
    return tuple(first.values())


def _terms(amount: Expr, most: int = 256) -> list[Expr]:
    """Reals that add up to the amount. A sum is split only where it reads a draw."""
    terms: list[Expr] = []
    pending = [(convert(amount, REAL), _PLUS)]
    while pending:
        expr, factor = pending.pop()
        parts = _parts(expr) if len(terms) + len(pending) < most and _draws_in(expr) else None
        if parts:
            pending += [(part, factor * scale) for part, scale in reversed(parts)]
        elif not (expr.is_number and apply("eq", expr, 0) is TRUE):
            terms.append(apply("mul", convert(expr, REAL), factor))
    return terms


def _draws_in(expr: Expr) -> bool:
    """Whether it reads a draw, or a value that the action left, which may be one."""
    return any(name.data.startswith("draw#") or name.data.endswith("'") for name in expr.symbols)


def _parts(expr: Expr) -> list[tuple[Expr, Expr]] | None:
    """Splits a sum, a difference or a constant multiple into its parts, each with its factor."""
    if isinstance(expr, Open) and expr.present.op != expr.op:  # it folds to something else, such as a look-up
        return None
    a, b = (*expr.args, expr, expr)[:2]
    if expr.op in ("add", "sub"):
        return [(a, _PLUS), (b, _PLUS if expr.op == "add" else _MINUS)]
    if expr.op == "real":
        return [(a, _PLUS)]
    for part, factor in ((a, b), (b, a)):
        if expr.op == "mul" and factor.is_number:
            size = apply("abs", convert(factor, REAL))
            if apply("lt", 1e-100, size) & apply("lt", size, 1e100) is TRUE:
                return [(part, convert(factor, REAL))]
    return None
