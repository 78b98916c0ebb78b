"""A policy that one variable settles, as rules: `total 0..7: draw`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.numbers import counted
from mdplang.output.text.selection import Selection

MOST_RULES = 24
MOST_RUNS_GROUPED = 100  # more rules than MOST_RULES are grouped by action, if there are few actions
MOST_RUNS_READ = 20_000
SHORTEST_FORMULA = 4


class Rule(NamedTuple):
    first: int  # places among the variable's codes
    end: int
    action: str


def rules_block(selection: Selection, position: int, codes: np.ndarray, labels: np.ndarray) -> Block:
    name, title = selection.variables[position].title, f"Policy{selection.where}"
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    edges = np.append(starts, len(labels))[: MOST_RUNS_READ + 1].tolist()
    rules = _rules(selection, position, codes, labels, edges)
    if rest := [selection.variables[other].name for other in selection.varying if other != position]:
        rest = [f"other {word}" if word == selection.variables[position].name else word for word in dict.fromkeys(rest)]
        title += f", for any {' and '.join(rest)}" if len(rest) <= 3 else ", whatever the rest of the state"

    def span(rule: Rule) -> str:
        return selection.span(position, codes[rule.first : rule.end])

    actions = dict.fromkeys(rule.action for rule in rules)
    if MOST_RULES < len(rules) <= MOST_RUNS_GROUPED and len(actions) <= MOST_RULES // 3 and edges[-1] == len(codes):
        spans = {action: ", ".join(span(rule) for rule in rules if rule.action == action) for action in actions}
        return Facts([(action, f"at {name} {text}") for action, text in spans.items()], title)
    rules = rules[:MOST_RULES]
    left = len(codes) - rules[-1].end
    note = f"... and {counted(left, 'more value')} of {name}" if left else ""
    return Table(
        (), [(f"{name} {span(rule)}:", rule.action) for rule in rules], title, note, "<<", gap=1, is_cut=left > 0
    )


def count_rules(labels: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(labels[1:] != labels[:-1]))


def _rules(selection: Selection, position: int, codes: np.ndarray, labels: np.ndarray, edges: list[int]) -> list[Rule]:
    """A rule for each run of one action, or of actions whose argument follows the variable: `order(9 - stock)`."""
    variable = selection.variables[position]

    def formulas(run: int) -> set[str]:
        name, arguments = selection.answer.label(labels[edges[run]])
        if variable.values or edges[run + 1] - edges[run] > 1 or [type(argument) for argument in arguments] != [int]:
            return set()
        value, argument, title = int(codes[edges[run]]), arguments[0], variable.title
        rising = title if argument == value else f"{title} {'-' if argument < value else '+'} {abs(argument - value)}"
        return {f"{name}({rising})", f"{name}({argument + value} - {title})"}

    rules: list[Rule] = []
    run, runs = 0, len(edges) - 1
    while run < runs and len(rules) <= MOST_RUNS_GROUPED:
        shared, end = formulas(run), run + 1
        while end < runs and (still := shared & formulas(end)):
            shared, end = still, end + 1
        if end - run < SHORTEST_FORMULA:
            shared, end = {selection.action(labels[edges[run]])}, run + 1
        rules.append(Rule(edges[run], edges[end], shared.pop()))
        run = end
    return rules
