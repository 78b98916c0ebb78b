"""What the page says, in order."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mdplang.analysis.answer import Answer
from mdplang.analysis.gaps import Gap
from mdplang.arrays import Criterion, Objective, show_value
from mdplang.ir.program import Program
from mdplang.output.page.markup import document, element, figure, listing, prose
from mdplang.output.page.slider import sliders
from mdplang.output.page.table import state_table
from mdplang.output.pictures import require_matplotlib, title_of
from mdplang.output.pictures.quantities import unit_of
from mdplang.output.pictures.request import Request
from mdplang.output.pictures.view import View
from mdplang.output.text import solution
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.gaps import gap_blocks
from mdplang.output.text.notebook import as_html, escaped
from mdplang.output.text.numbers import bounded, column
from mdplang.output.text.policy import Outline
from mdplang.output.text.selection import Selection
from mdplang.support.diagnostics import Error
from mdplang.support.extras import MissingExtra

MOST_PARAMETERS = 200
LONGEST_VALUE = 300
ROOM_FOR_POLICIES = 300_000  # characters; past this, named policies get no pictures
BOUND = "Error bounds on this page are proven for the model as written, not estimated by simulation."
RENAMED = {"action": "first action", "time": "solved in"}


@dataclass(frozen=True)
class Contents:
    name: str
    description: str
    parameters: Mapping[str, Any]
    source: str | None
    is_mdp: bool
    answer: Answer
    seconds: float
    measures: Sequence[Block]
    policies: Mapping[str, Answer | Error]  # each named policy's values, or why it has none
    outline: Outline
    program: Program | None
    version: str


class Page:
    """Without Matplotlib, the text report's grids stand in for the pictures."""

    def __init__(self, contents: Contents, request: Request) -> None:
        self.contents, self.view = contents, View(contents.answer, request)
        self.selection = Selection(contents.answer)
        self.missing: MissingExtra | None = None
        try:
            require_matplotlib()
        except MissingExtra as missing:
            self.missing = missing
            warnings.warn(f"the page has no pictures, which need Matplotlib: {missing.hint}", stacklevel=1)

    def html(self) -> str:
        contents, title = self.contents, title_of(self.contents.name) or "A decision problem"
        parts = {
            "Result": self._result(),
            "Policy": self._policy(),
            "Steps": sliders(contents.answer),
            "Named policies": self._named_policies(),
            "Parameters": self._parameters(),
            "States": state_table(self.selection if self.selection.has_all_times else self.view.selection),
            "Source": listing(contents.source, contents.is_mdp) if contents.source else "",
        }
        anchors = {name: name.lower().replace(" ", "-") for name, part in parts.items() if part}
        links = "".join(f'<a href="#{anchor}">{name}</a>' for name, anchor in anchors.items())
        body = [
            f"<header>{element('h1', title)}{prose(contents.description)}<nav>{links}</nav></header>\n<main>",
            *(f'<section id="{anchor}"><h2>{name}</h2>{parts[name]}</section>' for name, anchor in anchors.items()),
            "</main>" + element("footer", f"Solved by mdplang {contents.version}."),
        ]
        return document(title, "\n".join(body))

    def _result(self) -> str:
        answer = self.contents.answer
        objective, facts = answer.compiled.objective, solution.summary(answer, self.contents.seconds).pairs
        name, value = next(fact for fact in facts if fact[0] in ("answer", "value", "gain"))
        best = f"The {'highest' if objective.maximize else 'lowest'} {unit_of(objective)} that can be had"
        lead = element("p", "The answer" if objective.threshold else best)
        rest = Facts([(RENAMED.get(key, key), text) for key, text in facts if key != name])
        headline = f'<div class="headline">{lead}{element("strong", value)}{element("p", BOUND, "note")}</div>'
        return headline + as_html([rest, *self.contents.measures])

    def _policy(self) -> str:
        """Beside a picture, the policy is also spelt out if a few rules say it all."""
        blocks = solution.policy_blocks(self.selection, self.missing is not None, self.contents.outline)
        if self.missing:
            hint = f"This page has no pictures, as Matplotlib was missing. To get them, {self.missing.hint}."
            return element("p", hint, "note") + as_html(blocks)
        tables = [block for block in blocks if isinstance(block, Table) and not block.header]
        outlines = [table for table in tables if table.is_approximate]
        rules = [table for table in tables if not table.note]
        rules = [replace(table, title=table.title.replace("Policy", "In words", 1)) for table in rules]
        key = element("p", _key(self.contents.answer.compiled.objective))
        return (
            key
            + _figure(self.view, self.contents.program)
            + as_html(outlines + (rules if self.selection.has_all_times else []))
        )

    def _named_policies(self) -> str:
        optimum, policies = self.contents.answer, self.contents.policies
        if not policies:
            return ""
        rows, details = [["the optimum", solution.value_text(optimum), ""]], list[str]()
        for name, answer in policies.items():
            if isinstance(answer, Error):
                rows.append([name, f"not evaluated: {answer.message}", ""])
                continue
            gap = Gap(answer, optimum)
            rows.append([name, solution.value_text(answer), _loss(gap)])
            drawn = not self.missing and sum(map(len, details)) < ROOM_FOR_POLICIES
            inside = (self._same_view(answer) if drawn else "") + as_html(gap_blocks(gap))
            details.append(f"<details><summary>More on {escaped(name)}</summary>{inside}</details>")
        return as_html([Table(["policy", "value", "loss against the optimum"], rows, align="<<<")]) + "".join(details)

    def _same_view(self, answer: Answer) -> str:
        try:
            return _figure(View(answer, self.view.request), self.contents.program)
        except Error:  # the policy has no value in this slice
            return _figure(View(answer, Request()), self.contents.program)

    def _parameters(self) -> str:
        pairs = [(name, show_value(value)) for name, value in list(self.contents.parameters.items())[:MOST_PARAMETERS]]
        pairs = [(name, text[:LONGEST_VALUE] + (" …" if len(text) > LONGEST_VALUE else "")) for name, text in pairs]
        more = len(self.contents.parameters) - len(pairs)
        return as_html([Facts(pairs, note=f"... and {more:,} more." if more else "")]) if pairs else ""


def _key(objective: Objective) -> str:
    """For a reader who does not know the terms."""
    policy = "The policy gives the best action in each state."
    if objective.criterion is Criterion.AVERAGE:
        return (
            f"{policy} The gain is the {unit_of(objective)} that it brings in the long run. A state's bias is the"
            f" {objective.unit} beyond that, summed over a run from there."
        )
    outcome = "probability of reaching the goal" if objective.criterion is Criterion.PROBABILITY else unit_of(objective)
    return f"{policy} A state's value is the {outcome} from there, if the policy is followed."


def _figure(view: View, program: Program | None) -> str:
    from mdplang.output.pictures.solution import solution_picture

    picture = solution_picture(view, None, program)
    return figure(picture.render("svg"), picture.get_figwidth(), picture.caption)


def _loss(gap: Gap) -> str:
    if gap.headline:
        return bounded(*gap.headline)
    if worst := gap.largest(1):
        return f"up to {column([worst[0].loss], gap.largest_error)[0]}, by state"
    return "none that the bounds can tell"
