"""A small language for Markov decision processes, solved with proven error bounds.

    solution = mdplang.load("blackjack", limit=12).solve()
    solution.value, solution.action(total=9)

Names are imported when first used, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mdplang.analysis.lookup import Action as Action
    from mdplang.analysis.lookup import State as State
    from mdplang.api.model import Model as Model
    from mdplang.api.model import load as load
    from mdplang.api.model import loads as loads
    from mdplang.api.solution import Solution as Solution
    from mdplang.formats import Format as Format
    from mdplang.plugins.hooks import hookimpl as hookimpl
    from mdplang.support.diagnostics import Error as Error
    from mdplang.support.diagnostics import LimitError as LimitError
    from mdplang.support.diagnostics import ModelError as ModelError
    from mdplang.support.diagnostics import ModelWarning as ModelWarning
    from mdplang.support.diagnostics import UsageError as UsageError

_HOMES = {
    "Action": "analysis.lookup",
    "Error": "support.diagnostics",
    "Format": "formats",
    "LimitError": "support.diagnostics",
    "Model": "api.model",
    "ModelError": "support.diagnostics",
    "ModelWarning": "support.diagnostics",
    "Solution": "api.solution",
    "State": "analysis.lookup",
    "UsageError": "support.diagnostics",
    "hookimpl": "plugins.hooks",
    "load": "api.model",
    "loads": "api.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext mdplang` calls this, to add the `%%mdp` cell."""
    shell.register_magics(importlib.import_module(f"{__name__}.editors.magic").MdpMagics)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
