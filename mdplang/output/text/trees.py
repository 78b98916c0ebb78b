"""A policy as the few rules of a decision tree, with what they lose."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from mdplang.analysis.answer import Answer
from mdplang.analysis.distributions import at_start
from mdplang.analysis.trees.search import Rules
from mdplang.arrays import Criterion
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.numbers import bounded


def simplified_blocks(name: str, optimum: Answer, sizes: Sequence[Rules]) -> list[Block]:
    """The last of `sizes` is the answer."""
    rules = sizes[-1]
    facts = [
        ("model", name),
        ("objective", str(optimum.compiled.objective)),
        ("optimum", bounded(*at_start(optimum))),
        ("value", bounded(*rules.value)),
        ("loss", _loss(rules, optimum)),
    ]
    by_size = [(str(each.leaves), _share(each, optimum), bounded(*each.loss)) for each in sizes]
    return [
        Facts(facts),
        _table(rules, "Rules"),
        *[Table(["leaves", "of the optimum", "loss"], by_size, "Loss by size", align=">><")] * (len(sizes) > 1),
        "To use the rules, paste this line into the model:",
        Table((), [[rules.line]], align="<"),
    ]


def outline_blocks(rules: Rules, optimum: Answer) -> list[Block]:
    """For the report of a solution."""
    loss = f"These rules lose {_loss(rules, optimum)}"
    loss = "From the start, the bounds cannot tell these rules from the optimum" if rules.loss[1] == 0 else loss
    note = f"{loss}. `mdplang simplify` searches harder, and for other sizes."
    return [replace(_table(rules, "The policy, simplified"), note=note, is_approximate=True)]


def _table(rules: Rules, title: str) -> Table:
    return Table((), [(f"{condition}:", action) for condition, action in rules.rules], title, align="<<", gap=1)


def _loss(rules: Rules, optimum: Answer) -> str:
    objective, text = optimum.compiled.objective, bounded(*rules.loss)
    text += f" {objective.pace}" * (objective.criterion is Criterion.AVERAGE)
    text += f" ({share} of the optimum)" if (share := _share(rules, optimum)) else ""
    return text + ", as a mean over the starts" * (optimum.headline is None)


def _share(rules: Rules, optimum: Answer) -> str:
    _, lower, upper = best = at_start(optimum)
    if rules.loss[1] == 0 or lower <= 0 <= upper or math.isinf(rules.loss[0]):
        return ""
    return f"{float(f'{100 * rules.loss[0] / abs(best[0]):.3g}'):g}%"
