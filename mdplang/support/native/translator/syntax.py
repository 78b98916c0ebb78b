"""Translates statements and expressions. Each call of a Python function is translated in its place."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from mdplang.support.native.signatures import outer_names, rebuilt
from mdplang.support.native.translator import arithmetic, library
from mdplang.support.native.translator.code import Array, Code, Number, Unsupported, constant
from mdplang.support.native.translator.source import definition, refusal

RESULT = "return"  # the variable that holds a function's result: no other can have this name


def inline(code: Code, function: FunctionType, arguments: list, keywords: dict, calls: tuple) -> Any:
    """Writes the function's body, and returns its result. `calls` are the places that lead here, outermost first."""
    if len(set(calls)) < len(calls):
        raise Unsupported("a function cannot call itself")
    parameters = _bound(function, arguments, keywords)
    return _Body(code, function, calls).translate(parameters)


def _bound(function: Any, arguments: list, keywords: dict) -> dict[str, Any]:
    """The value of each parameter, defaults included."""
    signature = inspect.signature(function)
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as mismatch:
        raise Unsupported(f"the arguments do not fit: {mismatch}") from None
    defaults = {name: () if p.kind is p.VAR_POSITIONAL else p.default for name, p in signature.parameters.items()}
    return {name: given[name] if name in given else _known(default) for name, default in defaults.items()}


def _known(thing: Any) -> Any:
    """A Python object as a kernel's value."""
    if isinstance(thing, np.generic):
        thing = thing.item()
    if isinstance(thing, int | float):
        return constant(thing)
    if isinstance(thing, tuple):
        return rebuilt(type(thing), [_known(part) for part in thing])
    if thing is None or isinstance(thing, Number | ModuleType) or callable(thing):
        return thing
    raise Unsupported(f"a constant of type {type(thing).__name__} is not supported")


def _unsupported(node: ast.AST) -> Unsupported:
    return Unsupported(f"`{ast.unparse(node).splitlines()[0]}` is not supported")


