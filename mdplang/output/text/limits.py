"""A model's constraints, and how a policy stands against them."""

from __future__ import annotations

from mdplang.analysis.limits import Limit
from mdplang.output.text.numbers import bounded


def limit_facts(limits: tuple[Limit, ...]) -> list[tuple[str, str]]:
    return [("subject to", _sentence(limit)) for limit in limits]


def _sentence(limit: Limit) -> str:
    text = f"{limit.name} {limit.relation} {limit.limit:.15g}: it is {bounded(limit.value, limit.lower, limit.upper)}"
    if limit.price is not None:
        return f"{text}, at a price of {limit.price:.4g}"
    return f"{text}, so the limit is {'met' if limit.met else 'NOT met'}"
