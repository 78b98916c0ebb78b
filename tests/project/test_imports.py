"""Imports run one way, in the order that docs/architecture.md gives."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = sorted(
    path for path in (ROOT / "mdplang").rglob("*.py") if path.parent.name != "mdplang" or path.stem[0] != "_"
)
LAYERS = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.MULTILINE)


def layer_of(path):
    return path.relative_to(ROOT / "mdplang").parts[0].removesuffix(".py")


def imported_by(path):
    """Dotted names, wherever in the file they are imported."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def users_of(prefix):
    return {layer_of(path) for path in MODULES for name in imported_by(path) if f"{name}.".startswith(f"{prefix}.")}


def test_the_page_lists_every_layer():
    assert sorted(LAYERS) == sorted({layer_of(path) for path in MODULES})


@pytest.mark.parametrize("layer", LAYERS)
def test_only_later_layers_import(layer):
    assert users_of(f"mdplang.{layer}") <= set(LAYERS[LAYERS.index(layer) :])


def test_the_solvers_see_only_arrays():
    assert "solvers" not in users_of("mdplang.ir") | users_of("mdplang.compiler")


def test_the_compiler_sees_no_language():
    assert "compiler" not in users_of("mdplang.frontends.language") | users_of("mdplang.frontends.prism")


def test_each_library_has_one_home():
    assert users_of("lark") == {"language", "prism"}
    assert users_of("llvmlite") == {"native"}
    assert users_of("numba") == set()
    assert users_of("pickle") == {"api"}  # between a sweep and its workers: no file is ever unpickled
