"""From `.mdp` text to the IR.

    text --tokens, parser--> syntax --names, scoping, declarations, translation--> Program

`translation` handles the declarations, `blocks` the statements and `evaluation` the expressions. They compute with
`values`, which stand for lists, tables, strings and distributions, and of which only the scalars reach the IR.

- Values: `operators`, `functions`, `distributions` and `densities` are the built-ins. `loops` goes through lists.
  `grids` and `rounding` deal with lists of reals, and `variables` and `enums` with domains.
- Constants: `constants` and `data` are functions written in Python, and `conversion` hands values to and from them.
  `options` reads the values of `--set` and `--at`.
- Lines with a file of their own: `starts`, `objectives`, `constraints`, `shocks`, `waits` and `hidden`.
- Messages: `mistakes` words a syntax error, and `doubts` a warning. After an error, `resuming` looks for more in the
  syntax, and `recovery` in names and types. `limits` says how large a model may be.
- For other layers: `keywords` serves editors, and `vocabulary` the fitting of rules.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdplang.frontends.language import options, recovery
from mdplang.frontends.language.constants import CONSTANT_FUNCTIONS
from mdplang.frontends.language.data import DataFiles
from mdplang.frontends.language.evaluation import Evaluator
from mdplang.frontends.language.limits import DEEPEST_INLINED
from mdplang.frontends.language.names import Names
from mdplang.frontends.language.parser import parse_model
from mdplang.frontends.language.scoping import check_names
from mdplang.frontends.language.syntax import OBJECTIVES, Node
from mdplang.frontends.language.translation import declarations_of, program_of
from mdplang.ir.overrides import Overrides, Written
from mdplang.ir.program import Program
from mdplang.support.diagnostics import Error, LimitError, ModelError, Source, together, without_repeats

__all__ = ["CONSTANT_FUNCTIONS", "constant_value", "translate"]

FRAMES_PER_LEVEL = 12


def translate(source: Source, overrides: Overrides, functions: Mapping[str, Any], folder: Path) -> Program:
    """`functions` may be called on constants, and `csv` finds its files in `folder`."""

    def again(tree: Node) -> None:
        has_objective = overrides.objective or any(line.kind in OBJECTIVES for line in tree.args[1:])
        with _translating({}):
            given = overrides if has_objective else replace(overrides, objective="maximize reward")
            program_of(tree, given, functions, folder)

    def check_declarations(tree: Node) -> None:
        declarations_of(tree, overrides, functions, folder)

    with _translating(overrides.parameters):
        try:
            tree = parse_model(source)
        except ModelError as error:
            unknown = recovery.unknown_names(source, error, check_declarations)
            raise together(error, without_repeats(error, [*error.others, *unknown])) from None
        try:
            return program_of(tree, overrides, functions, folder)
        except ModelError as error:
            further = recovery.further_errors(tree, error, again)
            raise together(error, without_repeats(error, further)) from error.__cause__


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
        others = [options.blamed(other, parameters) for other in error.others]
        raise together(options.blamed(error, parameters), others) from error.__cause__
    except RecursionError:
        raise LimitError("the model's lists or definitions are nested too deeply") from None
    finally:
        sys.setrecursionlimit(limit)
