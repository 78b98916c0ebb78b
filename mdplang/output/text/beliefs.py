"""With hidden state: plans, ranges of the belief, the equation at a belief, and a run with its beliefs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdplang.analysis.beliefs.tracking import Belief, Sight, named
from mdplang.arrays import show_value
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.numbers import between, bounded, counted, rounded_up

if TYPE_CHECKING:
    from mdplang.analysis.beliefs.explaining import Worked
    from mdplang.analysis.beliefs.plans import Node
    from mdplang.analysis.beliefs.ranges import Ranges

MOST_ROWS = 40  # of a plan
MOST_CHANCES = 3  # of a belief in a table
ACTIONS, OUTCOMES = 4, 8  # that are worked out, unless the user says


def plan_blocks(nodes: list[Node] | None) -> list[Block]:
    if nodes is None or sum(len(node.next) or 1 for node in nodes) > MOST_ROWS:
        return ["The plan is too large to print. `--output FILE.json` saves it, and `simulate` shows it at work."]
    rows = []
    for number, node in enumerate(nodes):
        head = [str(number), node.action or ""] if number else ["start", ""]
        for sight, successor in node.next.items():
            rows.append([*head, sight, str(successor)])
            head = ["", ""]
        rows += [] if node.next else [[*head, "", "(ends)"]]
    return [Table(["node", "action", "then, on seeing", "go to"], rows, "Plan", align="<<<<")] if nodes[1:] else []


def ranges_blocks(all_ranges: list[Ranges], has_horizon: bool) -> list[Block]:
    blocks: list[Block] = []
    for each in all_ranges:
        rows = [[f"{low:.3f} to {high:.3f}", action] for low, high, action in each.ranges]
        title = ("First action" if has_horizon else "Action") + " by belief" + f", at {each.seen}" * bool(each.seen)
        note = f"These ranges lose at most {rounded_up(each.gap)}, on average over evenly spaced beliefs."
        is_last = each is all_ranges[-1]
        blocks.append(Table([f"chance that {each.hidden}", "action"], rows, title, note * is_last, align="<<"))
    return blocks


def belief_text(belief: Belief, most: int = MOST_CHANCES) -> str:
    """The likeliest states. If there are many, and several hidden variables, the likeliest value of each."""
    model, space = belief.model, belief.model.states
    places = [place for place, variable in enumerate(space.variables) if variable.name in model.hidden]
    if len(belief.states) > most and len(places) > 1:
        parts = []
        for place in places:
            codes, kinds = np.unique(space.codes(place, belief.states), return_inverse=True)
            shares, variable = np.bincount(kinds, belief.shares), space.variables[place]
            parts.append(f"{variable.title}={show_value(variable.value(codes[shares.argmax()]))} {shares.max():.3g}")
        return "; ".join(parts)
    likeliest = np.sort(np.argsort(-belief.shares, kind="stable")[:most])
    parts = [f"{named(model, belief.states[place], hidden=True)} {belief.shares[place]:.3g}" for place in likeliest]
    return "; ".join(parts + [f"{len(belief.states) - most:,} more"] * (len(belief.states) > most))


def interval(lower: float, upper: float) -> str:
    is_tight = upper - lower <= 1e-3 * max(abs(lower), abs(upper))
    return bounded((lower + upper) / 2, lower, upper) if is_tight else between(lower, upper)


def equation_blocks(belief: Belief, worked: list[Worked], actions: int | None, outcomes: int | None) -> list[Block]:
    objective, seen = belief.model.objective, named(belief.model, belief.states[0], hidden=False)
    facts = [("objective", str(objective)), *[("seen", seen)] * bool(seen), ("belief", belief_text(belief, 12))]
    facts += [("decisions", f"{belief.step} so far")] * (objective.horizon is not None)
    facts += [("value", interval(*_value(belief, worked))), ("action", worked[0].action)]
    later = f"{objective.discount:.15g} * " * (objective.discount < 1) + "sum of chance * V(next belief)"
    blocks: list[Block] = [Facts(facts), f"Q(belief, action) = {objective.amount} + {later}"]
    for each in worked[: actions or ACTIONS]:
        listed = sorted(each.outcomes, key=lambda outcome: -outcome[0].probability)[: outcomes or OUTCOMES]
        rows = [[f"{s.probability:.4g}", s.name or "nothing", belief_text(s.belief), interval(*v)] for s, v in listed]
        title = f"{each.action}: Q = {interval(*each.q)}, with an expected {objective.amount} of {each.reward:.6g} now"
        notes = [f"And {counted(len(each.outcomes) - len(rows), 'more outcome')}."] * (len(rows) < len(each.outcomes))
        if (rest := 1 - sum(sight.probability for sight, _ in each.outcomes)) > 1e-9:
            notes.append(f"The run stops with chance {rest:.4g}.")
        blocks.append(Table(["chance", "seen", "next belief", "V"], rows, title, " ".join(notes), align="><<<"))
    if others := worked[actions or ACTIONS :]:
        blocks.append(Facts([(each.action, f"Q = {interval(*each.q)}") for each in others], "Other actions"))
    return blocks


def equation_data(belief: Belief, worked: list[Worked]) -> dict[str, Any]:
    def ends(bounds: tuple[float, float]) -> dict[str, float]:
        return {"lower": bounds[0], "upper": bounds[1]}

    def outcome(sight: Sight, value: tuple[float, float]) -> dict[str, Any]:
        return {"seen": sight.name, "probability": sight.probability, "belief": sight.belief.chances()} | ends(value)

    actions = [
        {"action": action, "reward": reward, **ends(q), "outcomes": [outcome(*each) for each in outcomes]}
        for action, reward, outcomes, q in worked
    ]
    value = ends(_value(belief, worked))
    return plain({"belief": belief.chances(), **value, "action": worked[0].action, "actions": actions})


def _value(belief: Belief, worked: list[Worked]) -> tuple[float, float]:
    best = max if belief.model.objective.maximize else min
    return best(each.q[0] for each in worked), best(each.q[1] for each in worked)


def with_beliefs(table: Table, sights: list[Sight]) -> Table:
    """Adds to the table of a run, after the state, what was observed and what was then believed."""
    observed = [sight.belief.model.observations[sight.observation] for sight in sights]
    rows = [
        [*row[:2], text, belief_text(sight.belief), *row[2:]]
        for row, text, sight in zip(table.rows, observed, sights, strict=True)
    ]
    header = [table.header[0], "true state", "observed", "belief", *table.header[2:]]
    return replace(table, header=header, rows=rows, align=table.align[:2] + "<<" + table.align[2:])
