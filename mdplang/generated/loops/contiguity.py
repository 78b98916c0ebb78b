"""Tells when an index steps evenly from lane to lane, so that one plain load can stand for a gather."""

from __future__ import annotations

from typing import NamedTuple

from mdplang.ir.expressions import FALSE, TRUE, Expr, all_of, apply, constant, substitute
from mdplang.ir.interpreter import postorder
from mdplang.ir.operations import INT

MOST_PIECES = 6


class Line(NamedTuple):
    """Where `proviso` holds, the value in lane i is `first + slope * i`. Neither expression reads the lane."""

    first: Expr
    slope: int = 0
    proviso: Expr = TRUE  # typically, that no lane meets the end of a range


def line_of(root: Expr, lane: Expr, first: Expr, last: Expr) -> Line | None:
    """While the symbol `lane` runs from `first` to `last`. None if the expression is no line, as far as is known."""
    lines: dict[Expr, Line] = {}
    for expr in postorder([root], lambda expr: expr.args if lane in expr.symbols else ()):
        if lane not in expr.symbols:
            lines[expr] = Line(expr)
        elif expr is lane:
            lines[expr] = Line(first, 1)
        else:
            parts = [lines[arg] for arg in expr.args]
            line = _combined(expr, parts, last - first)
            if line is None:
                return None
            lines[expr] = line._replace(proviso=all_of([*(part.proviso for part in parts), line.proviso]))
    return None if lines[root].proviso is FALSE else lines[root]


def pieces_of(root: Expr, lane: Expr, first: Expr, last: Expr) -> list[tuple[Expr, Line]] | None:
    """An index that meets the end of a range, as a few lines of slope 0 or 1 with no proviso. Each comes with the
    condition that tells its lanes. None if it is not that simple."""
    pieces: list[tuple[Expr, Line]] = []
    pending = [(TRUE, root)]
    while pending:
        if len(pieces) + len(pending) > MOST_PIECES:
            return None
        where, index = pending.pop()
        line = line_of(index, lane, first, last)
        if line and line.proviso is TRUE and line.slope in (0, 1):
            pieces.append((where, line))
            continue
        sides = _sides(index, lane)
        if sides is None:
            return None
        pending += [(where & condition, side) for condition, side in sides]
    return pieces


def takes_first(extreme: Expr) -> Expr:
    """Where a `min` or a `max` equals its first argument."""
    return apply("le", *(extreme.args if extreme.op == "min" else extreme.args[::-1]))


def _sides(index: Expr, lane: Expr) -> list[tuple[Expr, Expr]] | None:
    """The index on each side of the first choice that it makes lane by lane, with that side's condition."""
    for expr in postorder([index], lambda expr: expr.args if expr.type is INT and lane in expr.symbols else ()):
        if expr.op in ("select", "int") and lane in (test := expr.args[0]).symbols:
            return [(side, substitute([index], {test: constant(side is test)})[0]) for side in (test, ~test)]
        if expr.op in ("min", "max") and lane in expr.symbols:
            test = takes_first(expr)
            return [
                (side, substitute([index], {expr: arg})[0]) for side, arg in zip((test, ~test), expr.args, strict=True)
            ]
    return None


def _combined(expr: Expr, parts: list[Line], span: Expr) -> Line | None:
    def at_first() -> Expr:
        return substitute([expr], {arg: part.first for arg, part in zip(expr.args, parts, strict=True)})[0]

    if expr.op == "reduce":
        return None
    if not any(part.slope for part in parts):
        return Line(at_first())
    if expr.op in ("select", "pick"):
        chooser, *items = parts
        is_line = chooser.slope == 0 and all(item.slope == items[0].slope for item in items)
        return Line(at_first(), items[0].slope) if is_line else None
    if len(parts) != 2 or expr.args[0].type is not INT:
        return None

    a, b = parts
    ends = [(a.first, b.first), (a.first + span * a.slope, b.first + span * b.slope)]
    match expr.op:
        case "add":
            return Line(at_first(), a.slope + b.slope)
        case "sub":
            return Line(at_first(), a.slope - b.slope)
        case "mul" if expr.args[0].is_constant or expr.args[1].is_constant:
            return Line(at_first(), a.slope * b.first.data if a.slope else b.slope * a.first.data)
        case "min" | "max" if a.slope == b.slope:
            return Line(at_first(), a.slope)
        case "min" | "max":  # the steeper one is usually the value, and the other a limit on it
            takes_a = abs(a.slope) > abs(b.slope)
            in_order = ends if takes_a == (expr.op == "min") else [(y, x) for x, y in ends]
            return (a if takes_a else b)._replace(proviso=all_of(apply("le", x, y) for x, y in in_order))
        case "lt" | "le":
            here, there = (apply(expr.op, x, y) for x, y in ends)
            return Line(here, 0, apply("eq", here, there))
        case "eq":
            below = all_of(apply("lt", x, y) for x, y in ends)
            above = all_of(apply("lt", y, x) for x, y in ends)
            return Line(FALSE, 0, below | above)
    return None
