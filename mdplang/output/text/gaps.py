"""What a policy loses against the optimum."""

from __future__ import annotations

from mdplang.analysis.gaps import Gap
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.numbers import bounded, column
from mdplang.output.text.selection import NO_ACTION
from mdplang.output.text.spelling import Spelling


def gap_blocks(gap: Gap) -> list[Block]:
    policy, optimum, worst = gap.policy, gap.optimum, gap.largest()
    blocks: list[Block] = []
    if gap.headline and optimum.headline:
        loss, best = bounded(*gap.headline), abs(optimum.headline[0])
        if gap.headline[1] > 0 and gap.headline[0] < best < float("inf"):
            loss += f" ({100 * gap.headline[0] / best:.3g}% of the optimum)"
        blocks.append(Facts([("optimum", bounded(*optimum.headline)), ("loss", loss)], "Against the optimum"))
    if not worst:
        return [*blocks, "Wherever the policy has a value, the bounds cannot tell it from the optimum."]
    spelling = Spelling(optimum.compiled)
    columns = [
        [spelling.state(place.state) for place in worst],
        [spelling.action(place.action) if place.action else NO_ACTION for place in worst],
        column([place.value for place in worst], policy.largest_error),
        [spelling.action(place.optimal_action) if place.optimal_action else NO_ACTION for place in worst],
        column([place.optimum for place in worst], optimum.largest_error),
        column([place.loss for place in worst], gap.largest_error),
    ]
    header = ["state", "action", "value", "best action", "optimum", "loss"]
    return [*blocks, Table(header, list(zip(*columns, strict=True)), "Largest losses", align="<<><")]
