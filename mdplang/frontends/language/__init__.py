"""From `.mdp` text to the IR.

    text --tokens, parser--> syntax --names, scoping, declarations, translation--> Program

`translation` handles the declarations, `blocks` the statements and `evaluation` the expressions. They compute with
`values`, which stand for lists, tables, strings and distributions, and of which only the scalars reach the IR.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mdplang.frontends.language import options
from mdplang.frontends.language.constants import CONSTANT_FUNCTIONS
from mdplang.frontends.language.data import DataFiles
from mdplang.frontends.language.evaluation import Evaluator
from mdplang.frontends.language.limits import DEEPEST_INLINED
from mdplang.frontends.language.names import Names
from mdplang.frontends.language.parser import parse_model
from mdplang.frontends.language.scoping import check_names
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.translation import program_of
from mdplang.ir.overrides import Overrides, Written
from mdplang.ir.program import Program
from mdplang.support.diagnostics import Error, LimitError, Source

__all__ = ["CONSTANT_FUNCTIONS", "constant_value", "translate"]

FRAMES_PER_LEVEL = 12


def translate(source: Source, overrides: Overrides, functions: Mapping[str, Any], folder: Path) -> Program:
    """`functions` may be called on constants, and `csv` finds its files in `folder`."""
    with _translating(overrides.parameters):
        return program_of(parse_model(source), overrides, functions, folder)


def constant_value(text: str) -> Any:
    """The value, in Python's form, of an expression that stands outside any model."""
    with _translating({}):
        node = options.syntax_of("value", Written(text), known=())
        names = Names([], {function.__name__: function for function in CONSTANT_FUNCTIONS})
        check_names(names, [Node("value", node.span, (node,))])
        return Evaluator(names, DataFiles(Path()), {}).constant(node, {})


@contextmanager
def _translating(parameters: Mapping[str, Any]) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + FRAMES_PER_LEVEL * DEEPEST_INLINED)
    try:
        yield
    except Error as error:
        raise options.blamed(error, parameters) from error.__cause__
    except RecursionError:
        raise LimitError("the model's lists or definitions are nested too deeply") from None
    finally:
        sys.setrecursionlimit(limit)
