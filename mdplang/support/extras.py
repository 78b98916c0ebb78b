"""Libraries that are installed only on request."""

from __future__ import annotations

import importlib
from typing import Any

from mdplang.support import ulimit
from mdplang.support.diagnostics import ModelError


class MissingExtra(ModelError, ImportError):
    """An optional library is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Imports a module that comes with an extra, as in `import_extra("matplotlib.figure", "plot", "plotting")`."""
    try:
        with ulimit.explained():
            return importlib.import_module(module)
    except ImportError as problem:
        raise MissingExtra(
            f"{purpose} needs {module.partition('.')[0]}, which cannot be imported: {problem}",
            hint=f'install it with `pip install ".[{extra}]"` in the mdplang checkout',
        ) from None
