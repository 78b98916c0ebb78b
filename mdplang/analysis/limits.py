"""How a policy stands against a constraint."""

from __future__ import annotations

from typing import NamedTuple


class Limit(NamedTuple):
    """A `subject to` line, with the value of its track under a policy, and bounds on that."""

    name: str
    relation: str  # "<=" or ">="
    limit: float
    value: float
    lower: float
    upper: float
    met: bool  # to within the tolerance
    price: float | None = None  # at the optimum: what the objective gains for each unit by which the limit is loosened
