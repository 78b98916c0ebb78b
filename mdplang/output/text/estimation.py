"""The report of `estimate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mdplang.analysis.fitted import Group
from mdplang.output.text.blocks import Block, Facts, Table

MOST_ACTIONS = 20
ACTIONS_BY_GROUP = 3
MOST_GROUPS = 40
MORE = "`--json` has every action and every variable."


def estimation_blocks(
    name: str, estimates: Mapping[str, tuple[float, float]], log_likelihood: float, shares: Sequence[Group]
) -> list[Block]:
    whole, *groups = shares
    summary = Facts([("model", name), ("rows", f"{whole.rows:,}"), ("log-likelihood", f"{log_likelihood:.3f}")])
    rows = [(parameter, f"{value:.5g}", f"{error:.3g}") for parameter, (value, error) in estimates.items()]
    blocks: list[Block] = [summary, Table(["parameter", "estimate", "standard error"], rows, "Estimates", align="<")]

    actions = sorted(whole.observed, key=lambda action: -whole.observed[action])
    rows = [(action, f"{whole.observed[action]:.4f}", f"{whole.fitted[action]:.4f}") for action in actions]
    blocks.append(Table(["action", "observed", "fitted"], rows[:MOST_ACTIONS], "Shares of the rows", align="<"))

    shown = actions[1:] if len(actions) == 2 else actions[:ACTIONS_BY_GROUP]  # of two, the rarer says it all
    header = ["where", "rows", *(heading for action in shown for heading in (action, "fitted"))]
    lines = [
        [where, f"{count:,}", *(f"{share[action]:.4f}" for action in shown for share in (observed, fitted))]
        for where, count, observed, fitted in groups[:MOST_GROUPS]
    ]
    if lines:
        blocks.append(Table(header, lines, "Observed and fitted shares, by state", align="<"))
    return blocks + [MORE] * (len(actions) > ACTIONS_BY_GROUP or len(groups) > MOST_GROUPS)
