"""The syntax tree of a Python function, and errors that point into it."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType

from mdplang.support.diagnostics import Error


class KernelError(Error):
    """A kernel cannot be compiled."""


def refusal(function: FunctionType, line: int, reason: str) -> KernelError:
    file = function.__code__.co_filename
    return KernelError(f"{function.__name__} cannot be compiled, at {file}:{line}: {reason}")


def definition(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    definitions, compiled = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    # After an upgrade under a running process, the file is no longer the code that the cache's key stands for.
    if code not in compiled or code.co_firstlineno not in definitions:
        raise refusal(function, code.co_firstlineno, "its `def` is missing, or has changed since Python read it")
    return definitions[code.co_firstlineno]


@cache
def _parsed(text: str) -> tuple[dict[int, ast.FunctionDef], list[CodeType]]:
    """A file's functions by their first lines, and all the code in it."""
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return {}, []
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    by_line = {min([node.lineno] + [mark.lineno for mark in node.decorator_list]): node for node in functions}
    return by_line, list(_nested(compile(tree, "", "exec", dont_inherit=True)))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
