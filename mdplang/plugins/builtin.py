"""What comes with mdplang, offered through the same hooks as any plugin's."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdplang.formats import FORMATS, Format
from mdplang.plugins.hooks import hookimpl
from mdplang.support.files import bundled, read_prism

if TYPE_CHECKING:
    from mdplang.ir.overrides import Overrides
    from mdplang.ir.program import Program

PRISM_SUFFIXES = (".prism", ".nm", ".pm", ".sm")


@hookimpl
def mdplang_problems() -> list[Callable[..., Any]]:
    from mdplang.plugins.generators import GENERATORS

    return [*map(_bundled_problem, sorted(bundled("problems").glob("*.mdp"))), *GENERATORS]


@hookimpl
def mdplang_functions() -> list[Callable[..., Any]]:
    from mdplang.frontends.language import CONSTANT_FUNCTIONS

    return list(CONSTANT_FUNCTIONS)


@hookimpl
def mdplang_formats() -> list[Format]:
    return [*FORMATS, Format(PRISM_SUFFIXES, _read_prism)]


def _bundled_problem(path: Path) -> Callable[[], Path]:
    def problem() -> Path:
        return path

    problem.__name__ = path.stem
    return problem


def _read_prism(path: Path, overrides: Overrides) -> Program:
    from mdplang.frontends import prism

    return prism.translate(read_prism(path), overrides)
