"""PRISM's literals, operators and functions, on values that have been translated."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from mdplang.frontends.prism.mistakes import FUNCTIONS
from mdplang.frontends.prism.syntax import Node
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import ZERO, Expr, apply, constant
from mdplang.ir.operations import BOOL, INT, LARGEST, REAL, Type
from mdplang.support.diagnostics import ModelError, Span

_DESCRIPTIONS = {BOOL: "a Boolean", INT: "an integer", REAL: "a double"}
_ARITIES = {"floor": 1, "ceil": 1, "round": 1, "pow": 2, "mod": 2, "log": 2}


def expect(kind: Type, value: Expr, span: Span) -> Expr:
    """The value, if it is of this type. An integer will do for a double."""
    if value.type is kind or (kind is REAL and value.type is INT):
        return value
    if kind is BOOL:
        hint = "compare it with something, as in `x>0`"
    elif value.type is BOOL:
        hint = "write `(condition ? 1 : 0)` to count with a condition"
    else:
        hint = "use floor, ceil or round; `/` always gives a double"
    wanted = "a number" if kind is REAL else _DESCRIPTIONS[kind]
    raise ModelError(f"this is {_DESCRIPTIONS[value.type]}, but {wanted} is needed", span, hint)


def expect_alike(first: Expr, second: Expr, span: Span) -> None:
    """Two Booleans, or two numbers."""
    expect(BOOL if first.type is BOOL else REAL, second, span)


def literal(node: Node) -> Expr:
    if node.text in ("true", "false"):
        return constant(node.text == "true")
    if not node.text.isdigit():
        return constant(float(node.text))
    digits = node.text.lstrip("0") or "0"
    if len(digits) > 19 or int(digits) > LARGEST:
        raise ModelError("this integer does not fit in 64 bits", node.span, "add `.0` to make it a double")
    return constant(int(digits))


def operate(builder: Builder, node: Node, values: Sequence[Expr]) -> Expr:
    """An operator that needs all of its operands."""
    sign = node.text
    if sign in ("=", "!="):
        expect_alike(values[0], values[1], node.args[1].span)
    else:
        _expect_all(BOOL if sign in ("!", "<=>") else REAL, node, values)
    a, b = values if len(values) == 2 else (ZERO, values[0])
    match sign:
        case "!":
            return apply("not", b)
        case "=" | "<=>":
            return apply("eq", a, b)
        case "!=":
            return apply("not", apply("eq", a, b))
        case "<" | "<=":
            return apply("lt" if sign == "<" else "le", a, b)
        case ">" | ">=":
            return apply("lt" if sign == ">" else "le", b, a)
        case "/":
            return apply("div", a, b)  # doubles follow IEEE 754, so x/0 is infinite
        case "^":
            return _power(builder, a, b, node.span)
    return builder.arithmetic(sign, a, b, node.span)


def call(builder: Builder, name: str, node: Node, values: Sequence[Expr]) -> Expr:
    span = node.span
    _expect_all(INT if name == "mod" else REAL, node, values)
    if name in ("min", "max"):
        return reduce(partial(apply, name), values)
    if name not in _ARITIES:
        raise ModelError(f"there is no function `{name}`", span, FUNCTIONS)
    if len(values) != _ARITIES[name]:
        hint = f"write {name}({'x' if _ARITIES[name] == 1 else 'x, y'})"
        raise ModelError(f"`{name}` takes {'one argument' if _ARITIES[name] == 1 else 'two arguments'}", span, hint)
    x, y = values[0], values[-1]
    match name:
        case "round":  # a tie goes up
            return x if x.type is INT else builder.function("floor", apply("add", x, 0.5), span)
        case "pow":
            return _power(builder, x, y, span)
        case "mod":
            builder.check(apply("le", y, 0), span, "mod({0}, {1}) has no value", x, y, hint="a modulus is positive")
            return apply("mod", x, y)
        case "log":
            return apply("div", apply("log", x), apply("log", y))
    return builder.function(name, x, span)


def _power(builder: Builder, a: Expr, b: Expr, span: Span) -> Expr:
    """Only that of two integers can fail."""
    return apply("pow", a, b) if REAL in (a.type, b.type) else builder.arithmetic("**", a, b, span)


def _expect_all(kind: Type, node: Node, values: Sequence[Expr]) -> None:
    for operand, value in zip(node.args, values, strict=True):
        expect(kind, value, operand.span)
