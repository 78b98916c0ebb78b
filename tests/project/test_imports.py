"""Imports run one way, in the order that docs/architecture.md gives, and never in a circle.

Every import statement counts: those inside functions, and those under `TYPE_CHECKING` too.
"""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "mdplang").rglob("*.py"))
}
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.MULTILINE)


def statements(node):
    """Like `ast.walk`, but quicker, as it does not enter expressions."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from statements(child)


def imported_by(path):
    for node in statements(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in names)


IMPORTS = {module: set(imported_by(path)) for module, path in PATHS.items()}


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def users_of(package, depth=1):
    """The folders, `depth` levels below mdplang/, that import anything from a package."""
    users = (module for module, names in IMPORTS.items() if any(is_within(name, package) for name in names))
    return {".".join(module.split(".")[1 : depth + 1]) for module in users} - {"", "__main__"}


def test_the_page_lists_every_layer():
    assert sorted(LAYERS) == sorted({module.split(".")[1] for module in PATHS if "." in module} - {"__main__"})


@pytest.mark.parametrize("layer", LAYERS)
def test_only_later_layers_import(layer):
    assert users_of(f"mdplang.{layer}") <= set(LAYERS[LAYERS.index(layer) :])


@pytest.mark.parametrize("layer", LAYERS)
def test_no_modules_import_each_other_in_a_circle(layer):
    """A circle through several layers would fail the test above."""
    graph = {module: names - {module} for module, names in IMPORTS.items() if is_within(module, f"mdplang.{layer}")}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_the_solvers_see_only_arrays():
    assert "solvers" not in users_of("mdplang.ir") | users_of("mdplang.compiler")


def test_the_compiler_sees_no_language():
    assert "compiler" not in users_of("mdplang.frontends")


def test_each_library_has_one_home():
    assert users_of("lark") == {"frontends"}
    assert users_of("llvmlite", depth=2) == {"support.native"}
    assert users_of("numba") == set()
    assert users_of("pickle") <= {"api", "sweeps"}  # between a sweep and its workers: no file is ever unpickled