class _Body:
    """One call of one function."""

    def __init__(self, code: Code, function: FunctionType, calls: tuple) -> None:
        self.code, self.function, self.calls = code, function, calls
        self.tree = definition(function)
        names = [node for node in ast.walk(self.tree) if isinstance(node, ast.Name)]
        self.assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        self.outer = outer_names(function)
        self.parameters: dict[str, Any] = {}
        self.loops: list[tuple[str, str]] = []  # where `continue` and `break` go
        self.exit = code.name()

    def translate(self, parameters: dict[str, Any]) -> Any:
        self.parameters = parameters
        for name, value in parameters.items():
            if name in self.assigned:
                self.assign(name, value)
        self.block(self.tree.body)
        with self.at(self.tree.body[-1]):
            if self.code.reachable:
                self.assign(RESULT, None)
            if not self.code.enter(self.exit):
                raise Unsupported("the function never returns")
        return self.read(RESULT)

    @contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        try:
            yield
        except Unsupported as reason:
            raise refusal(self.function, node.lineno, str(reason)) from None

    def assign(self, variable: Any, value: Any) -> None:
        """A variable is a name, or the node of an expression that can get its value in several ways."""
        self.code.assign((self.calls, variable), value)

    def read(self, variable: Any) -> Any:
        return self.code.read((self.calls, variable))

    # Statements

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.code.reachable:
                with self.at(statement):
                    self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        code = self.code
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Expr(expression):
                self.value(expression)
            case ast.Assign(targets, expression):
                value = self.value(expression)
                for target in targets:
                    self.store(target, value)
            case ast.AnnAssign(target, value=ast.expr() as expression):
                self.store(target, self.value(expression))
            case ast.AugAssign(ast.Subscript() as target, _, expression):
                array, indices = self.place(target)
                code.store(array, indices, self.binary(node, code.load(array, indices), self.value(expression)))
            case ast.AugAssign(target, _, expression):
                self.store(target, self.binary(node, self.value(target), self.value(expression)))
            case ast.If(test, body, orelse):
                yes, no, after = code.name(), code.name(), code.name()
                code.branch(self.value(test), yes, no)
                for label, statements in ((yes, body), (no, orelse)):
                    code.enter(label)
                    self.block(statements)
                    code.jump(after)
                code.enter(after)
            case ast.While() | ast.For():
                self.loop(node)
            case ast.Continue():
                code.jump(self.loops[-1][0])
            case ast.Break():
                code.jump(self.loops[-1][1])
            case ast.Return(result):
                self.assign(RESULT, result and self.value(result))
                code.jump(self.exit)
            case _:
                raise _unsupported(node)

    def loop(self, node: ast.While | ast.For) -> None:
        code = self.code
        test, body, again, exhausted, after = (code.name() for _ in range(5))
        if isinstance(node, ast.While):
            code.enter(test)
            code.branch(self.value(node.test), body, exhausted)
            code.enter(body)
        else:
            items = library.items(code, self.value(node.iter))
            self.assign(node, items.first)
            code.enter(test)
            place = self.read(node)
            code.branch(arithmetic.compare(code, ast.Lt, place, items.stop), body, exhausted)
            code.enter(body)
            self.store(node.target, items.at(place))
        self.loops.append((again, after))
        self.block(node.body)
        self.loops.pop()
        if code.enter(again) and isinstance(node, ast.For):
            self.assign(node, code.number(int, f"add nsw {place}, 1"))
        code.jump(test)
        code.enter(exhausted)
        self.block(node.orelse)
        code.enter(after)

    def store(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.assign(name, value)
            case ast.Subscript():
                self.code.store(*self.place(target), value)
            case ast.Tuple(targets):
                if not isinstance(value, tuple) or len(value) != len(targets):
                    raise Unsupported(f"a tuple of {len(targets)} values is needed here")
                for part_target, part in zip(targets, value, strict=True):
                    self.store(part_target, part)
            case _:
                raise _unsupported(target)

    def place(self, target: ast.Subscript) -> tuple[Array, tuple]:
        array, index = self.value(target.value), self.value(target.slice)
        if not isinstance(array, Array):
            raise Unsupported("only an array's elements can be changed")
        return array, index if isinstance(index, tuple) else (index,)

    # Expressions

    def value(self, node: ast.expr) -> Any:
        code = self.code
        match node:
            case ast.Name(name):
                return self.named(name)
            case ast.Constant(thing):
                return _known(thing)
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(whole, ast.Slice(start, stop, None)):
                return library.sliced(code, self.value(whole), start and self.value(start), stop and self.value(stop))
            case ast.Subscript(whole, index):
                return library.element(code, self.value(whole), self.value(index))
            case ast.Tuple(parts):
                return tuple(self.values(parts))
            case ast.UnaryOp(operator, operand):
                return arithmetic.unary(code, type(operator), self.value(operand))
            case ast.BinOp(left, _, right):
                return self.binary(node, self.value(left), self.value(right))
            case ast.BoolOp(operator, operands):
                return self.short_circuit(node, map(self.value, operands), len(operands), isinstance(operator, ast.And))
            case ast.Compare(ops=operators):
                return self.short_circuit(node, self.comparisons(node), len(operators), True)
            case ast.IfExp():
                return self.conditional(node)
            case ast.NamedExpr(target, expression):
                self.store(target, value := self.value(expression))
                return value
            case ast.Call():
                return self.call(node)
        raise _unsupported(node)

    def values(self, nodes: list[ast.expr]) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.value(node))
            elif isinstance(parts := self.value(node.value), tuple):
                found += parts
            else:
                raise Unsupported("only a tuple can be unpacked")
        return found

    def named(self, name: str) -> Any:
        if name in self.assigned:
            return self.read(name)
        if name in self.parameters:
            return self.parameters[name]
        if name in self.outer:
            return _known(self.outer[name])
        raise Unsupported(f"`{name}` is not defined")

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Array) and name == "shape":
            return tuple(Number(int, size) for size in owner.shape)
        if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
            return getattr(owner, name)
        if isinstance(owner, ModuleType | type) and hasattr(owner, name):
            return _known(getattr(owner, name))
        raise Unsupported(f"`.{name}` is not an array's shape, a named tuple's field or a module's member")

    def binary(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Number:
        function: Any = arithmetic.in_python(type(node.op), left, right)
        if function:
            return inline(self.code, function, [left, right], {}, (*self.calls, node))
        return arithmetic.binary(self.code, type(node.op), left, right)

    def comparisons(self, node: ast.Compare) -> Iterator[Number]:
        left = self.value(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            right = self.value(operand)
            yield arithmetic.compare(self.code, type(operator), left, right)
            left = right

    def short_circuit(self, node: ast.expr, operands: Iterator[Any], count: int, goes_on_if: bool) -> Any:
        """`and` or `or`. Taking an operand from the iterator writes its code."""
        if count == 1:
            return next(operands)
        after = self.code.name()
        for operand in operands:
            self.assign(node, operand)
            more = self.code.name()
            self.code.branch(operand, *((more, after) if goes_on_if else (after, more)))
            if not self.code.enter(more):
                break
        self.code.enter(after)
        return self.read(node)

    def conditional(self, node: ast.IfExp) -> Any:
        yes, no, after = self.code.name(), self.code.name(), self.code.name()
        self.code.branch(self.value(node.test), yes, no)
        for label, expression in ((yes, node.body), (no, node.orelse)):
            if self.code.enter(label):
                self.assign(node, self.value(expression))
                self.code.jump(after)
        self.code.enter(after)
        return self.read(node)

    def call(self, node: ast.Call) -> Any:
        function = inspect.unwrap(self.value(node.func))  # a kernel is called as the function that it wraps
        arguments = self.values(node.args)
        keywords = {keyword.arg or "**": self.value(keyword.value) for keyword in node.keywords}
        if function in library.FUNCTIONS:
            _bound(library.FUNCTIONS[function], [self.code, *arguments], keywords)
            return library.FUNCTIONS[function](self.code, *arguments, **keywords)
        if isinstance(function, FunctionType) and not function.__module__.startswith("numpy"):
            return inline(self.code, function, arguments, keywords, (*self.calls, node))
        if isinstance(function, type) and hasattr(function, "_fields"):
            return function(**_bound(function, arguments, keywords))
        raise Unsupported(f"a kernel cannot call `{ast.unparse(node.func)}`")
